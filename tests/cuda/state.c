/* State on a GPU shares no memory with the host, and tensors keep their kind between devices. */
#include "tests/cuda/rig.h"

static const script_model keeper = {
    .attributes = "last : Tensor",
    .setup = "self.last = torch.zeros([2])",
    .methods = "def keep(self, x: Tensor, start: int=0) -> Tensor:\n"
               "  self.last = torch.slice(x, 0, start)\n"
               "  return self.last\n"
               "def keep_tail(self, x: Tensor) -> Tensor:\n"
               "  return (self).keep(x, -1)\n"
               "def bump(self) -> Tensor:\n"
               "  return torch.add_(self.last, 1)\n"
               "def clear(self, x: Tensor) -> NoneType:\n"
               "  _0 = torch.zero_(x)\n"
               "  return None\n",
};

Test(state, copies_its_arguments_and_its_results) {
    script_model model = keeper;
    model.options = OPTIONS(last_gpu());
    rig gpu = rig_open_script(NULL, model);
    const char *devices[] = {"cpu", strchr(last_gpu(), '=') + 1};
    for (int round = 0; round < 4; round++) {
        bool tail = round / 2;
        tsvm_value *x = FLOATS(&gpu, devices[round % 2], 1, 2), *kept, *bumped;
        OK(rig_try(&gpu, tail ? "keep_tail" : "keep", ARGS(x), &kept));
        rig_call(&gpu, "clear", ARGS(x));
        rig_call(&gpu, "clear", ARGS(kept));
        OK(rig_try(&gpu, "bump", NULL, &bumped));
        expect_text(rig_call(&gpu, "bump", NULL), tail ? "float32[1]{4.}" : "float32[2]{3., 4.}");
        expect_text(rig_show(&gpu, bumped), tail ? "float32[1]{3.}" : "float32[2]{2., 3.}");
        expect_text(rig_show(&gpu, x), "float32[2]{0., 0.}");
        tsvm_value_free(x);
        tsvm_value_free(kept);
        tsvm_value_free(bumped);
    }
    rig_close(&gpu);
}

static tsvm_status *share_users_value(void *user, tsvm_custom_call *call,
                                      const tsvm_value *const *args, size_t count,
                                      tsvm_value **out) {
    (void)call, (void)args, (void)count;
    return tsvm_value_share(user, out);
}

Test(state, a_module_on_the_cpu_refuses_a_custom_operators_tensor_on_a_gpu) {
    rig gpu = rig_open(NULL, "def forward(self) -> int:\n  return 0", OPTIONS(last_gpu()), NULL);
    tsvm_value *x = FLOATS(&gpu, strchr(last_gpu(), '=') + 1, 1, 2);
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "my::give() -> Tensor", share_users_value, x));
    rig cpu = rig_open(loader, "def forward(self) -> Tensor:\n  return torch.neg(ops.my.give())",
                       NULL, NULL);
    expect_contains(rig_call(&cpu, "forward", NULL), "but the module is on the CPU");
    rig_free(&cpu);
    tsvm_loader_free(loader);
    tsvm_value_free(x);
    rig_close(&gpu);
}

Test(state, a_nested_tensor_keeps_its_padding_on_the_way_to_a_gpu) {
    rig cpu = rig_open(NULL,
                       "def forward(self) -> Tensor:\n"
                       "  kept = torch.tensor([[True, False]])\n"
                       "  return torch._nested_tensor_from_mask(torch.ones([1, 2, 1]), kept)\n",
                       NULL, NULL);
    rig gpu = rig_open(NULL,
                       "def forward(self, x: Tensor) -> Tensor:\n"
                       "  return torch.to_padded_tensor(x, 9., [1, 2, 1])\n",
                       OPTIONS(last_gpu()), NULL);
    tsvm_value *nested, *clone;
    OK(rig_try(&cpu, "forward", NULL, &nested));
    OK(tsvm_value_clone(nested, &clone));
    expect_text(rig_call(&gpu, "forward", ARGS(clone)), "float32[1, 2, 1]{1., 9.}");
    tsvm_value_free(nested);
    tsvm_value_free(clone);
    rig_free(&cpu);
    rig_close(&gpu);
}

Test(state, a_quantised_argument_gets_its_new_scale_back_from_a_gpu) {
    rig gpu = rig_open(NULL, "def forward(self, x: Tensor) -> NoneType:\n  torch.hardsigmoid_(x)\n",
                       OPTIONS(last_gpu()), NULL);
    tsvm_value *levels, *x;
    float values[2];
    OK(tsvm_value_new_tensor(TSVM_UINT8, (int64_t[]){2}, 1, (uint8_t[]){0, 3}, &levels));
    OK(tsvm_value_new_quantised(levels, -1, &(double){0.5}, &(double){0}, 1, &x));
    expect_text(rig_call(&gpu, "forward", ARGS(x)), "None");
    OK(tsvm_value_read(x, TSVM_FLOAT32, values, 2));
    cr_expect(values[0] == 0.5F && values[1] == 0.75F);
    tsvm_value_free(levels);
    tsvm_value_free(x);
    rig_close(&gpu);
}
