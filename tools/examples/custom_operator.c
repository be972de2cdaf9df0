/* Gives a model an operator of the host's own: `custom_operator models/add_one.pt`. The model
 * calls torch.ops.my.add_one. */
#include <stdio.h>
#include <stdlib.h>

#include <tsvm.h>

static void check(tsvm_status *status) {
    if (!status)
        return;
    fprintf(stderr, "custom_operator: %s\n", tsvm_status_message(status));
    tsvm_status_free(status);
    exit(1);
}

static tsvm_status *add_one(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                            size_t count, tsvm_value **out) {
    (void)user;
    (void)count;
    const tsvm_value *x = args[0];
    if (tsvm_value_dtype(x) != TSVM_FLOAT32)
        return tsvm_status_new(TSVM_ERR_TYPE, "add_one takes a float32 tensor");
    tsvm_status *status = tsvm_custom_call_new_tensor(call, TSVM_FLOAT32, tsvm_value_sizes(x),
                                                      tsvm_value_rank(x), out);
    if (status)
        return status;
    /* An argument may have any strides, so read it rather than walk its data. */
    float *y = tsvm_value_data(*out);
    status = tsvm_value_read(x, TSVM_FLOAT32, y, tsvm_value_count(x));
    for (size_t i = 0; !status && i < tsvm_value_count(x); i++)
        y[i] += 1;
    return status;
}

int main(int argc, char **argv) {
    tsvm_loader *loader;
    tsvm_module *module;
    check(tsvm_loader_new(&loader));
    check(tsvm_loader_add_operator(loader, "my::add_one(Tensor x) -> Tensor", add_one, NULL));
    check(tsvm_loader_open(loader, argv[argc - 1], NULL, &module));
    tsvm_loader_free(loader);

    float numbers[] = {1, 2, 3};
    const tsvm_method *forward;
    tsvm_context *context;
    tsvm_value *input, *output;
    check(tsvm_module_method(module, NULL, &forward));
    check(tsvm_context_new(module, NULL, &context));
    check(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){3}, 1, numbers, &input));
    check(tsvm_call(context, NULL, forward, &input, 1, &output));
    check(tsvm_value_read(output, TSVM_FLOAT32, numbers, 3));
    printf("%g %g %g\n", numbers[0], numbers[1], numbers[2]);

    tsvm_value_free(output);
    tsvm_value_free(input);
    tsvm_context_free(context);
    tsvm_module_free(module);
    return 0;
}
