/* Cycles of references are freed, wherever they end up. Each holds a tensor of 40,000 bytes. */
#include "tests/vm/model.h"

enum { LESS_THAN_ONE = 20000 };

static const script_model tangler = {
    .attributes = "kept : Any\nsaved : Any",
    .setup = "self.kept = None\nself.saved = __torch__.ring()\n_0 = __torch__.ring()",
    .options = (const char *const[]){"settable=kept", NULL},
    .definitions = "class Node:\n"
                   "  t : Tensor\n"
                   "  link : Any\n"
                   "def ring() -> __torch__.Node:\n"
                   "  node = __torch__.Node.__new__(__torch__.Node)\n"
                   "  node.t = torch.rand([10000])\n"
                   "  node.link = (1, [node])\n"
                   "  return node\n",
    .methods = "def tangle(self, rounds: int) -> NoneType:\n"
               "  for i in range(rounds):\n"
               "    _0 = __torch__.ring()\n"
               "    xs = annotate(List[Any], [torch.rand([10000])])\n"
               "    _1 = torch.append(xs, xs)\n"
               "    ys = annotate(List[Any], [torch.rand([10000])])\n"
               "    torch.extend(ys, annotate(List[Any], [ys]))\n"
               "    d = annotate(Dict[int, Any], {0: torch.rand([10000])})\n"
               "    torch._set_item(d, 1, d)\n"
               "    zs = annotate(List[Any], [torch.rand([10000])])\n"
               "    def same():\n"
               "      return zs\n"
               "    later = awaitable(same)\n"
               "    _2 = torch.append(zs, later)\n"
               "  return None\n"
               "def tangle_and_fail(self) -> int:\n"
               "  self.kept = __torch__.ring()\n"
               "  self.kept = None\n"
               "  ops.prim.RaiseException(\"no\")\n"
               "  return 0\n"
               "def replace(self) -> NoneType:\n"
               "  self.kept = __torch__.ring()\n"
               "  return None\n"
               "def follow(self) -> bool:\n"
               "  node = unchecked_cast(__torch__.Node, self.kept)\n"
               "  _0, nodes = unchecked_cast(Tuple[int, List[__torch__.Node]], node.link)\n"
               "  return torch.__is__((nodes)[0], node)\n"
               "def hold_self(self) -> NoneType:\n"
               "  self.kept = (self, torch.rand([10000]))\n"
               "  return None\n"
               "def give(self) -> __torch__.Node:\n"
               "  return __torch__.ring()\n"
               "def give_saved(self) -> Any:\n"
               "  saved = self.saved\n"
               "  self.saved = saved\n"
               "  return saved\n"
               "def retie(self, node: __torch__.Node) -> NoneType:\n"
               "  node.t = torch.rand([10000])\n"
               "  node.link = (node, __torch__.ring())\n"
               "  return None\n",
};

static void open_tangler(void) {
    open_the_model(NULL, tangler, "max_memory=4M");
}

TestSuite(cycles, .init = open_tangler, .fini = close_the_model);

static void run(const char *name, tsvm_value *argument) {
    tsvm_value_free(result_of(name, argument, NULL));
}

Test(cycles, are_freed_during_a_call_and_at_its_end) {
    tsvm_value *rounds;
    OK(tsvm_value_new_int(100, &rounds));
    run("tangle", rounds);
    cr_assert_lt(bytes_in_use(), LESS_THAN_ONE);
    tsvm_value_free(rounds);
}

Test(cycles, are_freed_when_a_call_fails) {
    tsvm_value *result;
    FAILS(try_method("tangle_and_fail", NULL, NULL, &result), TSVM_ERR_RAISED, "no");
    cr_assert_lt(bytes_in_use(), LESS_THAN_ONE);
}

Test(cycles, in_state_last_until_it_is_replaced_reset_or_freed) {
    for (int i = 0; i < 3; i++) {
        run("replace", NULL);
        cr_assert_str_eq(shown_result("follow", NULL, NULL), "True");
        cr_assert_lt(bytes_in_use(), 40000 + LESS_THAN_ONE);
    }
    OK(tsvm_instance_reset(the_instance));
    cr_assert_lt(bytes_in_use(), LESS_THAN_ONE);
    run("hold_self", NULL);
    cr_assert_gt(bytes_in_use(), 40000);
    tsvm_instance_free(the_instance);
    the_instance = NULL;
    cr_assert_lt(bytes_in_use(), LESS_THAN_ONE);
}

Test(cycles, that_the_host_holds_go_with_the_last_handle) {
    tsvm_value *node = result_of("give", NULL, NULL), *tuple, *part;
    OK(tsvm_value_new_tuple(&node, 1, &tuple));
    OK(tsvm_value_share(tsvm_value_find(node, "link"), &part));
    run("retie", node);
    run("retie", node);
    const tsvm_value *itself = tsvm_value_item(tsvm_value_find(node, "link"), 0);
    cr_assert_eq(tsvm_value_find(itself, "t"), tsvm_value_find(node, "t"));
    tsvm_value_free(node);
    cr_assert_eq(tsvm_value_count(tsvm_value_find(tsvm_value_item(tuple, 0), "t")), 10000);
    tsvm_value_free(part);
    tsvm_value_free(tuple);
    run("give_saved", NULL);
    cr_assert_lt(bytes_in_use(), LESS_THAN_ONE);
}

Test(cycles, in_copies_that_the_host_asks_for_are_freed) {
    run("replace", NULL);
    tsvm_heap *heap;
    OK(tsvm_heap_new(false, 0, &heap));
    tsvm_heap *before = tsvm_heap_enter(heap);
    tsvm_instance *fresh, *clone;
    tsvm_value *values[3];
    OK(tsvm_instance_new(the_module, &fresh));
    OK(tsvm_instance_clone(the_instance, &clone));
    OK(tsvm_instance_get(clone, "kept", &values[0]));
    OK(tsvm_module_attribute(the_module, "saved", &values[1]));
    OK(tsvm_value_clone(values[0], &values[2]));
    for (size_t i = 0; i < TSVM_COUNT_OF(values); i++) {
        OK(tsvm_instance_set(fresh, "kept", values[i]));
        tsvm_value_free(values[i]);
    }
    tsvm_instance_free(fresh);
    tsvm_instance_free(clone);
    tsvm_heap_enter(before);
    cr_assert_eq(tsvm_heap_measure(heap).in_use, 0);
    tsvm_heap_close(heap);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static tsvm_status *counted_buffer(void *count, tsvm_custom_call *call,
                                   const tsvm_value *const *args, size_t arg_count,
                                   tsvm_value **out) {
    (void)call, (void)args, (void)arg_count;
    static float buffer;
    return tsvm_value_wrap_tensor(TSVM_FLOAT32, NULL, NULL, 0, &buffer, count_release, count, out);
}

Test(cycles, that_are_made_while_loading_keep_no_buffer_of_the_hosts) {
    int released = 0;
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "my::buffer() -> Tensor", counted_buffer, &released));
    close_the_model();
    open_the_model(loader,
                   (script_model){.attributes = "xs : List[Any]",
                                  .setup = "self.xs = annotate(List[Any], [ops.my.buffer()])\n"
                                           "_0 = torch.append(self.xs, self.xs)",
                                  .forward = "return torch.len(self.xs)"},
                   NULL);
    cr_assert_eq(released, 1);
    cr_assert_str_eq(shown_result("forward", NULL, NULL), "2");
    tsvm_loader_free(loader);
}
