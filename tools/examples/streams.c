/* Follows several audio streams on one thread: `streams models/loudness.pt`. The model remembers
 * what it has heard, so each stream has an instance, while all share the module and one context. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tsvm.h>

enum { STREAMS = 2, CHUNKS = 6, CHUNK_SAMPLES = 512 };

static void check(tsvm_status *status) {
    if (!status)
        return;
    fprintf(stderr, "streams: %s\n", tsvm_status_message(status));
    tsvm_status_free(status);
    exit(1);
}

/* Stands for a microphone: one stream sounds at first, and the other later. */
static void listen(int stream, int chunk, float *samples) {
    bool sounding = (chunk < CHUNKS / 2) == (stream == 0);
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        samples[i] = sounding ? sinf((float)i / 5) : 0;
}

int main(int argc, char **argv) {
    tsvm_module *module;
    const tsvm_method *forward;
    tsvm_context *context;
    tsvm_instance *instances[STREAMS];
    check(tsvm_module_open(argv[argc - 1], NULL, &module));
    check(tsvm_module_method(module, NULL, &forward));
    check(tsvm_context_new(module, NULL, &context));
    for (int stream = 0; stream < STREAMS; stream++)
        check(tsvm_instance_new(module, &instances[stream]));

    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        for (int stream = 0; stream < STREAMS; stream++) {
            /* A new tensor for each chunk, since a model may keep a view of the last one. */
            tsvm_value *input, *output;
            float level;
            check(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){1, CHUNK_SAMPLES}, 2, NULL,
                                        &input));
            listen(stream, chunk, tsvm_value_data(input));
            check(tsvm_call(context, instances[stream], forward, &input, 1, &output));
            check(tsvm_value_read(output, TSVM_FLOAT32, &level, 1));
            printf("%.2f%c", level, stream + 1 < STREAMS ? ' ' : '\n');
            tsvm_value_free(output);
            tsvm_value_free(input);
        }
    }

    for (int stream = 0; stream < STREAMS; stream++)
        tsvm_instance_free(instances[stream]);
    tsvm_context_free(context);
    tsvm_module_free(module);
    return 0;
}
