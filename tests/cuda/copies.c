/* Copies between devices can be listed, traced and forbidden, and device literals are remapped. */
#include <stdio.h>

#include "tests/cuda/rig.h"

static const char *const methods =
    "def resident(self, x: Tensor) -> Tensor:\n"
    "  n = ops.prim.NumToTensor(torch.size(x, 0))\n"
    "  return torch.mul(torch.view(x, [int(torch.mul(n, 1))]), n)\n"
    "def baked(self, x: Tensor) -> Tensor:\n"
    "  return torch.ones(torch.size(x), device=torch.device(\"cpu\"))\n"
    "def rare(self, x: Tensor) -> Tensor:\n"
    "  return torch.prod(torch.linalg_eigvalsh(torch.diag(x)))\n"
    "def write(self, x: Tensor) -> int:\n"
    "  _0 = torch.add_(torch.slice(x, 0, 1), 10)\n"
    "  return 0";

static tsvm_text logged;
static rig open;
static tsvm_value *x;

static void log_to_text(void *user, tsvm_log_kind kind, const char *message) {
    cr_expect_eq(kind, TSVM_LOG_TRACE);
    tsvm_text_printf(user, "%s\n", message);
}

/* With NULL `source` it opens the fixture that has lines. */
static void start(const char *source, const char *option, const char *context_option) {
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    tsvm_loader_set_log(loader, log_to_text, &logged);
    open = rig_open(loader, source, OPTIONS(last_gpu(), option), OPTIONS(context_option));
    tsvm_loader_free(loader);
    x = FLOATS(&open, "cpu", 1, 2, 2);
}

static const char *with_gpu(const char *before, const char *after) {
    static char text[200];
    snprintf(text, sizeof text, "%s%s%s", before, strchr(last_gpu(), '=') + 1, after);
    return text;
}

static void finish(void) {
    tsvm_value_free(x);
    tsvm_text_free(&logged);
    rig_close(&open);
}

Test(copies, are_silent_by_default) {
    start(NULL, NULL, NULL);
    expect_contains(rig_call(&open, NULL, ARGS(x)), "10.");
    cr_expect_eq(logged.length, 0);
    finish();
}

Test(copies, are_listed_with_their_lines) {
    start(NULL, NULL, NULL);
    tsvm_value *found;
    OK(tsvm_module_inspect(open.module, "transfers", &found));
    const char *shown = script_show(found);
    expect_contains(shown, "line: 5");
    expect_contains(shown, "kind: synchronisation");
    expect_contains(shown, "line: 6");
    expect_contains(shown, "kind: copy");
    tsvm_value_free(found);
    finish();
}

Test(copies, are_traced_with_direction_bytes_and_line) {
    start(NULL, NULL, "copies=trace");
    expect_contains(rig_call(&open, NULL, ARGS(x)), "10.");
    const char *trace = tsvm_text_string(&logged);
    expect_contains(trace, with_gpu("copy of 12 bytes from cpu to ", " for an argument\n"));
    expect_contains(trace,
                    with_gpu("copy of 4 bytes from ", " to cpu, which forces a synchronisation"));
    expect_contains(trace, "y.sum().item()");
    expect_contains(trace, "y.cpu()");
    finish();
}

Test(copies, can_be_forbidden) {
    start(NULL, NULL, "copies=forbid");
    expect_contains(rig_call(&open, NULL, ARGS(x)),
                    with_gpu("stops a copy of 4 bytes from ", " to cpu"));
    expect_contains(rig_call(&open, NULL, ARGS(x)), "y.sum().item()");
    finish();
    start(methods, NULL, "copies=forbid");
    expect_text(rig_call(&open, "resident", ARGS(x)), "float32[3]{3., 6., 6.}");
    finish();
}

Test(copies, through_the_host_are_reported) {
    start(methods, NULL, "copies=trace");
    expect_text(rig_call(&open, "rare", ARGS(x)), "float32[]{4.}");
    expect_contains(tsvm_text_string(&logged), "to cpu for an operator that runs on the host");
    finish();
}

Test(copies, through_the_host_can_be_refused) {
    start(methods, "host_fallback=off", NULL);
    tsvm_value *result;
    FAILS(rig_try(&open, "rare", ARGS(x), &result), TSVM_ERR_UNSUPPORTED, "no CUDA kernel");
    finish();
}

Test(copies, of_an_argument_go_back_if_it_is_written) {
    start(methods, NULL, NULL);
    expect_text(rig_call(&open, "write", ARGS(x)), "0");
    expect_text(script_show(x), "float32[3]{1., 12., 12.}");
    finish();
}

static void expect_baked_on(const char *option, const char *device) {
    start(methods, option, NULL);
    tsvm_value *result;
    OK(rig_try(&open, "baked", ARGS(x), &result));
    expect_text(tsvm_value_device(result), device);
    tsvm_value_free(result);
    finish();
}

Test(copies, a_device_literal_means_the_modules_device_unless_asked_not_to) {
    expect_baked_on(NULL, with_gpu("", ""));
    expect_baked_on("remap_devices=off", "cpu");
}
