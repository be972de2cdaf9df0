/* The smallest program: `smallest models/digits.pt` reads the 1 that is drawn here. */
#include <stdio.h>

#include <tsvm.h>

int main(int argc, char **argv) {
    float pixels[8][8] = {0}, scores[10];
    for (int row = 0; row < 8; row++)
        pixels[row][3] = pixels[row][4] = 1;

    tsvm_module *module = NULL;
    tsvm_context *context = NULL;
    tsvm_value *input = NULL, *output = NULL;
    const tsvm_method *forward;
    tsvm_status *error;
    /* clang-format off */
    (void)((error = tsvm_module_open(argv[argc - 1], NULL, &module)) ||
           (error = tsvm_module_method(module, "forward", &forward)) ||
           (error = tsvm_context_new(module, NULL, &context)) ||
           (error = tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){1, 1, 8, 8}, 4, pixels, &input)) ||
           (error = tsvm_call(context, NULL, forward, &input, 1, &output)) ||
           (error = tsvm_value_read(output, TSVM_FLOAT32, scores, 10)));
    /* clang-format on */
    if (error)
        fprintf(stderr, "%s\n", tsvm_status_message(error));
    for (int digit = 0; !error && digit < 10; digit++)
        printf("%d: %.2f\n", digit, scores[digit]);

    int failed = error != NULL;
    tsvm_status_free(error);
    tsvm_value_free(output);
    tsvm_value_free(input);
    tsvm_context_free(context);
    tsvm_module_free(module);
    return failed;
}
