/* `with torch.autocast` on the CPU. */
#include "tests/support/recorded.h"
#include "tests/support/scratch.h"
#include "tests/support/script.h"

Test(autocast, gives_pytorchs_answers) {
    const char *const unoptimised[] = {"optimise=false", NULL};
    recorded_replay("cpu/autocast", NULL);
    recorded_replay("cpu/autocast", unoptimised);
    recorded_replay("cpu/autocast_frozen", NULL);
    recorded_replay("cpu/autocast_frozen", unoptimised);
}

Test(autocast, survives_conversion, .init = scratch_enter, .fini = scratch_leave) {
    tsvm_module *module = recorded_open("cpu/autocast", NULL), *converted;
    OK(tsvm_module_save(module, "a.tsvm", NULL));
    OK(tsvm_module_open("a.tsvm", NULL, &converted));
    recorded_replay_on(converted, "cpu/autocast");
    tsvm_module_free(converted);
    tsvm_module_free(module);
}

#define CLASS "__torch__.torch.amp.autocast_mode.autocast"
#define REGION(device)                                                                             \
    "region = " CLASS ".__new__(" CLASS ")\n"                                                      \
    "region.fast_dtype = 15\nregion._enabled = True\nregion.device = '" device "'\n"               \
    "with region:\n"

static const script_record autocast_class[] = {
    SCRIPT_RECORD("code/__torch__/torch/amp/autocast_mode.py",
                  "class autocast:\n  fast_dtype : int\n  _enabled : bool\n  device : str\n"),
    {0}};

Test(autocast, casts_an_optional_bias) {
    script_model model = {
        .attributes = "bias : Optional[Tensor]",
        .setup = "self.bias = torch.ones([1])",
        .forward = REGION(
            "cpu") "  y = torch.linear(torch.ones([2]), torch.ones([1, 2]), self.bias)\nreturn y",
        .records = autocast_class};
    expect_model_result(model, "bfloat16[1]{3.}");
}

Test(autocast, refuses_a_call_through_an_interface) {
    script_model model = {.definitions = "class I(Interface):\n  def get(self) -> int:\n    pass\n"
                                         "class C:\n  def get(self) -> int:\n    return 1",
                          .forward = "c : __torch__.I = __torch__.C.__new__(__torch__.C)\n" REGION(
                              "cpu") "  n = (c).get()\nreturn n",
                          .records = autocast_class};
    expect_model_error(model, "not supported under torch.autocast");
}

Test(autocast, a_region_knows_its_device) {
    script_model model = {
        .forward = REGION(
            "cuda") "  on = (torch.is_autocast_enabled(), torch.is_autocast_cpu_enabled())\nreturn (on, torch.is_autocast_enabled())",
        .records = autocast_class};
    expect_model_result(model, "((True, False), False)");
}
