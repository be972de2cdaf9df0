/* Seeded programs that mix convolutions, views, in-place writes, branches, loops and state. */
#include "tests/loader/passes/twins.h"
#include "vm/base/map.h"

/* Every variable has 4 channels and the input's other sizes. In a statement, $ is the variable that
 * it sets, @ is the latest variable, ? is any variable, and # is a number. */
static const char *const statements[] = {
    "$ = torch.conv2d(@, __torch__.weight([4, 4, 3, 3], #), None, [1, 1], [1, 1])",
    "$ = torch.conv2d(@, __torch__.weight([4, 4, 1, 1], #), __torch__.noise([4], #))",
    "$ = torch.conv2d(?, __torch__.weight([4, 1, 3, 3], #), None, [1, 1], [1, 1], [1, 1], 4)",
    "$ = torch.conv2d(torch.cat([?, @], 1), __torch__.weight([4, 8, 1, 1], #))",
    "$ = torch.conv2d(@, self.kernel)",
    "$ = __torch__.norm(@, #)",
    "$ = __torch__.norm(@, #)",
    "$ = torch.relu(@)",
    "$ = torch.relu_(@)",
    "$ = torch.add(@, ?)",
    "$ = torch.add(?, @)",
    "$ = torch.add_(@, torch.tanh(?))",
    "$ = torch.mul(torch.sigmoid(torch.adaptive_avg_pool2d(?, [1, 1])), @)",
    "$ = torch.mul(@, __torch__.noise([4, 1, 1], #))",
    "$ = torch.max_pool2d(@, [3, 3], [1, 1], [1, 1])",
    "$ = torch.cat([torch.slice(?, 1, 0, 1), torch.slice(@, 1, 1)], 1)",
    "$ = torch.slice(torch.cat([@, ?], 1), 1, 2, 6)",
    ("$ = torch.cat([@, torch.conv2d(?, __torch__.weight([2, 4, 1, 1], #))], 1)\n"
     "$ = torch.conv2d($, __torch__.weight([4, 6, 1, 1], #))"),
    ("a = torch.cat([@], 1)\nb = torch.conv2d(a, __torch__.weight([4, 4, 1, 1], #))\n"
     "$ = torch.conv2d(torch.cat([@, b], 1), __torch__.weight([4, 8, 1, 1], #))\n@ = a"),
    "$ = __torch__.shuffle(@)",
    "$ = torch.contiguous(?)",
    "$ = torch.clone(@)",
    "$ = torch.clone(?, memory_format=0)",
    "$ = torch._to_copy(@, dtype=6)",
    "$ = torch.permute_copy(torch.permute(@, [0, 1, 3, 2]), [0, 1, 3, 2])",
    "$ = torch.slice_scatter(@, torch.add(@, ?))",
    "$ = torch.mul(@, torch.sigmoid(@))",
    "$, _0 = torch.max_pool2d_with_indices(@, [3, 3], [1, 1], [1, 1])",
    ("n, c, h, w, = torch.size(@)\n"
     "a = torch.reshape(torch.contiguous(torch.permute(@, [0, 2, 3, 1])), [-1, 4])\n"
     "b = torch.reshape(torch.mm(a, __torch__.noise([4, 4], #)), [n, h, w, 4])\n"
     "$ = torch.permute(torch.clone(b), [0, 3, 1, 2])"),
    "$ = torch.contiguous(@, memory_format=2)",
    "$ = torch.permute(torch.sin(torch.permute(@, [0, 2, 3, 1])), [0, 3, 1, 2])",
    "$ = torch.softmax(@, 1)",
    "$ = torch.add_(torch.slice(torch.cat([@, ?], 1), 1, 2, 6), ?)",
    ("a = torch.gelu(torch.transpose(torch.flatten(@, 2), 1, 2))\n"
     "b = torch.add(a, torch.linear(torch.layer_norm(a, [4]), __torch__.noise([4, 4], #)))\n"
     "$ = torch.reshape(torch.transpose(b, 1, 2), torch.size(@))"),
    "$ = torch.dropout(?, 0.5, False)",
    "$ = @\ntorch.mul_(torch.select(?, 1, 2), -1)",
    "$ = @\ntorch.add_(torch.flatten(?, 1), 0.5)",
    "$ = @\ntorch.neg_(?)",
    "$ = @\ntorch.neg_(self.kernel)",
    "$ = @\ntorch.append(self.kept, ?)",
    "$ = @\nfor i in range(torch.len(self.kept)):\n  torch.cos_(self.kept[i])",
    "if self.odd:\n  $ = torch.relu_(@)\nelse:\n  $ = __torch__.norm(?, #)",
    "if self.odd:\n  $ = ?\nelse:\n  $ = torch.conv2d(@, __torch__.weight([4, 4, 1, 1], #))",
    ("$ = @\nfor i in range(2):\n"
     "  $ = torch.add(torch.conv2d($, __torch__.weight([4, 4, 1, 1], #)), ?)"),
};

static const char definitions[] =
    "def weight(sizes: List[int], seed: int) -> Tensor:\n"
    "  return torch.div(__torch__.noise(sizes, seed), torch.mul(sizes[1], sizes[2]))\n"
    "def norm(x: Tensor, seed: int) -> Tensor:\n"
    "  if torch.ne(torch.dim(x), 4):\n"
    "    ops.prim.RaiseException(\"rank\")\n"
    "  mean = __torch__.noise([4], seed)\n"
    "  return torch.batch_norm(x, mean, None, mean, torch.exp(mean), False, 0.1, 0.5, True)\n"
    "def shuffle(x: Tensor) -> Tensor:\n"
    "  n, c, h, w, = torch.size(x)\n"
    "  groups = torch.transpose(torch.view(x, [n, 2, 2, h, w]), 1, 2)\n"
    "  return torch.view(torch.contiguous(groups), [n, c, h, w])\n";

static unsigned draw(uint64_t *state, size_t limit) {
    return tsvm_hash_word(++*state) % limit;
}

static void add_statement(tsvm_text *body, uint64_t *state, unsigned variable) {
    /* The first few come up more often, so that there is much to fuse. */
    size_t limit = draw(state, 2) ? TSVM_COUNT_OF(statements) : 12;
    for (const char *c = statements[draw(state, limit)]; *c; c++) {
        if (*c == '#')
            tsvm_text_printf(body, "%u", draw(state, 3));
        else if (*c == '$' || *c == '@' || *c == '?')
            tsvm_text_printf(body, "v%u",
                             *c == '?' ? draw(state, variable) : variable - (*c == '@'));
        else
            tsvm_text_add(body, c, 1);
    }
    tsvm_text_add(body, "\n", 1);
}

static twins *open_program(uint64_t seed) {
    uint64_t state = seed << 20;
    unsigned count = 3 + draw(&state, 12);
    tsvm_text body = {0};
    tsvm_text_printf(&body, "self.odd = torch.__not__(self.odd)\nv0 = x\n");
    for (unsigned variable = 1; variable <= count; variable++)
        add_statement(&body, &state, variable);
    /* A softmax hides the strides of all that leads only to it. */
    tsvm_text_printf(&body,
                     seed % 2 ? "return (v%u, v%u, self.kept)"
                              : "return (torch.softmax(v%u, 1), torch.softmax(v%u, 1), self.kept)",
                     count, draw(&state, count));
    twins *both = twins_open(
        (twin_source){"odd : bool\nkernel : Tensor\nkept : List[Tensor]",
                      "self.odd = False\nself.kernel = __torch__.weight([4, 4, 1, 1], 9)\n"
                      "self.kept = annotate(List[Tensor], [])",
                      tsvm_text_string(&body), .definitions = definitions});
    tsvm_text_free(&body);
    return both;
}

Test(random_programs, agree_with_the_optimiser_on_and_off) {
    enum { PROGRAMS = 600 };
    static const twin_input inputs[] = {
        {4, {2, 4, 3, 5}}, {4, {1, 4, 4, 3}}, {4, {2, 4, 3, 2}, true}, {4, {2, 4, 1, 1}}};
    int fused = 0, restored = 0;
    for (uint64_t seed = 0; seed < PROGRAMS; seed++) {
        twins *both = open_program(seed);
        for (size_t i = 0; i < TSVM_COUNT_OF(inputs); i++)
            cr_assert(twins_call(both, inputs[i]), "%s", tsvm_text_string(&both->source));
        fused += twins_count(both, "tsvm::conv") > 0;
        restored += twins_count(both, "tsvm::restore") > 0;
        twins_close(both);
    }
    cr_expect_gt(fused, PROGRAMS / 2);
    cr_expect_gt(restored, PROGRAMS / 2);
}
