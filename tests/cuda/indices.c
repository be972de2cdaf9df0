/* A bad index gives the CPU's own message, touches nothing, and leaves the context usable. */
#include <stdio.h>

#include "tests/cuda/rig.h"

/* Each works on a table t of sizes [4, 3] and on indices i. */
static const char *const uses[] = {
    "torch.embedding(t, i)",
    "torch.embedding_bag(t, i, torch.zeros([1], dtype=4))[0]",
    "torch.index_select(t, 0, i)",
    "torch.index(t, [i])",
    "torch.gather(t, 0, torch.view(i, [1, 3]))",
    "torch.take(torch.select(t, 1, 0), i)",
    "torch.index_put(t, [i], torch.ones([3]))",
    "torch.index_add(t, 0, i, torch.ones([3, 3]))",
    "torch.index_copy(t, 0, i, torch.ones([3, 3]))",
    "torch.index_fill(t, 0, i, 1)",
    "torch.scatter(t, 0, torch.view(i, [1, 3]), 1)",
    "torch.scatter_add(t, 0, torch.view(i, [1, 3]), t)",
    "torch.one_hot(i, 4)",
    /* The first fault wins over a later one, a later read and a later error on the host. */
    "torch.embedding(torch.embedding(t, i), torch.add(i, 100))",
    "torch.item(torch.sum(torch.embedding(t, i)))",
    "torch.view(torch.embedding(t, i), [7])",
};

static void expect_the_same(rig *cpu, rig *gpu, tsvm_value *indices, const char *use, bool bad) {
    char wanted[2048];
    snprintf(wanted, sizeof wanted, "%s", rig_call(cpu, NULL, ARGS(indices)));
    cr_expect(!bad || strstr(wanted, "out of range"), "%s: %s", use, wanted);
    expect_text(rig_call(gpu, NULL, ARGS(indices)), wanted);
    tsvm_value_free(indices);
}

Test(indices, fail_as_on_the_cpu) {
    for (size_t i = 0; i < TSVM_COUNT_OF(uses); i++) {
        char methods[512];
        snprintf(methods, sizeof methods,
                 "def forward(self, i: Tensor) -> Any:\n"
                 "  t = torch.view(torch.arange(12.), [4, 3])\n"
                 "  return %s",
                 uses[i]);
        rig cpu = rig_open(NULL, methods, NULL, NULL);
        rig gpu = rig_open(NULL, methods, OPTIONS(last_gpu(), "cuda.pool=off"), NULL);
        expect_the_same(&cpu, &gpu, INTS(&cpu, "cpu", 0, 9, 4), uses[i], true);
        expect_the_same(&cpu, &gpu, INTS(&cpu, "cpu", 3, 1, 0), uses[i], false);
        expect_the_same(&cpu, &gpu, INTS(&cpu, "cpu", 1, 2, -0x123456789ABC), uses[i], true);
        rig_free(&cpu);
        rig_close(&gpu);
    }
}

Test(indices, name_their_own_line_though_the_model_has_gone_on) {
    rig open = rig_open(NULL, NULL, OPTIONS("device=cuda"), NULL);
    tsvm_value *table = FLOATS(&open, "cpu", 1, 2), *rows = INTS(&open, "cpu", 2);
    expect_contains(rig_call(&open, "look_up", ARGS(table, rows)), "in aten::index(");
    expect_contains(rig_call(&open, "look_up", ARGS(table, rows)), "table[rows]");
    tsvm_value_free(rows);
    tsvm_value_free(table);
    rig_close(&open);
}

Test(indices, are_checked_with_no_wait_of_their_own_until_the_checks_run_out) {
    rig open = rig_open(NULL,
                        "def forward(self, i: Tensor, rounds: int) -> Tensor:\n"
                        "  t = torch.arange(1, 301)\n"
                        "  for _ in range(rounds):\n"
                        "    i = torch.index_select(t, 0, i)\n"
                        "  return i",
                        OPTIONS("device=cuda"), NULL);
    tsvm_value *start = INTS(&open, "cuda", 0), *few, *many, *result;
    OK(tsvm_value_new_int(20, &few));
    OK(tsvm_value_new_int(600, &many));
    cudasim_counters before = rig_count();
    OK(rig_try(&open, NULL, ARGS(start, few), &result));
    expect_counted(before, stream_synchronisations, 1);
    expect_contains(rig_call(&open, NULL, ARGS(start, many)), "index 300 at position [0]");
    tsvm_value_free(result);
    tsvm_value_free(many);
    tsvm_value_free(few);
    tsvm_value_free(start);
    rig_close(&open);
}
