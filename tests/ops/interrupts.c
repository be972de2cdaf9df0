/* An interrupt stops one long operator. Left alone, each of these would run for many minutes. */
#include <pthread.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/script.h"
#include "vm/device/pace.h"

typedef struct {
    atomic_uint interrupts;
    atomic_long items_done;
} progress;

static void interrupt_at_once(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    progress *state = (progress *)job;
    state->interrupts = 1;
    state->items_done += end - begin;
}

Test(interrupts, each_thread_of_a_loop_ends_its_stretch_and_stops) {
    enum { THREADS = 3, ITEMS = 1 << 30 };
    const tsvm_settings settings = {0};
    for (int64_t grain = 1; grain <= 100; grain *= 100) {
        progress state = {0};
        tsvm_exec exec;
        OK(tsvm_exec_init(&exec, &settings, THREADS));
        exec.interrupts = &state.interrupts;
        tsvm_stoppable_for(&exec, ITEMS, grain, interrupt_at_once, &state);
        cr_assert_gt(state.items_done, 0);
        cr_assert_leq(state.items_done, THREADS * (grain > 1 ? 32 * grain : 1));
        tsvm_exec_finish(&exec);
    }
}

typedef struct {
    tsvm_context *context;
    pthread_t thread;
} watcher;

/* The pause only makes it likely that the operator is under way. */
static void *interrupt_soon(void *context) {
    usleep(30000);
    tsvm_context_interrupt(context);
    return NULL;
}

static void on_print(void *user, tsvm_log_kind kind, const char *message) {
    (void)kind, (void)message;
    watcher *w = user;
    cr_assert_eq(pthread_create(&w->thread, NULL, interrupt_soon, w->context), 0);
}

static void expect_interrupted(const char *operands, const char *work) {
    tsvm_text body = {0};
    tsvm_text_printf(&body, "x = %s\nprint(0)\nreturn %s", operands, work);
    tsvm_text archive = script_archive((script_model){.forward = tsvm_text_string(&body)});
    watcher w;
    tsvm_loader *loader;
    tsvm_module *module;
    OK(tsvm_loader_new(&loader));
    tsvm_loader_set_log(loader, on_print, &w);
    OK(tsvm_loader_open_memory(loader, archive.bytes, archive.length,
                               (const char *[]){"optimise=false", NULL}, &module));
    OK(tsvm_context_new(module, NULL, &w.context));
    const char *shown = script_call(module, w.context, NULL, NULL, 0);
    cr_assert(strstr(shown, "error: interrupted"), "%s gave %s", work, shown);
    pthread_join(w.thread, NULL);
    tsvm_context_free(w.context);
    tsvm_module_free(module);
    tsvm_loader_free(loader);
    tsvm_text_free(&archive);
    tsvm_text_free(&body);
}

#define ONES(sizes) "torch.ones(" sizes ")"
#define REPEATED(sizes) "torch.expand(torch.ones([1]), " sizes ")"

Test(interrupts, stop_tensor_operators, .timeout = 120) {
    expect_interrupted(REPEATED("[100000000000000]"), "torch.sum(x)");
    expect_interrupted(REPEATED("[10000000, 10000000]"), "torch.argmax(x)");
    expect_interrupted("torch.unfold(" ONES("[8000000]") ", 0, 4000000, 1)", "torch.amax(x, [1])");
    expect_interrupted(ONES("[1, 1, 2000000, 1]"), "torch.scaled_dot_product_attention(x, x, x)");
    expect_interrupted(ONES("[1, 1, 1000000, 1], dtype=7"),
                       "torch.scaled_dot_product_attention(x, x, x)");
    expect_interrupted(ONES("[1, 1, 4000000]"), "torch.max_pool1d(x, [2000000], [3])");
    expect_interrupted(ONES("[1, 1, 2000, 2000]"),
                       "torch.max_pool2d_with_indices(x, [1000, 1000], [1, 1])");
    expect_interrupted(ONES("[1, 1, 1000, 1000]"),
                       "ops.torchvision.roi_pool(x, torch.expand(torch.tensor([[0., 0., 0., 999., "
                       "999.]]), [1000000, 5]), 1., 1, 1)");
    expect_interrupted(ONES("[1000000, 1, 2]"),
                       "torch.ctc_loss(x, torch.ones([1, 100000], dtype=4), [1000000], [100000])");
    expect_interrupted(ONES("[1, 1000000]"), "torch.multilabel_margin_loss(x, "
                                             "torch.zeros([1, 1000000], dtype=4))");
}

Test(interrupts, stop_operators_on_lists, .timeout = 120) {
    const char *rows = "torch.mul([torch.mul([1], 1000000)], 1000000)";
    expect_interrupted(rows, "torch.eq(x, torch.list(x))");
    expect_interrupted(rows, "torch.len(str(x))");
    expect_interrupted("torch.mul([torch.ljust(\"\", 10000000, \"a\")], 1000000)",
                       "torch.sort(x, False)");
}

/* The plain loops would take the product of the strings' lengths. */
Test(interrupts, string_searches_need_none) {
    expect_result(
        "a = torch.ljust(\"\", 4000000, \"a\")\n"
        "b = torch.add(torch.add(torch.slice(a, 0, 1000000), \"b\"), \"a\")\n"
        "set = torch.add(torch.ljust(\"\", 4000000, \"c\"), \"a\")\n"
        "return (torch.rfind(a, b), torch.rfind(torch.add(b, a), b), torch.strip(a, set))",
        "(-1, 0, )");
}

Test(interrupts, the_backward_search_finds_the_last_match) {
    expect_result(
        "s = \"aabaabaaabbaabbbbbbbbbbbbbb\"\n"
        "return [torch.rfind(s, \"aab\"), torch.rfind(s, \"aba\"), torch.rfind(s, \"bb\"), "
        "torch.rfind(s, s), torch.rfind(s, \"\"), torch.rfind(\"a\", s)]",
        "[11, 4, 25, 0, 27, -1]");
}
