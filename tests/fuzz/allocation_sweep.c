/* Fails the first allocation of a load and a call, then the second, and so on until a run is clean.
 * Each run must end in "out of memory" or in the right answer, and must leak nothing.
 *
 * The linker's --wrap sends here both the C library's allocators and tsvm's own, since a pool would
 * hide most of the library's requests from the former. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vm/base/memory.h"

static struct {
    long made, fail_at; /* requests; `fail_at` is 0 where none fails */
    bool keep_failing;
    long live; /* blocks from the C library */
} sweep;

static bool must_fail(void) {
    sweep.made++;
    return sweep.fail_at > 0 &&
           (sweep.made == sweep.fail_at || (sweep.keep_failing && sweep.made > sweep.fail_at));
}

static void *counted(void *block) {
    sweep.live += block != NULL;
    return block;
}

static tsvm_status *no_block(void *out) {
    memset(out, 0, sizeof(void *));
    return tsvm_out_of_memory();
}

#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) {
    return must_fail() ? NULL : counted(__real_malloc(size));
}
WRAP(void *, calloc, size_t count, size_t size) {
    return must_fail() ? NULL : counted(__real_calloc(count, size));
}
WRAP(int, posix_memalign, void **out, size_t alignment, size_t size) {
    int error = must_fail() ? 1 : __real_posix_memalign(out, alignment, size);
    sweep.live += !error;
    return error;
}
WRAP(void, free, void *block) {
    sweep.live -= block != NULL;
    __real_free(block);
}
WRAP(tsvm_status *, tsvm_alloc, size_t bytes, void *out) {
    return must_fail() ? no_block(out) : __real_tsvm_alloc(bytes, out);
}
WRAP(tsvm_status *, tsvm_alloc_zeroed, size_t count, size_t size, void *out) {
    return must_fail() ? no_block(out) : __real_tsvm_alloc_zeroed(count, size, out);
}

typedef struct {
    tsvm_module *module;
    tsvm_context *context;
    tsvm_value *values[4];
} handles;

typedef struct {
    const char *name;
    /* Gives a number that depends on what it computed. */
    tsvm_status *(*run)(handles *h, const char *path, double *answer);
    const char *file;
} scenario;

static tsvm_status *call(handles *h, const char *name, tsvm_value *argument, tsvm_value **out) {
    const tsvm_method *method;
    TSVM_TRY(tsvm_module_method(h->module, name, &method));
    return tsvm_call(h->context, NULL, method, &argument, 1, out);
}

static tsvm_status *run_forward(handles *h, const char *path, double *answer) {
    tsvm_value **x = &h->values[0], **y = &h->values[1];
    TSVM_TRY(tsvm_module_open(path, NULL, &h->module));
    TSVM_TRY(tsvm_context_new(h->module, NULL, &h->context));
    TSVM_TRY(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){3}, 1, (float[]){1, 0, -1}, x));
    TSVM_TRY(call(h, "forward", *x, y));
    double elements[2];
    TSVM_TRY(tsvm_value_read(*y, TSVM_FLOAT64, elements, tsvm_value_count(*y)));
    *answer = elements[0];
    return NULL;
}

static tsvm_status *run_features(handles *h, const char *path, double *answer) {
    TSVM_TRY(run_forward(h, path, answer));
    TSVM_TRY(tsvm_value_new_int(5, &h->values[2]));
    TSVM_TRY(call(h, "describe", h->values[2], &h->values[3]));
    tsvm_value_free(h->values[3]);
    TSVM_TRY(call(h, "count", h->values[2], &h->values[3]));
    return tsvm_value_get_float(tsvm_value_item(h->values[3], 0), answer);
}

static tsvm_status *run_quantised(handles *h, const char *path, double *answer) {
    TSVM_TRY(tsvm_module_open(path, NULL, &h->module));
    TSVM_TRY(tsvm_context_new(h->module, NULL, &h->context));
    TSVM_TRY(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){1, 4, 1, 3}, 4, NULL, &h->values[0]));
    TSVM_TRY(call(h, "forward", h->values[0], &h->values[1]));
    double elements[4];
    TSVM_TRY(tsvm_value_read(h->values[1], TSVM_FLOAT64, elements, 4));
    *answer = elements[0];
    return NULL;
}

static tsvm_status *run_exported(handles *h, const char *path, double *answer) {
    TSVM_TRY(tsvm_module_open(path, NULL, &h->module));
    TSVM_TRY(tsvm_module_save(h->module, "/dev/null", NULL));
    *answer = (double)tsvm_module_method_count(h->module);
    return NULL;
}

static tsvm_status *run_save(handles *h, const char *path, double *answer) {
    TSVM_TRY(tsvm_module_open(path, (const char *[]){"optimise=false", NULL}, &h->module));
    TSVM_TRY(tsvm_module_save(h->module, "/dev/null", (const char *[]){"compress=true", NULL}));
    *answer = (double)tsvm_module_method_count(h->module);
    return NULL;
}

static tsvm_status *run_values(handles *h, const char *path, double *answer) {
    TSVM_TRY(tsvm_value_load(path, &h->values[0]));
    TSVM_TRY(tsvm_value_save(h->values[0], "/dev/null"));
    *answer = (double)tsvm_value_count(h->values[0]);
    return NULL;
}

#define FIXTURE(name) TSVM_SOURCE_DIR "/tests/fixtures/files/" name
#define EXPORTED(name) TSVM_SOURCE_DIR "/tests/fixtures/exported/" name

static const scenario scenarios[] = {
    {"TorchScript", run_features, FIXTURE("features.pt")},
    {"passes", run_forward, FIXTURE("convolution.pt")},
    {"archive", run_features, FIXTURE("version1.tsvm")},
    {"saving", run_save, FIXTURE("version1.tsvm")},
    {"exported state", run_forward, EXPORTED("state_decomposed.pt2")},
    {"exported inputs", run_exported, EXPORTED("signature.pt2")},
    {"exported subgraphs", run_exported, EXPORTED("release_2_4.pt2")},
    {"quantised", run_quantised, TSVM_SOURCE_DIR "/tests/fixtures/recorded/quantised_conv_3.pt"},
    {"values", run_values, FIXTURE("values.pt")},
};

/* Tells whether the run behaved. */
static bool attempt(const scenario *chosen, long fail_at, bool keep_failing, double *expected) {
    handles h = {0};
    double answer = 0;
    sweep.made = sweep.live = 0;
    sweep.fail_at = fail_at;
    sweep.keep_failing = keep_failing;
    tsvm_status *status = chosen->run(&h, chosen->file, &answer);
    for (size_t i = 0; i < TSVM_COUNT_OF(h.values); i++)
        tsvm_value_free(h.values[i]);
    tsvm_context_free(h.context);
    tsvm_module_free(h.module);
    if (fail_at == 0)
        *expected = answer;
    bool right =
        status ? fail_at > 0 && tsvm_status_code(status) == TSVM_ERR_MEMORY : answer == *expected;
    if (!right)
        printf("%s, allocation %ld: got %g, %s\n", chosen->name, fail_at, answer,
               tsvm_status_message(status));
    tsvm_status_free(status);
    if (sweep.live != 0)
        printf("%s, allocation %ld: %ld blocks leaked\n", chosen->name, fail_at, sweep.live);
    return right && sweep.live == 0;
}

int main(void) {
    bool all_right = true;
    for (const scenario *each = scenarios; each < scenarios + TSVM_COUNT_OF(scenarios); each++) {
        double expected;
        all_right &= attempt(each, 0, false, &expected);
        long count = sweep.made;
        for (long at = 1; at <= count; at++)
            all_right &= attempt(each, at, false, &expected);
        /* Memory that stays lacking tests the paths that report and clean up. */
        for (long at = 1; at <= count; at += 16)
            all_right &= attempt(each, at, true, &expected);
        printf("%s: failed each of %ld allocations\n", each->name, count);
        all_right &= count > 0;
    }
    return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
