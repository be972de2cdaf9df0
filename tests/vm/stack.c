/* The whole API on threads with small stacks, and how much of a large one a call uses. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/recorded.h"
#include "tests/support/scratch.h"
#include "tests/support/script.h"
#include "vm/base/limits.h"
#include "vm/base/stack.h"

TestSuite(stack, .init = scratch_enter, .fini = scratch_leave);

#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
/* A sanitizer's frames are larger, and its own data lies on the thread's stack. */
#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
enum { LOOSENESS = 32 };
#elif defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
enum { LOOSENESS = 8 };
#elif !defined(__OPTIMIZE__)
enum { LOOSENESS = 3 };
#else
enum { LOOSENESS = 1 };
#endif
enum { SMALL = (64 << 10) * LOOSENESS, GUARD = 64 << 10, PAINT = 0x5A };

static char *stack_low, *stack_high;

/* A system whose least stack is larger than `bytes` gets the rest as a part of the guard. */
static void run_on_stack(size_t bytes, void *(*work)(void *), void *argument) {
    size_t guard = GUARD + (size_t)sysconf(_SC_THREAD_STACK_MIN) / GUARD * GUARD;
    char *base = mmap(NULL, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(base != MAP_FAILED && mprotect(base + guard, bytes, PROT_READ | PROT_WRITE) == 0);
    stack_low = base + guard;
    stack_high = stack_low + bytes;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstack(&attributes, base + GUARD, guard - GUARD + bytes), 0);
    cr_assert_eq(pthread_create(&thread, &attributes, work, argument), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    munmap(base, guard + bytes);
}

static void *replay_fixtures(void *unused) {
    cr_assert_gt(recorded_for_each(recorded_replay, NULL), 0);
    return unused;
}

Test(stack, every_fixture_loads_and_runs_on_a_small_thread) {
    run_on_stack(SMALL, replay_fixtures, NULL);
}

/* On a large stack a call stays where it is, so paint shows how far it reaches. */
__attribute__((noinline)) static size_t stack_used_by(tsvm_context *context,
                                                      const tsvm_method *method, tsvm_value *args) {
    enum { PAINTED = 64 << 10, OWN_FRAME = 1024 };
    tsvm_value *given[32], *result;
    for (size_t i = 0; i < tsvm_value_count(args); i++)
        given[i] = (tsvm_value *)tsvm_value_item(args, i);
    volatile char *top = __builtin_frame_address(0), *at = top - PAINTED;
    for (volatile char *paint = at; paint < top - OWN_FRAME; paint++)
        *paint = PAINT;
    tsvm_status *status = tsvm_call(context, NULL, method, given, tsvm_value_count(args), &result);
    while (*at == PAINT)
        at++;
    tsvm_status_free(status);
    tsvm_value_free(result);
    return (size_t)(top - at);
}

static void measure_fixture(const char *name, const char *const *options) {
    tsvm_module *module;
    tsvm_context *context;
    tsvm_value *calls;
    tsvm_text path = {0};
    tsvm_text_printf(&path, TSVM_SOURCE_DIR "/tests/fixtures/recorded/%s.pt", name);
    OK(tsvm_module_open(tsvm_text_string(&path), options, &module));
    path.length -= strlen("pt");
    tsvm_text_printf(&path, "calls.pt");
    OK(tsvm_value_load(tsvm_text_string(&path), &calls));
    OK(tsvm_context_new(module, NULL, &context));
    for (size_t i = 0; i < tsvm_value_count(calls); i++) {
        const tsvm_value *call = tsvm_value_item(calls, i);
        const char *method_name;
        const tsvm_method *method;
        OK(tsvm_value_get_string(tsvm_value_find(call, "method"), &method_name, NULL));
        OK(tsvm_module_method(module, method_name, &method));
        size_t used = stack_used_by(context, method, (tsvm_value *)tsvm_value_find(call, "args"));
        cr_expect_leq(used, 32 << 10, "%s.%s uses %zu bytes", name, method_name, used);
    }
    tsvm_context_free(context);
    tsvm_value_free(calls);
    tsvm_module_free(module);
    tsvm_text_free(&path);
}

static void *measure_fixtures(void *unused) {
    cr_assert_gt(recorded_for_each(measure_fixture, NULL), 0);
    return unused;
}

/* This stack is large enough for a call to stay on, but LAPACK, which needs more, leaves it as it
 * leaves a small one. */
Test(stack, every_recorded_call_fits_in_32_kb) {
    if (LOOSENESS == 1)
        run_on_stack(TSVM_STACK_FOR_CODE / 2, measure_fixtures, NULL);
    else
        cr_skip_test("frames are only bounded in an optimised build");
}

static void repeat(tsvm_text *text, const char *part, int times) {
    for (int i = 0; i < times; i++)
        tsvm_text_add(text, part, strlen(part));
}

static void use_value(const tsvm_value *value) {
    tsvm_value *copy;
    OK(tsvm_value_clone(value, &copy));
    tsvm_value_free(copy);
    OK(tsvm_value_share(value, &copy));
    tsvm_value_free(copy);
    OK(tsvm_value_save(value, "value.pt"));
    OK(tsvm_value_load("value.pt", &copy));
    tsvm_value_free(copy);
}

static void use_state(tsvm_module *module) {
    tsvm_instance *instance, *clone;
    tsvm_value *value;
    OK(tsvm_instance_new(module, &instance));
    OK(tsvm_instance_get(instance, "deep", &value));
    OK(tsvm_instance_set(instance, "deep", value));
    use_value(value);
    tsvm_value_free(value);
    OK(tsvm_instance_clone(instance, &clone));
    OK(tsvm_instance_reset(clone));
    tsvm_instance_free(clone);
    tsvm_instance_free(instance);
    static const char *const topics[] = {"attributes", "modules", "unsupported", "bytecode"};
    for (size_t i = 0; i < TSVM_COUNT_OF(topics); i++) {
        OK(tsvm_module_inspect(module, topics[i], &value));
        tsvm_value_free(value);
    }
}

static void *use_deep_model(void *unused) {
    enum { DEPTH = TSVM_MAX_NESTING - 8, BRANCHES = TSVM_MAX_BRANCH_NESTING - 8 };
    tsvm_text type = {0}, setup = {0}, methods = {0};
    repeat(&type, "deep : ", 1), repeat(&type, "List[", DEPTH);
    repeat(&type, "int", 1), repeat(&type, "]", DEPTH);
    repeat(&setup, "self.deep = ", 1), repeat(&setup, "[", DEPTH);
    repeat(&setup, "7", 1), repeat(&setup, "]", DEPTH);
    repeat(&methods, "def forward(self) -> Any:\n  n = torch.len(str(self.deep))\n", 1);
    for (int i = 1; i <= BRANCHES; i++)
        tsvm_text_printf(&methods, "%*sif torch.eq(n, %d):\n%*s found = (n, self.deep)\n%*selse:\n",
                         i + 1, "", i, i + 1, "", i + 1, "");
    tsvm_text_printf(&methods, "%*sfound = (-1, self.deep)\n  return found", BRANCHES + 2, "");
    const char *const options[] = {"settable=deep", NULL};
    tsvm_module *module =
        script_open((script_model){tsvm_text_string(&type), tsvm_text_string(&setup),
                                   tsvm_text_string(&methods), .options = options});
    OK(tsvm_module_save(module, "deep.tsvm", NULL));
    tsvm_module_free(module);
    OK(tsvm_module_open("deep.tsvm", options, &module));
    use_state(module);
    tsvm_context *context;
    OK(tsvm_context_new(module, NULL, &context));
    const tsvm_method *method;
    tsvm_value *result;
    OK(tsvm_module_method(module, NULL, &method));
    OK(tsvm_call(context, NULL, method, NULL, 0, &result));
    int64_t length;
    OK(tsvm_value_get_int(tsvm_value_item(result, 0), &length));
    cr_assert_gt(length, 0);
    tsvm_value_free(result);
    tsvm_context_free(context);
    tsvm_module_free(module);
    tsvm_text_free(&type), tsvm_text_free(&setup), tsvm_text_free(&methods);
    return unused;
}

Test(stack, the_deepest_code_and_values_work_on_a_small_thread) {
    run_on_stack(SMALL, use_deep_model, NULL);
}

static int callbacks_on_own_stack;

static void note_stack(void) {
    const char *here = __builtin_frame_address(0);
    callbacks_on_own_stack += here > stack_low && here < stack_high;
}

static void on_log(void *user, tsvm_log_kind kind, const char *message) {
    (void)user, (void)kind, (void)message;
    note_stack();
}

/* Calls back in, for work that needs a spare stack again. */
static tsvm_status *on_operator(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                                size_t count, tsvm_value **out) {
    (void)user, (void)call, (void)args, (void)count;
    note_stack();
    return tsvm_value_load(FILE_FIXTURE("values.pt"), out);
}

static void *call_back(void *unused) {
    tsvm_text archive = script_archive(
        (script_model){.setup = "print(1)", .forward = "print(2)\nreturn ops.host.values()"});
    tsvm_loader *loader;
    tsvm_module *module;
    tsvm_context *context;
    OK(tsvm_loader_new(&loader));
    tsvm_loader_set_log(loader, on_log, NULL);
    OK(tsvm_loader_add_operator(loader, "host::values() -> Any", on_operator, NULL));
    OK(tsvm_loader_open_memory(loader, archive.bytes, archive.length, NULL, &module));
    OK(tsvm_context_new(module, NULL, &context));
    const char *shown = script_call(module, context, NULL, NULL, 0);
    cr_assert_eq(shown[0], '{', "%s", shown);
    tsvm_context_free(context);
    tsvm_module_free(module);
    tsvm_loader_free(loader);
    tsvm_text_free(&archive);
    return unused;
}

Test(stack, callbacks_run_on_the_hosts_own) {
    run_on_stack(SMALL, call_back, NULL);
    cr_assert_eq(callbacks_on_own_stack, 3);
}
