/* Dtypes: names, promotion, and conversion of single elements. */
#include "vm/value/dtype.h"

const char *const tsvm_dtype_names[TSVM_DTYPE_LIMIT] = {
#define DTYPE(constant, name, ...) [constant] = (name),
#include "vm/value/dtypes.def"
#undef DTYPE
};

const char *const tsvm_scalar_type_names[TSVM_DTYPE_LIMIT] = {
#define DTYPE(constant, name, bytes, category, digits, type, ...) [constant] = (type),
#include "vm/value/dtypes.def"
#undef DTYPE
};

const char *tsvm_dtype_name(tsvm_dtype dtype) {
    return dtype >= 0 && dtype < TSVM_DTYPE_LIMIT ? tsvm_dtype_names[dtype] : NULL;
}

size_t tsvm_dtype_size(tsvm_dtype dtype) {
    return tsvm_dtype_name(dtype) ? tsvm_element_size(dtype) : 0;
}

tsvm_status *tsvm_dtype_check(int64_t number) {
    enum { LAST_OF_PYTORCH = 45 };
    if (number < 0 || number > LAST_OF_PYTORCH)
        return tsvm_error(TSVM_ERR_VALUE, "%" PRId64 " is not a dtype", number);
    const char *name = tsvm_dtype_name((tsvm_dtype)number);
    if (name && tsvm_dtype_is_quantised((tsvm_dtype)number))
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "a %s tensor can be made only with a scale and a zero point", name);
    if (name)
        return NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "PyTorch's dtype number %" PRId64 " is not supported",
                      number);
}

int tsvm_dtype_digits(tsvm_dtype dtype) {
    static const uint8_t digits[TSVM_DTYPE_LIMIT] = {
#define DTYPE(constant, name, bytes, category, bits, ...) [constant] = (bits),
#include "vm/value/dtypes.def"
#undef DTYPE
    };
    return digits[dtype];
}

tsvm_dtype tsvm_promote(tsvm_dtype a, tsvm_dtype b) {
    if (a == b)
        return a;
    if (tsvm_dtype_is_complex(a) || tsvm_dtype_is_complex(b))
        return tsvm_dtype_to_complex(tsvm_promote(tsvm_dtype_to_real(a), tsvm_dtype_to_real(b)));
    if (tsvm_dtype_category(a) != tsvm_dtype_category(b))
        return tsvm_dtype_category(a) > tsvm_dtype_category(b) ? a : b;
    if (tsvm_element_size(a) < tsvm_element_size(b))
        return tsvm_promote(b, a);
    size_t size = tsvm_element_size(a);
    if (size > tsvm_element_size(b) && (!tsvm_dtype_is_unsigned(a) || tsvm_dtype_is_unsigned(b)))
        return a;
    /* As for uint8 with int8, or float16 with bfloat16, neither holds the other. */
    if (!tsvm_dtype_is_integer(a))
        return TSVM_FLOAT32;
    return size == 1 ? TSVM_INT16 : size == 2 ? TSVM_INT32 : TSVM_INT64;
}

bool tsvm_can_cast(tsvm_dtype from, tsvm_dtype to) {
    return tsvm_dtype_category(from) <= tsvm_dtype_category(to);
}

tsvm_dtype tsvm_dtype_to_real(tsvm_dtype dtype) {
    if (!tsvm_dtype_is_complex(dtype))
        return dtype;
    return dtype == TSVM_COMPLEX64 ? TSVM_FLOAT32 : TSVM_FLOAT64;
}

tsvm_dtype tsvm_dtype_to_complex(tsvm_dtype dtype) {
    if (!tsvm_dtype_is_floating(dtype))
        return dtype;
    return dtype == TSVM_FLOAT64 ? TSVM_COMPLEX128 : TSVM_COMPLEX64;
}

tsvm_dtype tsvm_dtype_of_number(tsvm_value number) {
    switch (number.kind) {
    case TSVM_BOOL:
        return TSVM_BOOL8;
    case TSVM_INT:
        return TSVM_INT64;
    case TSVM_COMPLEX:
        return TSVM_COMPLEX64;
    default:
        return TSVM_FLOAT32;
    }
}

/* A complex element is put in `box`, which the result then points to. */
static tsvm_value load(tsvm_dtype dtype, const void *element, tsvm_complex *box) {
    if (tsvm_dtype_is_float8(dtype))
        return tsvm_of_float(tsvm_float8_to_float(dtype, *(const uint8_t *)element));
    switch (dtype) {
    case TSVM_BOOL8:
        return tsvm_of_bool(*(const uint8_t *)element != 0);
    case TSVM_UINT8:
    case TSVM_QUINT8:
        return tsvm_of_int(*(const uint8_t *)element);
    case TSVM_INT8:
    case TSVM_QINT8:
        return tsvm_of_int(*(const int8_t *)element);
    case TSVM_INT16:
        return tsvm_of_int(*(const int16_t *)element);
    case TSVM_INT32:
    case TSVM_QINT32:
        return tsvm_of_int(*(const int32_t *)element);
    case TSVM_UINT16:
        return tsvm_of_int(*(const uint16_t *)element);
    case TSVM_UINT32:
        return tsvm_of_int(*(const uint32_t *)element);
    case TSVM_UINT64:
    case TSVM_INT64:
        return tsvm_of_int(*(const int64_t *)element);
    case TSVM_FLOAT16:
        return tsvm_of_float(tsvm_float16_to_float(*(const uint16_t *)element));
    case TSVM_BFLOAT16:
        return tsvm_of_float(tsvm_bfloat16_to_float(*(const uint16_t *)element));
    case TSVM_FLOAT32:
        return tsvm_of_float(*(const float *)element);
    case TSVM_FLOAT64:
        return tsvm_of_float(*(const double *)element);
    default: {
        tsvm_dtype part = tsvm_dtype_to_real(dtype);
        box->real = load(part, element, box).f;
        box->imaginary = load(part, (const char *)element + tsvm_element_size(part), box).f;
        return (tsvm_value){.kind = TSVM_COMPLEX, .z = box};
    }
    }
}

tsvm_status *tsvm_element_load(tsvm_dtype dtype, const void *element, tsvm_value *out) {
    tsvm_complex box = {0};
    tsvm_value number = load(dtype, element, &box);
    if (dtype == TSVM_UINT64 && number.i < 0)
        return tsvm_error(TSVM_ERR_VALUE, "%" PRIu64 " can't be converted to int without overflow",
                          (uint64_t)number.i);
    if (number.kind == TSVM_COMPLEX)
        return tsvm_complex_new(box.real, box.imaginary, out);
    *out = number;
    return NULL;
}

void tsvm_element_store(tsvm_dtype dtype, void *element, tsvm_value number) {
    double real = tsvm_number_to_float(number);
    double imaginary = number.kind == TSVM_COMPLEX ? number.z->imaginary : 0;
    int64_t whole = number.kind <= TSVM_INT ? number.i : tsvm_float_to_int(real);
    float single = number.kind <= TSVM_INT ? (float)whole : (float)real;
    if (tsvm_dtype_is_float8(dtype)) {
        *(uint8_t *)element = tsvm_float_to_float8(dtype, single);
        return;
    }
    switch (dtype) {
    case TSVM_BOOL8:
        *(uint8_t *)element = real != 0 || imaginary != 0;
        break;
    case TSVM_UINT8:
    case TSVM_INT8:
        *(uint8_t *)element = (uint8_t)whole;
        break;
    case TSVM_UINT16:
    case TSVM_INT16:
        *(int16_t *)element = (int16_t)whole;
        break;
    case TSVM_UINT32:
    case TSVM_INT32:
        *(int32_t *)element = (int32_t)whole;
        break;
    case TSVM_UINT64:
        *(uint64_t *)element =
            number.kind <= TSVM_INT ? (uint64_t)whole : tsvm_float_to_unsigned(real);
        break;
    case TSVM_INT64:
        *(int64_t *)element = whole;
        break;
    case TSVM_FLOAT16:
        *(uint16_t *)element = tsvm_float_to_float16(single);
        break;
    case TSVM_BFLOAT16:
        *(uint16_t *)element = tsvm_float_to_bfloat16(single);
        break;
    case TSVM_FLOAT32:
        *(float *)element = single;
        break;
    case TSVM_FLOAT64:
        *(double *)element = real;
        break;
    case TSVM_COMPLEX64:
        memcpy(element, (float[]){single, (float)imaginary}, 2 * sizeof(float));
        break;
    default:
        memcpy(element, (double[]){real, imaginary}, 2 * sizeof(double));
    }
}

void tsvm_element_convert(tsvm_dtype to, void *target, tsvm_dtype from, const void *source) {
    tsvm_complex box = {0};
    tsvm_value number = load(from, source, &box);
    if (from == TSVM_UINT64 && !tsvm_dtype_is_integer(to))
        number = tsvm_of_float((double)(uint64_t)number.i);
    tsvm_element_store(to, target, number);
}
