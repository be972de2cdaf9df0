/* Uses every function that the library exports: `client features.pt add_one.pt`. It writes its
 * files in the current folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tsvm.h>
#include <tsvm_dlpack.h>

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define GIVES(code, status) expect_code((code), (status), __LINE__)
#define OK(status) GIVES(TSVM_OK, status)

static void expect(bool holds, const char *what, int line) {
    if (!holds) {
        fprintf(stderr, "client.c:%d: %s\n", line, what);
        exit(EXIT_FAILURE);
    }
}

static void expect_code(tsvm_code code, tsvm_status *status, int line) {
    expect(tsvm_status_code(status) == code, tsvm_status_message(status), line);
    tsvm_status_free(status);
}

static bool same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static void free_all(tsvm_value **values, size_t count) {
    for (size_t i = 0; i < count; i++)
        tsvm_value_free(values[i]);
}

/* The bytes last until the next call. */
static const void *contents(const char *path, size_t *size) {
    static char bytes[1 << 16];
    FILE *file = fopen(path, "rb");
    EXPECT(file);
    *size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return bytes;
}

static void use_plain_values(void) {
    tsvm_value *v[12];
    bool flag;
    int64_t whole;
    double real, imaginary;
    const char *text;
    size_t size;
    OK(tsvm_value_new_none(&v[0]));
    OK(tsvm_value_new_bool(true, &v[1]));
    OK(tsvm_value_new_int(2, &v[2]));
    OK(tsvm_value_new_float(3.5, &v[3]));
    OK(tsvm_value_new_complex(4, 5, &v[4]));
    OK(tsvm_value_new_string("key", 3, &v[5]));
    OK(tsvm_value_new_device("cpu", &v[6]));
    OK(tsvm_value_new_tuple(v, 7, &v[7]));
    OK(tsvm_value_new_list(&v[7], 1, &v[8]));
    OK(tsvm_value_new_dict(&v[5], &v[8], 1, &v[9]));
    OK(tsvm_value_save(v[9], "values.pt"));
    OK(tsvm_value_load("values.pt", &v[10]));
    const void *bytes = contents("values.pt", &size);
    OK(tsvm_value_load_memory(bytes, size, &v[11]));
    OK(tsvm_value_get_string(tsvm_value_key(v[10], 0), &text, NULL));
    const tsvm_value *tuple = tsvm_value_item(tsvm_value_find(v[11], text), 0);
    EXPECT(tsvm_value_kind(tuple) == TSVM_TUPLE && tsvm_value_count(tuple) == 7);
    OK(tsvm_value_get_bool(tsvm_value_item(tuple, 1), &flag));
    OK(tsvm_value_get_int(tsvm_value_item(tuple, 2), &whole));
    OK(tsvm_value_get_complex(tsvm_value_item(tuple, 4), &real, &imaginary));
    OK(tsvm_value_get_float(tsvm_value_item(tuple, 3), &real));
    EXPECT(flag && whole == 2 && real == 3.5 && imaginary == 5);
    free_all(v, 12);
}

static void use_tensors(void) {
    tsvm_value *v[4];
    float data[] = {1, 2};
    double wide[2];
    struct DLManagedTensorVersioned *lent;
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, (int64_t[]){2}, NULL, 1, data, NULL, NULL, &v[0]));
    OK(tsvm_value_share(v[0], &v[1]));
    OK(tsvm_value_to_dlpack(v[1], &lent));
    OK(tsvm_value_from_dlpack(NULL, lent, &v[2]));
    OK(tsvm_value_clone(v[2], &v[3]));
    OK(tsvm_value_read(v[3], TSVM_FLOAT64, wide, 2));
    EXPECT(tsvm_value_data(v[2]) == data && tsvm_value_data(v[3]) != data && wide[1] == 2);
    EXPECT(tsvm_value_rank(v[3]) == 1 && *tsvm_value_sizes(v[3]) == 2 &&
           *tsvm_value_strides(v[3]) == 1);
    EXPECT(same(tsvm_dtype_name(tsvm_value_dtype(v[3])), "float32") &&
           tsvm_dtype_size(TSVM_FLOAT32) == 4);
    EXPECT(same(tsvm_value_device(v[3]), "cpu"));
    free_all(v, 4);
}

static void use_sparse_tensors(void) {
    tsvm_value *v[5];
    int64_t where[] = {2, 0};
    float entries[] = {1, 2}, whole[3];
    OK(tsvm_value_wrap_tensor(TSVM_INT64, (int64_t[]){1, 2}, NULL, 2, where, NULL, NULL, &v[0]));
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, (int64_t[]){2}, NULL, 1, entries, NULL, NULL, &v[1]));
    OK(tsvm_value_new_sparse(v[0], v[1], (int64_t[]){3}, 1, &v[2]));
    OK(tsvm_value_read(v[2], TSVM_FLOAT32, whole, 3));
    OK(tsvm_value_get_sparse(v[2], &v[3], &v[4]));
    EXPECT(whole[0] == 2 && whole[1] == 0 && whole[2] == 1 && tsvm_value_count(v[4]) == 2);
    free_all(v, 5);
}

static void use_quantised_tensors(void) {
    tsvm_value *v[2];
    const double *scales, *zero_points;
    int axis;
    size_t count;
    float real;
    OK(tsvm_value_new_tensor(TSVM_UINT8, NULL, 0, (uint8_t[]){7}, &v[0]));
    OK(tsvm_value_new_quantised(v[0], -1, (double[]){0.5}, (double[]){3}, 1, &v[1]));
    OK(tsvm_value_get_quantisation(v[1], &axis, &scales, &zero_points, &count));
    OK(tsvm_value_read(v[1], TSVM_FLOAT32, &real, 1));
    EXPECT(real == 2 && axis == -1 && count == 1 && *scales == 0.5 && *zero_points == 3);
    free_all(v, 2);
}

static void describe(const tsvm_module *module) {
    const tsvm_method *forward;
    const char *text;
    size_t size;
    tsvm_value *v[2];
    OK(tsvm_module_method(module, "forward", &forward));
    EXPECT(!tsvm_module_method_at(module, tsvm_module_method_count(module)));
    EXPECT(same(tsvm_method_name(forward), "forward") &&
           strstr(tsvm_method_signature(forward), "x: Tensor"));
    EXPECT(same(tsvm_method_result_type(forward), "Tensor") &&
           tsvm_method_parameter_count(forward) == 2);
    EXPECT(same(tsvm_method_parameter_name(forward, 1), "offset") &&
           same(tsvm_method_parameter_type(forward, 1), "float"));
    EXPECT(tsvm_method_parameter_has_default(forward, 1) &&
           tsvm_module_extra_file_count(module) == 1);
    OK(tsvm_module_extra_file(module, tsvm_module_extra_file_name(module, 0), &text, &size));
    EXPECT(same(text, "cat\ndog\n"));
    OK(tsvm_module_device(module, NULL, &text));
    OK(tsvm_module_attribute(module, "linear.weight", &v[0]));
    OK(tsvm_module_inspect(module, "modules", &v[1]));
    EXPECT(same(text, "cpu") && tsvm_value_count(v[0]) == 6 && tsvm_value_count(v[1]) == 3);
    free_all(v, 2);
}

static void use_types(const tsvm_module *module) {
    const tsvm_method *forward, *count;
    tsvm_value *offset, *spec;
    OK(tsvm_module_method(module, "forward", &forward));
    OK(tsvm_module_method(module, "count", &count));
    const tsvm_type *pair = tsvm_method_type_of_result(count);
    EXPECT(tsvm_type_count(pair) == 2 && tsvm_type_kind_of(tsvm_type_item(pair, 1)) == TSVM_INT);
    EXPECT(!tsvm_type_class_name(pair) && !tsvm_type_field_name(pair, 0));
    OK(tsvm_method_parameter_default(forward, 1, &offset));
    EXPECT(tsvm_value_kind(offset) == tsvm_type_kind_of(tsvm_method_type_of_parameter(forward, 1)));
    OK(tsvm_method_parameter_spec(forward, 0, &spec));
    EXPECT(tsvm_value_kind(spec) == TSVM_NONE &&
           !tsvm_method_parameter_is_keyword_only(forward, 1));
    tsvm_value_free(offset);
    tsvm_value_free(spec);
}

static void use_instances(tsvm_module *module) {
    tsvm_instance *first, *second;
    tsvm_value *v[3];
    double kept, reset;
    OK(tsvm_instance_new(module, &first));
    OK(tsvm_value_new_float(7, &v[0]));
    OK(tsvm_instance_set(first, "step.factor", v[0]));
    OK(tsvm_instance_clone(first, &second));
    OK(tsvm_instance_reset(first));
    OK(tsvm_instance_get(first, "step.factor", &v[1]));
    OK(tsvm_instance_get(second, "step.factor", &v[2]));
    OK(tsvm_value_get_float(v[1], &reset));
    OK(tsvm_value_get_float(v[2], &kept));
    EXPECT(reset == 2 && kept == 7);
    free_all(v, 3);
    tsvm_instance_free(first);
    tsvm_instance_free(second);
}

static void use_modules(const char *path) {
    tsvm_module *module, *again;
    size_t size;
    OK(tsvm_module_open(path, (const char *[]){"settable=step.factor", NULL}, &module));
    use_instances(module);
    OK(tsvm_module_save(module, "model.tsvm", NULL));
    const void *bytes = contents("model.tsvm", &size);
    OK(tsvm_module_open_memory(bytes, size, NULL, &again));
    OK(tsvm_write_file("copy.tsvm", bytes, size));
    describe(again);
    use_types(again);
    tsvm_module_free(module);
    tsvm_module_free(again);
}

static void use_gradients(const char *path) {
    tsvm_module *module;
    const tsvm_method *forward;
    tsvm_context *context;
    tsvm_value *v[3];
    float slope[3];
    OK(tsvm_module_open(path, (const char *[]){"gradients=true", NULL}, &module));
    OK(tsvm_module_method(module, NULL, &forward));
    OK(tsvm_context_new(module, NULL, &context));
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){3}, 1, NULL, &v[0]));
    OK(tsvm_value_set_requires_grad(v[0], true));
    OK(tsvm_call_with_gradients(context, NULL, forward, v, 1, NULL, NULL, &v[1], &v[2]));
    OK(tsvm_value_read(tsvm_value_find(v[2], "x"), TSVM_FLOAT32, slope, 3));
    EXPECT(slope[0] == 10 && slope[1] == 14 && slope[2] == 18);
    free_all(v, 3);
    tsvm_context_free(context);
    tsvm_module_free(module);
}

static tsvm_status *add_one(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                            size_t count, tsvm_value **out) {
    void *stream;
    (void)user;
    GIVES(TSVM_ERR_DEVICE, tsvm_custom_call_stream(call, &stream));
    if (count != 1 || tsvm_value_rank(args[0]) != 0)
        return tsvm_status_new(TSVM_ERR_SHAPE, "expected one number");
    tsvm_value *sum;
    OK(tsvm_custom_call_new_tensor(call, TSVM_FLOAT32, NULL, 0, &sum));
    *(float *)tsvm_value_data(sum) = *(float *)tsvm_value_data(args[0]) + 1;
    OK(tsvm_custom_call_move(call, sum, out));
    tsvm_value_free(sum);
    return NULL;
}

static void count_operator(void *user, const char *name, const char *file, int64_t line,
                           int64_t start_ns, int64_t duration_ns, int64_t flops) {
    (void)name, (void)file, (void)line, (void)start_ns, (void)duration_ns, (void)flops;
    ++*(int *)user;
}

static void use_context(tsvm_module *module) {
    const tsvm_method *forward;
    tsvm_context *context;
    tsvm_value *v[2], *none;
    int operators = 0;
    int64_t peak;
    OK(tsvm_module_method(module, NULL, &forward));
    OK(tsvm_context_new(module, NULL, &context));
    OK(tsvm_context_set_trace(context, count_operator, &operators));
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, NULL, 0, (float[]){2}, &v[0]));
    tsvm_context_interrupt(context);
    OK(tsvm_call(context, NULL, forward, v, 1, &v[1]));
    tsvm_value_free(v[1]);
    GIVES(TSVM_ERR_DEVICE, tsvm_call_async(context, NULL, forward, v, 1, NULL, NULL));
    GIVES(TSVM_ERR_DEVICE, tsvm_context_wait(context));
    OK(tsvm_call_with_keywords(context, NULL, forward, v, (const char *[]){"x"}, 1, &v[1]));
    OK(tsvm_context_statistic(context, "bytes_peak", &peak));
    EXPECT(*(float *)tsvm_value_data(v[1]) == 30 && operators > 0 && peak > 0);
    OK(tsvm_context_trim(context));
    GIVES(TSVM_ERR_DEVICE, tsvm_context_set_stream(context, "cuda", NULL));
    GIVES(TSVM_ERR_DEVICE, tsvm_context_stream(context, "cuda", &(void *){NULL}));
    GIVES(TSVM_ERR_DEVICE, tsvm_context_move(context, v[0], "cuda", &none));
    GIVES(TSVM_ERR_DEVICE, tsvm_context_wrap_tensor(context, "cuda", TSVM_INT64, NULL, NULL, 0,
                                                    &peak, NULL, NULL, &none));
    free_all(v, 2);
    tsvm_context_free(context);
}

static void use_loader(const char *path) {
    tsvm_loader *loader;
    tsvm_module *modules[2];
    size_t size;
    OK(tsvm_loader_new(&loader));
    tsvm_loader_set_log(loader, NULL, NULL);
    OK(tsvm_loader_add_operator(loader, "my::add_one(Tensor x) -> Tensor", add_one, NULL));
    tsvm_loader_interrupt(loader);
    OK(tsvm_loader_open(loader, path, NULL, &modules[0]));
    const void *bytes = contents(path, &size);
    OK(tsvm_loader_open_memory(loader, bytes, size, NULL, &modules[1]));
    tsvm_loader_free(loader);
    for (int i = 0; i < 2; i++) {
        use_context(modules[i]);
        tsvm_module_free(modules[i]);
    }
}

int main(int argc, char **argv) {
    EXPECT(argc == 3 && same(tsvm_version(), TSVM_VERSION));
    use_plain_values();
    use_tensors();
    use_sparse_tensors();
    use_quantised_tensors();
    use_modules(argv[1]);
    use_gradients(argv[1]);
    use_loader(argv[2]);
    return EXIT_SUCCESS;
}
