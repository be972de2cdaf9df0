/* A model that is open on a GPU, for the CUDA back end's tests. They run on the simulator, and
 * tools/gpu-check runs them on a real driver, where they skip what only the simulator can tell. */
#pragma once

#include "tests/cudasim/cudasim.h"
#include "tests/support/check.h"
#include "tests/support/script.h"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIXTURE(name) TSVM_SOURCE_DIR "/tests/fixtures/recorded/" name

/* For a command of the shell, so that its program finds the test's driver and library. */
#define WITH_THIS_DRIVER                                                                           \
    "LD_LIBRARY_PATH='" TSVM_BUILD_DIR "/cudasim:" TSVM_BUILD_DIR "':\"$LD_LIBRARY_PATH\" "

/* "device=cuda:N", which shows a missing bind wherever there is more than one GPU. */
const char *last_gpu(void);

/* All zeros on a real driver. */
cudasim_counters rig_count(void);
/* That one of the simulator's counters has grown by so much since `before`. */
#define expect_counted(before, counter, growth)                                                    \
    cr_expect(!on_simulator() || rig_count().counter - (before).counter == (growth),               \
              #counter " grew by %d", (int)(rig_count().counter - (before).counter))

typedef struct {
    tsvm_module *module;
    tsvm_context *context;
} rig;

/* With a context. A NULL `loader` has no custom operators and no log. NULL `methods` opens
 * a fixture that has source lines: see make_gpu.py. */
rig rig_open(tsvm_loader *loader, const char *methods, const char *const *options,
             const char *const *context_options);
rig rig_open_file(const char *path, const char *const *options);
rig rig_open_script(tsvm_loader *loader, script_model model);
int64_t rig_statistic(const rig *open, const char *name);
void rig_free(rig *open);
/* Frees it, and expects that nothing is left on any GPU and that there was no hazard. */
void rig_close(rig *open);
void expect_clean_driver(void);

/* `args` ends with NULL, and may be NULL. */
tsvm_status *rig_try(const rig *open, const char *method, tsvm_value *const *args,
                     tsvm_value **out);
/* The result or the error as script_call shows it. */
const char *rig_call(const rig *open, const char *method, tsvm_value *const *args);
const char *rig_show(const rig *open, const tsvm_value *value);
#define ARGS(...) ((tsvm_value *const[]){__VA_ARGS__, NULL})

/* A tensor of rank 1 on a device. */
tsvm_value *rig_tensor(const rig *open, const char *device, tsvm_dtype dtype, const void *data,
                       size_t count);
#define FLOATS(open, device, ...)                                                                  \
    rig_tensor(open, device, TSVM_FLOAT32, (float[]){__VA_ARGS__},                                 \
               TSVM_COUNT_OF(((float[]){__VA_ARGS__})))
#define INTS(open, device, ...)                                                                    \
    rig_tensor(open, device, TSVM_INT64, (int64_t[]){__VA_ARGS__},                                 \
               TSVM_COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* A seeded source of whole numbers from `low` to `high`. */
int rig_between(uint64_t *seed, int low, int high);
/* On the host, in float32, of whole numbers from -2 to 2, so that sums are exact. */
tsvm_value *rig_noise(uint64_t *seed, const int64_t *sizes, size_t rank);
#define NOISE(seed, ...)                                                                           \
    rig_noise(seed, (int64_t[]){__VA_ARGS__}, TSVM_COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* Calls `forward` on both, and expects one result or one error. It frees the arguments. */
void expect_same_call(const rig *cpu, const rig *gpu, tsvm_value *const *args, const char *title);

/* Runs a command of the shell, which must succeed. */
void expect_printed(const char *command, const char *wanted);

#define expect_contains(text, part)                                                                \
    do {                                                                                           \
        const char *text_ = (text);                                                                \
        cr_expect(strstr(text_, part), "expected \"%s\" in: %s", part, text_);                     \
    } while (0)
#define expect_text(text, wanted)                                                                  \
    do {                                                                                           \
        const char *text_ = (text);                                                                \
        cr_expect(!strcmp(text_, wanted), "expected \"%s\", got: %s", wanted, text_);              \
    } while (0)
