/* What a call writes, and what it leaves unwritten when it fails, is the same as on the CPU. */
#include <stdio.h>

#include "tests/cuda/rig.h"
#include "tests/support/recorded.h"

/* Each comes after a look-up by `i`, or makes one itself. */
static const char *const writes[] = {
    "self.h = torch.add(self.h, row)",
    "_0 = torch.add_(self.h, row)",
    "_0 = torch.copy_(self.h, torch.add(row, 5))",
    "_0 = torch.copy_(self.h, torch.cpu(self.h))\n  _1 = torch.fill_(self.h, self.count)",
    "_0 = torch.unsqueeze_(self.h, 0)",
    "self.count = torch.add(self.count, 1)",
    "_0 = torch.append(self.seen, 1)",
    "_0 = torch._set_item(self.seen, 0, torch.add(self.seen[0], 1))",
    "_0 = torch.add_(x, 1)",
    "self.h = torch.add(self.h, torch.rand([2]))",
    "_0 = torch.index_add_(self.h, 0, torch.remainder(i, 2), x)",
    "_0 = torch.add_(fresh, 1)",
    "_0 = torch.index_fill_(self.h, 0, torch.sub(i, 1), self.count)",
    "_0 = torch.div_(self.whole, torch.sub(i, 1), rounding_mode=\"floor\")",
};

static void expect_the_same_effects(const char *write, const char *option) {
    char methods[1024];
    snprintf(methods, sizeof methods,
             "def forward(self, i: Tensor, x: Tensor) -> Any:\n"
             "  self.count = torch.add(self.count, 1)\n"
             "  fresh = torch.add(self.kept, 1)\n"
             "  self.kept = fresh\n"
             "  _9 = torch.mul_(x, 2)\n"
             "  row = torch.index_select(torch.arange(5.), 0, i)\n"
             "  %s\n"
             "  return row\n"
             "def state(self) -> Any:\n"
             "  return (self.h, self.kept, self.whole, self.count, self.seen)",
             write);
    script_model model = {
        .attributes = "h : Tensor\nkept : Tensor\nwhole : Tensor\ncount : int\nseen : List[int]",
        .setup = "self.h = torch.ones([2])\nself.kept = torch.ones([1])\n"
                 "self.whole = torch.arange(900, 902)\nself.count = 0\nself.seen = [0]",
        .methods = methods};
    rig cpu = rig_open_script(NULL, model);
    model.options = OPTIONS(last_gpu(), option);
    rig gpu = rig_open_script(NULL, model);
    static const int64_t indices[][2] = {{2, 2}, {2, 9}, {2, 4}, {2, 1}, {2, 2}};
    for (size_t round = 0; round < TSVM_COUNT_OF(indices); round++) {
        char shown[2][2048];
        for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
            const rig *open = on_gpu ? &gpu : &cpu;
            tsvm_value *i = rig_tensor(open, "cpu", TSVM_INT64, indices[round], 2);
            tsvm_value *x = FLOATS(open, "cpu", 1, 2);
            size_t at = snprintf(shown[on_gpu], 1024, "%s", rig_call(open, "forward", ARGS(i, x)));
            at += snprintf(shown[on_gpu] + at, 100, "%s", script_show(x));
            snprintf(shown[on_gpu] + at, 900, "%s", rig_call(open, "state", NULL));
            tsvm_value_free(x);
            tsvm_value_free(i);
        }
        cr_expect(!strcmp(shown[0], shown[1]), "%s:\n%s\n%s", write, shown[0], shown[1]);
    }
    rig_free(&cpu);
    rig_close(&gpu);
}

Test(effects, stop_at_a_bad_index) {
    for (size_t i = 0; i < TSVM_COUNT_OF(writes); i++) {
        expect_the_same_effects(writes[i], "cuda.graphs=on");
        expect_the_same_effects(writes[i], "optimise=off");
    }
}

Test(effects, on_temporaries_and_by_index_cost_no_wait) {
    script_model model = {.attributes = "cache : Tensor",
                          .setup = "self.cache = torch.zeros([8])",
                          .methods =
                              "def forward(self, i: Tensor, x: Tensor) -> Tensor:\n"
                              "  y = torch.relu_(torch.index_select(torch.cat([x, x]), 0, i))\n"
                              "  for _ in range(4):\n"
                              "    _0 = torch.index_copy_(self.cache, 0, i, y)\n"
                              "  return torch.sum(self.cache)",
                          .options = OPTIONS("device=cuda")};
    rig open = rig_open_script(NULL, model);
    tsvm_value *i = INTS(&open, "cuda", 1), *x = FLOATS(&open, "cuda", 3), *result;
    expect_text(rig_call(&open, NULL, ARGS(i, x)), "float32[]{3.}");
    cudasim_counters before = rig_count();
    OK(rig_try(&open, NULL, ARGS(i, x), &result));
    expect_counted(before, stream_synchronisations, 1);
    tsvm_value_free(result);
    tsvm_value_free(x);
    tsvm_value_free(i);
    rig_close(&open);
}

Test(effects, of_a_placed_submodule_on_its_arguments_are_kept) {
    for (int optimise = 0; optimise < 2; optimise++) {
        const char *passes = optimise ? "optimise=on" : "optimise=off";
        recorded_replay("gpu_writers", OPTIONS("place.layer=cuda:0", passes));
        recorded_replay("gpu_writers", OPTIONS(last_gpu(), "place.layer=cpu", passes));
        recorded_replay("gpu_writers", OPTIONS(last_gpu(), "place.layer=cuda:0", passes));
    }
    expect_clean_driver();
}

Test(effects, that_no_schema_marks_reach_the_hosts_tensors) {
    rig open = rig_open(NULL,
                        "def forward(self, x: Tensor, mean: Tensor) -> Tensor:\n"
                        "  return torch.batch_norm(torch.view(x, [2, 1]), None, None, mean, "
                        "torch.ones([1]), True, 0.5, 1., False)",
                        OPTIONS("device=cuda"), NULL);
    tsvm_value *x = FLOATS(&open, "cpu", 2, 6), *mean = FLOATS(&open, "cpu", 0);
    expect_contains(rig_call(&open, NULL, ARGS(x, mean)), "float32[2, 1]");
    expect_text(script_show(mean), "float32[1]{2.}");
    tsvm_value_free(mean);
    tsvm_value_free(x);
    rig_close(&open);
}

/* Stands for another thread, which owns the second column. */
static tsvm_status *write_neighbour(void *matrix, tsvm_custom_call *call,
                                    const tsvm_value *const *args, size_t count, tsvm_value **out) {
    (void)call, (void)args, (void)count, (void)out;
    ((float *)matrix)[1] = 50;
    return NULL;
}

Test(effects, on_a_strided_argument_leave_the_gaps_alone) {
    float matrix[] = {1, 2, 3, 4};
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "my::meanwhile() -> ()", write_neighbour, matrix));
    rig open = rig_open(loader,
                        "def forward(self, x: Tensor) -> int:\n"
                        "  _0 = torch.unsqueeze_(torch.add_(x, 10), 0)\n"
                        "  ops.my.meanwhile()\n"
                        "  return 0",
                        OPTIONS("device=cuda"), NULL);
    tsvm_value *column;
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, (int64_t[]){2}, (int64_t[]){2}, 1, matrix, NULL, NULL,
                              &column));
    expect_text(rig_call(&open, NULL, ARGS(column)), "0");
    cr_expect(matrix[0] == 11 && matrix[1] == 50 && matrix[2] == 13 && matrix[3] == 4);
    cr_expect_eq(tsvm_value_rank(column), 2);
    tsvm_value_free(column);
    tsvm_loader_free(loader);
    rig_close(&open);
}

Test(effects, an_argument_that_is_made_larger_goes_back_whole_unless_it_is_wrapped) {
    rig open = rig_open(NULL,
                        "def forward(self, x: Tensor, out: Tensor) -> int:\n"
                        "  _0 = torch.neg(x, out=out)\n"
                        "  return 0",
                        OPTIONS("device=cuda"), NULL);
    tsvm_value *x = FLOATS(&open, "cpu", 1, 2, 3), *out = FLOATS(&open, "cpu", 0), *wrapped;
    expect_text(rig_call(&open, NULL, ARGS(x, out)), "0");
    expect_text(script_show(out), "float32[3]{-1., -2., -3.}");
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, (int64_t[]){1}, NULL, 1, (float[1]){0}, NULL, NULL,
                              &wrapped));
    expect_contains(rig_call(&open, NULL, ARGS(x, wrapped)),
                    "can't grow from 4 to 12 bytes\n  in out=(");
    tsvm_value_free(wrapped);
    tsvm_value_free(out);
    tsvm_value_free(x);
    rig_close(&open);
}

static const char *call_on_a_view(const char *body, int64_t uploaded_bytes) {
    rig cpu = rig_open(NULL,
                       "def forward(self) -> Tensor:\n"
                       "  return torch.slice(torch.arange(1000.), 0, 501, 503)",
                       NULL, NULL);
    char methods[256];
    snprintf(methods, sizeof methods, "def forward(self, x: Tensor) -> Tensor:\n  return %s", body);
    rig gpu = rig_open(NULL, methods, OPTIONS("device=cuda"), NULL);
    tsvm_value *view;
    OK(rig_try(&cpu, NULL, NULL, &view));
    cudasim_counters before = rig_count();
    const char *shown = rig_call(&gpu, NULL, ARGS(view));
    expect_counted(before, uploaded_bytes, uploaded_bytes);
    tsvm_value_free(view);
    rig_free(&cpu);
    rig_close(&gpu);
    return shown;
}

Test(effects, a_view_is_copied_without_its_storage_unless_the_model_can_see_that) {
    expect_text(call_on_a_view("torch.neg(x)", 12), "float32[2]{-501., -502.}");
    expect_text(call_on_a_view("torch.as_strided(x, [2], [1], 7)", 4000), "float32[2]{7., 8.}");
}
