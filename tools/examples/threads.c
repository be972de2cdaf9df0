/* Runs any number of models at once, several threads to each, after a warm-up on the main thread.
 *
 *     threads [KEY=VALUE...] MODEL SIZES [MODEL SIZES...]
 *     threads device=cuda resnet.pt 1x3x224x224 inception.pt 1x3x299x299
 *
 * Each model takes one float32 tensor of those sizes, and its answer is the first tensor it gives.
 * Threads share the module and the input; each has a context of its own, and must get the main
 * thread's answer to the bit. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tsvm.h>

enum { WARM_UPS = 4, THREADS_PER_MODEL = 3, CALLS_PER_THREAD = 2, MOST_DIMENSIONS = 8 };

typedef struct {
    const char *path;
    tsvm_module *module;
    const tsvm_method *forward;
    tsvm_value *input;
    float *answer;
    size_t answer_count;
    pthread_t threads[THREADS_PER_MODEL];
} model;

static void check(tsvm_status *status) {
    if (!status)
        return;
    fprintf(stderr, "threads: %s\n", tsvm_status_message(status));
    tsvm_status_free(status);
    exit(1);
}

static tsvm_value *make_input(char *text) {
    int64_t sizes[MOST_DIMENSIONS];
    size_t rank = 0;
    do
        sizes[rank++] = strtoll(text, &text, 10);
    while (rank < MOST_DIMENSIONS && *text++ == 'x');
    tsvm_value *input;
    check(tsvm_value_new_tensor(TSVM_FLOAT32, sizes, rank, NULL, &input));
    float *elements = tsvm_value_data(input);
    for (size_t i = 0; i < tsvm_value_count(input); i++)
        elements[i] = (float)(i * 7919 % 1000) / 500 - 1;
    return input;
}

/* A fresh instance makes the answer the same each time, even if the model keeps state. */
static float *ask(const model *m, tsvm_context *context, size_t *count) {
    tsvm_instance *instance;
    tsvm_value *result;
    check(tsvm_instance_new(m->module, &instance));
    check(tsvm_call(context, instance, m->forward, &m->input, 1, &result));
    const tsvm_value *scores = result;
    while (tsvm_value_item(scores, 0))
        scores = tsvm_value_item(scores, 0);
    *count = tsvm_value_count(scores);
    float *answer = calloc(*count + 1, sizeof *answer);
    check(tsvm_value_read(scores, TSVM_FLOAT32, answer, *count));
    tsvm_value_free(result);
    tsvm_instance_free(instance);
    return answer;
}

static void warm_up(model *m) {
    tsvm_context *context;
    check(tsvm_context_new(m->module, NULL, &context));
    for (int i = 0; i < WARM_UPS; i++) {
        free(m->answer);
        m->answer = ask(m, context, &m->answer_count);
    }
    tsvm_context_free(context);
}

/* Returns its model if an answer differed, and else NULL. */
static void *serve(void *argument) {
    const model *m = argument;
    tsvm_context *context;
    bool same = true;
    check(tsvm_context_new(m->module, NULL, &context));
    for (int i = 0; i < CALLS_PER_THREAD; i++) {
        size_t count;
        float *answer = ask(m, context, &count);
        same &= count == m->answer_count && memcmp(answer, m->answer, count * sizeof *answer) == 0;
        free(answer);
    }
    tsvm_context_free(context);
    return same ? NULL : argument;
}

static bool finish(model *m) {
    int agreed = 0;
    for (int t = 0; t < THREADS_PER_MODEL; t++) {
        void *differed;
        pthread_join(m->threads[t], &differed);
        agreed += !differed;
    }
    printf("%s: %d of %d threads agree\n", m->path, agreed, THREADS_PER_MODEL);
    free(m->answer);
    tsvm_value_free(m->input);
    tsvm_module_free(m->module);
    return agreed == THREADS_PER_MODEL;
}

int main(int argc, char **argv) {
    const char *options[16] = {0};
    int first = 1;
    for (; first < argc && first < 16 && strchr(argv[first], '='); first++)
        options[first - 1] = argv[first];
    int count = (argc - first) / 2;
    if (count == 0 || (argc - first) % 2 != 0) {
        fprintf(stderr, "usage: threads [KEY=VALUE...] MODEL SIZES [MODEL SIZES...]\n");
        return 2;
    }
    model *models = calloc((size_t)count, sizeof *models);
    check(models ? NULL : tsvm_status_new(TSVM_ERR_MEMORY, "out of memory"));
    for (int i = 0; i < count; i++) {
        model *m = &models[i];
        m->path = argv[first + 2 * i];
        check(tsvm_module_open(m->path, options, &m->module));
        check(tsvm_module_method(m->module, NULL, &m->forward));
        m->input = make_input(argv[first + 2 * i + 1]);
        warm_up(m);
    }
    for (int i = 0; i < count; i++)
        for (int t = 0; t < THREADS_PER_MODEL; t++)
            if (pthread_create(&models[i].threads[t], NULL, serve, &models[i]) != 0)
                check(tsvm_status_new(TSVM_ERR_MEMORY, "a thread could not start"));
    bool all_agree = true;
    for (int i = 0; i < count; i++)
        all_agree &= finish(&models[i]);
    free(models);
    return all_agree ? 0 : 1;
}
