/* Tensors as text, laid out as libtorch's operator<< does, which differs from Python's repr:
 *
 *      0.5000  1.0000
 *      1.5000  2.0000
 *     [ CPUFloatType{2,2} ]
 *
 * Every element is shown as a double, so a complex one loses its imaginary part. */
#include "ops/library/scalar/str.h"

#include <stdlib.h>

#include "ops/tensor/copy.h"
#include "ops/tensor/quantised/convert.h"
#include "vm/device/pace.h"
#include "vm/value/show.h"

enum { LINE_WIDTH = 80, LINES_BETWEEN_POLLS = 1024 };

/* A part of a contiguous host tensor. All its elements are shown in one format. */
typedef struct {
    tsvm_dtype dtype;
    const char *elements;
    int64_t rows, columns;
} matrix;

typedef struct {
    enum { GENERAL, FIXED, SCIENTIFIC } notation;
    int width;
    double scale; /* a factor that is shown once, and divides every element */
} number_format;

static double element_at(const matrix *m, int64_t at) {
    double number;
    tsvm_element_convert(TSVM_FLOAT64, &number, m->dtype,
                         m->elements + (size_t)at * tsvm_element_size(m->dtype));
    return number;
}

/* Negative where zeros follow the point. */
static int digits_before_point(double magnitude) {
    return magnitude > 0 && isfinite(magnitude) ? (int)floor(log10(magnitude)) + 1 : 1;
}

static number_format choose_format(const matrix *m) {
    double smallest = INFINITY, largest = 0;
    bool whole = true;
    for (int64_t at = 0; at < m->rows * m->columns; at++) {
        double magnitude = fabs(element_at(m, at));
        if (!isfinite(magnitude))
            continue;
        whole &= magnitude == floor(magnitude);
        smallest = fmin(smallest, magnitude);
        largest = fmax(largest, magnitude);
    }
    int fewest = digits_before_point(smallest), most = digits_before_point(largest);
    if (whole)
        return most > 9 ? (number_format){SCIENTIFIC, 11, 1}
                        : (number_format){GENERAL, most + 1, 1};
    if (most - fewest > 4)
        return (number_format){SCIENTIFIC, abs(most) > 99 || abs(fewest) > 99 ? 12 : 11, 1};
    if (most > 5 || most < 0)
        return (number_format){FIXED, 7, pow(10, most - 1)};
    return (number_format){FIXED, most ? most + 6 : 7, 1};
}

/* Leaves in `digits` the shortest "%e" form that reads back as `number`, and gives its precision.
 */
static int find_shortest(tsvm_text *digits, double number) {
    for (int precision = 0;; precision++) {
        digits->length = 0;
        tsvm_text_printf(digits, "%.*e", precision, number);
        if (digits->failure || tsvm_parse_float(digits->bytes, NULL) == number)
            return precision;
        /* The gap above a power of two is the wider, so the next decimal up may still do. */
        char *last = strchr(digits->bytes, 'e') - 1;
        if (++*last <= '9' && tsvm_parse_float(digits->bytes, NULL) == number)
            return precision;
    }
}

static tsvm_status *add_shortest(tsvm_text *text, double number) {
    tsvm_text digits = {0};
    if (!isfinite(number)) {
        tsvm_text_printf(text, "%g", number);
        return NULL;
    }
    int precision = find_shortest(&digits, number);
    tsvm_status *status = tsvm_text_check(&digits);
    int exponent = status ? 0 : (int)strtol(strchr(digits.bytes, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent > 15)
        tsvm_text_add(text, digits.bytes, digits.length);
    else
        tsvm_text_printf(text, "%.*f", precision > exponent ? precision - exponent : 0, number);
    tsvm_text_free(&digits);
    return status;
}

static void add_element(tsvm_text *text, const number_format *format, double number) {
    tsvm_text_printf(text,
                     format->notation == GENERAL ? "%*g"
                     : format->notation == FIXED ? "%*.4f"
                                                 : "%*.4e",
                     format->width, number / format->scale);
}

/* Columns [first, end) of every row. PyTorch indents all rows but the first. */
static tsvm_status *add_rows(const tsvm_exec *exec, tsvm_text *text, const matrix *m,
                             const number_format *format, int64_t first, int64_t end, int indent) {
    for (int64_t row = 0; row < m->rows; row++) {
        if (row % LINES_BETWEEN_POLLS == 0)
            TSVM_TRY(tsvm_exec_poll(exec));
        tsvm_text_add(text, "  ", row ? (size_t)indent : 0);
        for (int64_t column = first; column < end; column++) {
            add_element(text, format, element_at(m, row * m->columns + column));
            tsvm_text_add(text, column + 1 < end ? " " : "\n", 1);
        }
        TSVM_TRY(tsvm_text_check(text));
    }
    return NULL;
}

/* `rank` is that of the whole tensor, which decides the indentation. */
static tsvm_status *add_matrix(const tsvm_exec *exec, tsvm_text *text, const matrix *m, int rank) {
    number_format format = choose_format(m);
    bool scaled = format.scale != 1;
    int indent = rank > 2, per_line = (LINE_WIDTH - indent) / (format.width + 1);
    for (int64_t first = 0; first < m->columns; first += per_line) {
        int64_t end = first + per_line < m->columns ? first + per_line : m->columns;
        if (per_line < m->columns)
            tsvm_text_printf(text, "%sColumns %" PRId64 " to %" PRId64 "%*s", first ? "\n" : "",
                             first + 1, end, indent, "");
        if (scaled) {
            TSVM_TRY(add_shortest(text, format.scale));
            tsvm_text_printf(text, " *\n%*s", indent, "");
        }
        TSVM_TRY(add_rows(exec, text, m, &format, first, end, indent + (scaled && rank > 1)));
    }
    return NULL;
}

/* One matrix for each index of the leading dimensions, of which the first runs fastest. */
static tsvm_status *add_matrices(const tsvm_exec *exec, tsvm_text *text, const tsvm_tensor *x) {
    int leading = x->rank - 2;
    matrix m = {x->dtype, NULL, x->size[leading], x->size[leading + 1]};
    int64_t count = tsvm_numel(x) / (m.rows * m.columns);
    for (int64_t at = 0; at < count; at++) {
        int64_t offset = 0, rest = at;
        tsvm_text_printf(text, "%s", at ? "\n(" : leading ? "(" : "");
        for (int d = 0; d < leading; rest /= x->size[d++]) {
            offset += rest % x->size[d] * x->stride[d];
            tsvm_text_printf(text, "%" PRId64 ",", rest % x->size[d] + 1);
        }
        tsvm_text_printf(text, "%s", leading ? ".,.) = \n" : "");
        m.elements = (const char *)tsvm_data(x) + (size_t)offset * tsvm_element_size(x->dtype);
        TSVM_TRY(add_matrix(exec, text, &m, x->rank));
    }
    return NULL;
}

static tsvm_status *add_elements(tsvm_op_call *call, tsvm_text *text, const tsvm_tensor *tensor) {
    tsvm_tensor *x;
    tsvm_device device = call->device;
    call->device = tsvm_device_of(tensor);
    tsvm_status *status = tsvm_is_quantised(tensor) ? tsvm_dequantise(call, tensor, &x) : NULL;
    call->device = device;
    TSVM_TRY(status);
    TSVM_TRY(tsvm_read_on_host(call, tsvm_is_quantised(tensor) ? x : tensor, &x));
    matrix column = {x->dtype, tsvm_data(x), tsvm_numel(x), 1};
    if (x->rank > 0)
        return x->rank > 1 ? add_matrices(call->exec, text, x)
                           : add_matrix(call->exec, text, &column, 1);
    TSVM_TRY(add_shortest(text, element_at(&column, 0)));
    tsvm_text_add(text, "\n", 1);
    return NULL;
}

/* Unlike PyTorch, it leaves out the vectors of a tensor that is quantised per channel. */
static tsvm_status *add_qparams(tsvm_text *text, const tsvm_tensor *x) {
    tsvm_qparams params = tsvm_qparams_of(x);
    tsvm_text_printf(text, ", qscheme: %s, ", tsvm_qscheme_names[params.scheme]);
    if (params.scheme != TSVM_PER_TENSOR) {
        tsvm_text_printf(text, "axis: %" PRId64, params.axis);
        return NULL;
    }
    tsvm_text_printf(text, "scale: ");
    TSVM_TRY(add_shortest(text, *params.scales));
    tsvm_text_printf(text, ", zero_point: %" PRId64, (int64_t)*params.zero_points);
    return NULL;
}

static tsvm_status *add_tensor(void *user, tsvm_text *text, const tsvm_tensor *x) {
    tsvm_op_call *call = user;
    if (x->undefined) {
        tsvm_text_printf(text, "[ Tensor (undefined) ]");
        return NULL;
    }
    size_t mark = tsvm_exec_mark(call->exec);
    if (tsvm_numel(x) > 0)
        TSVM_TRY(add_elements(call, text, x));
    tsvm_exec_release_to(call->exec, mark);
    tsvm_text_printf(text, "[ %s%s%sType{", tsvm_is_quantised(x) ? "Quantized" : "",
                     tsvm_device_of(x).kind == TSVM_CPU ? "CPU" : "CUDA",
                     tsvm_scalar_type_names[x->dtype]);
    for (int d = 0; d < x->rank; d++)
        tsvm_text_printf(text, "%s%" PRId64, d ? "," : "", x->size[d]);
    tsvm_text_add(text, "}", 1);
    if (tsvm_is_quantised(x))
        TSVM_TRY(add_qparams(text, x));
    tsvm_text_add(text, " ]", 2);
    return NULL;
}

static tsvm_status *pace(void *call, int64_t bytes) {
    return tsvm_exec_pace(((tsvm_op_call *)call)->exec, 64 + bytes);
}

void tsvm_text_add_str(tsvm_op_call *call, tsvm_text *text, tsvm_value value) {
    tsvm_text_add_value_with(text, value, &(tsvm_tensor_printer){add_tensor, pace, call});
}
