/* Spreads a model over two devices. Each stage's weights go to its device once, at load, and a call
 * moves only what passes between the stages.
 *
 *     pipeline MODEL SUBMODULE=DEVICE SUBMODULE=DEVICE
 *     pipeline digits.pt 0=cuda:0 3=cuda:1
 *
 * The model takes one 8x8 picture. Submodules 0 and 3 of digits.pt are its convolutions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tsvm.h>

enum { STAGES = 2, SIDE = 8, DIGITS = 10 };

static void check(tsvm_status *status) {
    if (!status)
        return;
    fprintf(stderr, "pipeline: %s\n", tsvm_status_message(status));
    tsvm_status_free(status);
    exit(1);
}

static int read_a_one(tsvm_module *module) {
    float pixels[SIDE][SIDE] = {{0}}, scores[DIGITS];
    for (int row = 0; row < SIDE; row++)
        pixels[row][3] = pixels[row][4] = 1;
    const tsvm_method *forward;
    tsvm_context *context;
    tsvm_value *input, *output;
    check(tsvm_module_method(module, NULL, &forward));
    check(tsvm_context_new(module, NULL, &context));
    check(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){1, 1, SIDE, SIDE}, 4, pixels, &input));
    check(tsvm_call(context, NULL, forward, &input, 1, &output));
    check(tsvm_value_read(output, TSVM_FLOAT32, scores, DIGITS));
    tsvm_value_free(output);
    tsvm_value_free(input);
    tsvm_context_free(context);
    int best = 0;
    for (int digit = 1; digit < DIGITS; digit++)
        best = scores[digit] > scores[best] ? digit : best;
    return best;
}

int main(int argc, char **argv) {
    if (argc != 2 + STAGES) {
        fprintf(stderr, "usage: pipeline MODEL SUBMODULE=DEVICE SUBMODULE=DEVICE\n");
        return 2;
    }
    char **stages = argv + 2, placements[STAGES][256];
    for (int i = 0; i < STAGES; i++)
        snprintf(placements[i], sizeof placements[i], "place.%s", stages[i]);
    tsvm_module *module;
    check(tsvm_module_open(argv[1], (const char *[]){placements[0], placements[1], NULL}, &module));
    for (int i = 0; i < STAGES; i++) {
        const char *device;
        stages[i][strcspn(stages[i], "=")] = '\0';
        check(tsvm_module_device(module, stages[i], &device));
        printf("%s is on %s\n", stages[i], device);
    }
    printf("the picture shows a %d\n", read_a_one(module));
    tsvm_module_free(module);
    return 0;
}
