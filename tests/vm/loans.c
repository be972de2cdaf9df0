/* Between calls, state shares no memory with the host. */
#include <stdio.h>

#include "tests/support/scratch.h"
#include "tests/vm/model.h"
#include "tsvm_dlpack.h"
#include "vm/api/dlpack.h"
#include "vm/base/map.h"
#include "vm/device/unshare.h"

static const script_model keeper = {
    .attributes = "a : Tensor\nb : Tensor\nkept : Any\nhistory : List[Tensor]",
    .setup = "self.a = torch.zeros([2])\nself.b = torch.zeros([2])\nself.kept = None\n"
             "self.history = annotate(List[Tensor], [])",
    .definitions = "class Box:\n  t : Tensor\n  n : int",
    .methods = "def state(self) -> Any:\n"
               "  return (self.a, self.b)\n"
               "def kept_value(self) -> Any:\n"
               "  return self.kept\n"
               "def keep(self, x: Tensor) -> Tensor:\n"
               "  self.a = x\n"
               "  return x\n"
               "def keep_and_fail(self, x: Tensor) -> int:\n"
               "  self.a = x\n"
               "  ops.prim.RaiseException(\"no\")\n"
               "  return 0\n"
               "def keep_everywhere(self, x: Tensor, xs: List[Tensor]) -> NoneType:\n"
               "  box = __torch__.Box.__new__(__torch__.Box)\n"
               "  box.t = torch.flatten(x)\n"
               "  self.kept = ({\"x\": x}, torch.unbind(x), xs, box.t)\n"
               "  self.a = x\n"
               "  self.b = (xs)[0]\n"
               "  return None\n"
               "def keep_overlapping(self, x: Tensor) -> NoneType:\n"
               "  self.a = torch.slice(x, 0, 0, 2)\n"
               "  self.b = torch.slice(x, 0, 1, 3)\n"
               "  return None\n"
               "def keep_corners(self, x: Tensor) -> NoneType:\n"
               "  self.a = torch.slice(torch.select(x, 0, 0), 0, 0, 2)\n"
               "  self.b = torch.slice(torch.select(x, 0, -1), 0, -2)\n"
               "  return None\n"
               "def keep_columns(self, x: Tensor) -> NoneType:\n"
               "  self.a = torch.slice(x, 1, -2)\n"
               "  return None\n"
               "def describe(self) -> Any:\n"
               "  return (float(torch.sum(self.a)), torch.is_contiguous(self.a))\n"
               "def remember(self, x: Tensor) -> int:\n"
               "  _0 = torch.append(self.history, x)\n"
               "  return torch.len(self.history)\n"
               "def bump(self) -> Any:\n"
               "  return (torch.add_(self.a, 1), self.a, torch.select(self.a, 0, 1))\n"
               "def widen(self, x: Tensor, y: Tensor) -> bool:\n"
               "  _0 = torch.unsqueeze_(x, 0)\n"
               "  return torch.__is__(x, y)\n"
               "def grow(self, x: Tensor) -> Tensor:\n"
               "  _0 = torch.add(x, x, out=self.a)\n"
               "  return self.a\n"
               "def new_box(self) -> __torch__.Box:\n"
               "  box = __torch__.Box.__new__(__torch__.Box)\n"
               "  box.t = torch.ones([2])\n"
               "  box.n = 0\n"
               "  return box\n"
               "def swap(self, box: __torch__.Box, x: Tensor) -> NoneType:\n"
               "  self.a = box.t\n"
               "  box.t = x\n"
               "  box.n = torch.add(box.n, 1)\n"
               "  self.kept = box\n"
               "  return None\n"
               "def keep_custom(self) -> Tensor:\n"
               "  made = ops.my.buffer(self.a)\n"
               "  self.b = torch.slice(made, 0, 0, 2)\n"
               "  return made\n",
};

/* Each of these operators can see beyond a tensor's elements. */
static const script_model storage_user = {
    .attributes = "a : Tensor",
    .setup = "self.a = torch.zeros([2])",
    .methods = "def adopt_first(self, x: Tensor) -> NoneType:\n"
               "  _0 = torch.set_(self.a, torch.slice(x, 0, 0, 1))\n"
               "  return None\n"
               "def look_beyond(self) -> Tensor:\n"
               "  return torch.as_strided(self.a, [2], [1])\n"
               "def grow_argument(self, x: Tensor) -> NoneType:\n"
               "  _0 = torch.fill_(torch.resize_(x, [3]), 7)\n"
               "  return None",
};

static float hosts_buffer[2];
static tsvm_value *hosts_tensor;

static tsvm_value *floats(size_t count, const float *data) {
    tsvm_value *tensor;
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, &(int64_t){(int64_t)count}, 1, data, &tensor));
    return tensor;
}

/* Gives hosts_tensor where there is one, or else wraps hosts_buffer. */
static tsvm_status *give_buffer(void *user, tsvm_custom_call *call, const tsvm_value *const *args,
                                size_t count, tsvm_value **out) {
    (void)user, (void)call, (void)args, (void)count;
    return hosts_tensor ? tsvm_value_share(hosts_tensor, out)
                        : tsvm_value_wrap_tensor(TSVM_FLOAT32, &(int64_t){2}, NULL, 1, hosts_buffer,
                                                 NULL, NULL, out);
}

static void open_with(const char *option) {
    tsvm_loader *loader;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "my::buffer(Tensor x) -> Tensor", give_buffer, NULL));
    open_the_model(loader, keeper, option);
    tsvm_loader_free(loader);
}

static void open_keeper(void) {
    open_with(NULL);
}

static void run(const char *name, tsvm_value *first, tsvm_value *second) {
    tsvm_value_free(result_of(name, first, second));
}

static void refill(const tsvm_value *tensor) {
    memset(tsvm_value_data(tensor), 0, tsvm_value_count(tensor) * sizeof(float));
}

#define expect_state(shown) cr_assert_str_eq(shown_result("state", NULL, NULL), shown)

TestSuite(loans, .init = open_keeper, .fini = close_the_model);

static void count_release(void *count) {
    ++*(int *)count;
}

Test(loans, state_copies_an_argument_however_it_was_made) {
    int released = 0;
    float buffer[2] = {1, 2}, lent[2] = {1, 2};
    tsvm_value *made[4] = {floats(2, buffer)}, *original = floats(2, buffer);
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, &(int64_t){2}, NULL, 1, buffer, count_release,
                              &released, &made[1]));
    tsvm_dl_tensor foreign = {.major_version = 1,
                              .data = lent,
                              .device_kind = TSVM_DL_CPU,
                              .rank = 1,
                              .type_code = TSVM_DL_FLOAT,
                              .bits = 32,
                              .lanes = 1,
                              .sizes = &(int64_t){2}};
    OK(tsvm_value_from_dlpack(NULL, (struct DLManagedTensorVersioned *)&foreign, &made[2]));
    OK(tsvm_value_clone(original, &made[3]));
    for (size_t i = 0; i < TSVM_COUNT_OF(made); i++) {
        tsvm_value *result = result_of("keep", made[i], NULL);
        cr_assert_eq(tsvm_value_data(result), tsvm_value_data(made[i]));
        refill(made[i]);
        expect_state("(float32[2]{1., 2.}, float32[2]{0., 0.})");
        tsvm_value_free(result);
        tsvm_value_free(made[i]);
    }
    cr_assert_eq(released, 1);
    tsvm_value_free(original);
}

Test(loans, state_copies_a_value_from_a_file) {
    tsvm_value *x = floats(2, (float[]){1, 2}), *loaded;
    scratch_enter();
    OK(tsvm_value_save(x, "x.pt"));
    OK(tsvm_value_load("x.pt", &loaded));
    scratch_leave();
    run("keep", loaded, NULL);
    refill(loaded);
    expect_state("(float32[2]{1., 2.}, float32[2]{0., 0.})");
    tsvm_value_free(x);
    tsvm_value_free(loaded);
}

Test(loans, state_copies_when_the_call_fails) {
    tsvm_value *x = floats(2, (float[]){1, 2}), *result;
    FAILS(try_method("keep_and_fail", x, NULL, &result), TSVM_ERR_RAISED, "no");
    refill(x);
    expect_state("(float32[2]{1., 2.}, float32[2]{0., 0.})");
    tsvm_value_free(x);
}

Test(loans, state_copies_views_in_any_container) {
    tsvm_value *x = floats(2, (float[]){1, 2}), *y = floats(1, (float[]){3}), *list;
    OK(tsvm_value_new_list(&y, 1, &list));
    run("keep_everywhere", x, list);
    refill(x);
    refill(y);
    expect_state("(float32[2]{1., 2.}, float32[1]{3.})");
    run("bump", NULL, NULL);
    cr_assert_str_eq(shown_result("kept_value", NULL, NULL),
                     "({x: float32[2]{2., 3.}}, [float32[]{2.}, float32[]{3.}], [float32[1]{3.}], "
                     "float32[2]{2., 3.})");
    cr_assert_str_eq(script_show(x), "float32[2]{0., 0.}");
    tsvm_value_free(x);
    tsvm_value_free(y);
    tsvm_value_free(list);
}

Test(loans, views_that_overlapped_still_do) {
    tsvm_value *x = floats(4, (float[]){1, 2, 3, 4});
    run("keep_overlapping", x, NULL);
    refill(x);
    run("bump", NULL, NULL);
    expect_state("(float32[2]{2., 3.}, float32[2]{3., 3.})");
    tsvm_value_free(x);
}

Test(loans, state_copies_no_more_than_it_views) {
    enum { ROWS = 100, COLUMNS = 1000 };
    tsvm_value *x;
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){ROWS, COLUMNS}, 2, NULL, &x));
    float *data = tsvm_value_data(x);
    data[1] = 1;
    data[COLUMNS - 1] = 2;
    data[ROWS * COLUMNS - 1] = 3;
    run("keep_corners", x, NULL);
    cr_assert_lt(bytes_in_use(), 4000);
    expect_state("(float32[2]{0., 1.}, float32[2]{0., 3.})");
    run("keep_columns", x, NULL);
    refill(x);
    cr_assert_lt(bytes_in_use(), 6000);
    cr_assert_str_eq(shown_result("describe", NULL, NULL), "(5., False)");
    tsvm_value_free(x);
}

Test(loans, state_copies_a_custom_operators_buffer) {
    for (int shared = 0; shared < 2; shared++) {
        memcpy(hosts_buffer, (float[]){1, 2}, sizeof hosts_buffer);
        hosts_tensor = shared ? floats(2, hosts_buffer) : NULL;
        tsvm_value *result = result_of("keep_custom", NULL, NULL);
        cr_assert_eq(tsvm_value_data(result),
                     shared ? tsvm_value_data(hosts_tensor) : hosts_buffer);
        refill(result);
        expect_state("(float32[2]{0., 0.}, float32[2]{1., 2.})");
        tsvm_value_free(result);
        tsvm_value_free(hosts_tensor);
    }
}

Test(loans, a_result_is_independent_of_the_state) {
    tsvm_value *first = result_of("bump", NULL, NULL);
    run("bump", NULL, NULL);
    cr_assert_str_eq(script_show(first), "(float32[2]{1., 1.}, float32[2]{1., 1.}, float32[]{1.})");
    refill(tsvm_value_item(first, 0));
    cr_assert_str_eq(script_show(first), "(float32[2]{0., 0.}, float32[2]{0., 0.}, float32[]{0.})");
    expect_state("(float32[2]{2., 2.}, float32[2]{0., 0.})");
    tsvm_value_free(first);
}

Test(loans, an_argument_keeps_its_identity_and_takes_new_sizes) {
    tsvm_value *x = floats(2, (float[]){1, 2});
    cr_assert_str_eq(shown_result("widen", x, x), "True");
    cr_assert_str_eq(script_show(x), "float32[1, 2]{1., 2.}");
    tsvm_value_free(x);
}

Test(loans, state_that_was_returned_can_grow) {
    tsvm_value *small = floats(2, (float[]){1, 2}), *large = floats(3, (float[]){1, 2, 3});
    tsvm_value *held = result_of("grow", small, NULL);
    cr_assert_str_eq(shown_result("grow", large, NULL), "float32[3]{2., 4., 6.}");
    cr_assert_str_eq(script_show(held), "float32[2]{2., 4.}");
    tsvm_value_free(small);
    tsvm_value_free(large);
    tsvm_value_free(held);
}

Test(loans, state_copies_a_whole_storage_where_the_model_can_see_it) {
    close_the_model();
    open_the_model(NULL, storage_user, NULL);
    tsvm_value *x = floats(2, (float[]){1, 2});
    run("adopt_first", x, NULL);
    refill(x);
    cr_assert_str_eq(shown_result("look_beyond", NULL, NULL), "float32[2]{1., 2.}");
    tsvm_value_free(x);
}

Test(loans, state_that_only_an_operator_fills_copies_too) {
    close_the_model();
    open_the_model(NULL,
                   (script_model){.attributes = "held : Tuple[List[Tensor], int]",
                                  .setup = "self.held = (annotate(List[Tensor], []), 0)",
                                  .methods = "def add(self, x: Tensor) -> List[Tensor]:\n"
                                             "  return torch.append((self.held)[0], x)"},
                   NULL);
    tsvm_value *x = floats(1, (float[]){1});
    run("add", x, NULL);
    refill(x);
    cr_assert_str_eq(shown_result("add", x, NULL), "[float32[1]{1.}, float32[1]{0.}]");
    tsvm_value_free(x);
}

Test(loans, an_argument_can_grow_unless_its_address_is_relied_on) {
    close_the_model();
    open_the_model(NULL, storage_user, NULL);
    tsvm_value *x = floats(1, NULL), *wrapped, *result;
    struct DLManagedTensorVersioned *lent;
    OK(tsvm_value_to_dlpack(x, &lent));
    FAILS(try_method("grow_argument", x, NULL, &result), TSVM_ERR_VALUE, "DLPack");
    ((tsvm_dl_tensor *)lent)->deleter(lent);
    run("grow_argument", x, NULL);
    cr_assert_str_eq(script_show(x), "float32[3]{7., 7., 7.}");
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, &(int64_t){2}, NULL, 1, hosts_buffer, NULL, NULL,
                              &wrapped));
    FAILS(try_method("grow_argument", wrapped, NULL, &result), TSVM_ERR_VALUE, "wrapped");
    tsvm_value_free(x);
    tsvm_value_free(wrapped);
}

Test(loans, an_object_takes_its_changes_but_shares_nothing_with_the_state) {
    tsvm_value *box = result_of("new_box", NULL, NULL), *x = floats(2, (float[]){3, 4}), *before;
    OK(tsvm_value_share(tsvm_value_find(box, "t"), &before));
    run("swap", box, x);
    cr_assert_str_eq(script_show(tsvm_value_find(box, "n")), "1");
    cr_assert_str_eq(script_show(tsvm_value_find(box, "t")), "float32[2]{3., 4.}");
    refill(before);
    refill(tsvm_value_find(box, "t"));
    expect_state("(float32[2]{1., 1.}, float32[2]{0., 0.})");
    tsvm_value *kept = result_of("kept_value", NULL, NULL);
    cr_assert_str_eq(script_show(tsvm_value_find(kept, "t")), "float32[2]{3., 4.}");
    tsvm_value_free(kept);
    tsvm_value_free(box);
    tsvm_value_free(x);
    tsvm_value_free(before);
}

Test(loans, state_that_has_no_memory_for_its_copy_is_reset) {
    close_the_model();
    open_with("max_memory=100K");
    tsvm_value *x = floats(10000, NULL), *result;
    cr_assert_str_eq(shown_result("remember", x, NULL), "1");
    cr_assert_str_eq(shown_result("remember", x, NULL), "2");
    FAILS(try_method("remember", x, NULL, &result), TSVM_ERR_MEMORY, "has been reset");
    cr_assert_str_eq(shown_result("remember", x, NULL), "1");
    tsvm_value_free(x);
}

Test(loans, state_shares_nothing_wherever_memory_runs_out) {
    int failures = 0, limit = 0;
    for (tsvm_code code = TSVM_ERR_MEMORY; code != TSVM_OK; failures += code != TSVM_OK) {
        tsvm_value *box = result_of("new_box", NULL, NULL), *x = floats(2, (float[]){3, 4}),
                   *result;
        const tsvm_method *swap;
        tsvm_context *poor;
        char option[32];
        snprintf(option, sizeof option, "max_memory=%d", limit += 16);
        OK(tsvm_context_new(the_module, (const char *[]){option, NULL}, &poor));
        OK(tsvm_module_method(the_module, "swap", &swap));
        tsvm_status *status =
            tsvm_call(poor, the_instance, swap, (tsvm_value *[]){box, x}, 2, &result);
        code = tsvm_status_code(status);
        cr_assert(code == TSVM_OK || code == TSVM_ERR_MEMORY);
        char before[200];
        snprintf(before, sizeof before, "%s", shown_result("state", NULL, NULL));
        *(float *)tsvm_value_data(tsvm_value_find(box, "t")) = 9;
        *(float *)tsvm_value_data(x) = 9;
        expect_state(before);
        tsvm_status_free(status);
        tsvm_value_free(result);
        tsvm_value_free(box);
        tsvm_value_free(x);
        tsvm_context_free(poor);
    }
    cr_assert_gt(failures, 10);
}

enum { SOURCE_ELEMENTS = 1 << 16 };

static int64_t below(uint64_t *seed, int64_t limit) {
    *seed = tsvm_hash_word(*seed + 1);
    return (int64_t)(*seed % (uint64_t)limit);
}

/* Strides in any order, with and without gaps, some of them 0 or overlapping. */
static tsvm_tensor *random_view(uint64_t *seed, tsvm_storage *storage) {
    int64_t size[4], stride[4], step = 1, rank = below(seed, 5), first = below(seed, 4);
    for (int64_t i = 0; i < rank; i++) {
        int64_t d = (first + i) % rank, odd = below(seed, 12);
        size[d] = odd == 0 ? 0 : 1 + below(seed, 4);
        stride[d] = odd < 3 ? odd - !!odd : step + (below(seed, 2) ? below(seed, 40) : 0);
        step = tsvm_max(step, size[d] * stride[d]);
    }
    tsvm_tensor *view;
    OK(tsvm_tensor_over(storage, TSVM_INT32, rank, size, stride,
                        below(seed, 2) ? below(seed, 50) : below(seed, SOURCE_ELEMENTS / 2),
                        &view));
    return view;
}

static int32_t *element_at(const tsvm_tensor *tensor, int64_t position) {
    int32_t *element = tsvm_data(tensor);
    for (int d = 0; d < tensor->rank; position /= tensor->size[d++])
        element += position % tensor->size[d] * tensor->stride[d];
    return element;
}

Test(unshare, random_views_keep_their_elements_and_their_aliasing) {
    tsvm_storage *storage;
    OK(tsvm_storage_new(SOURCE_ELEMENTS * sizeof(int32_t), &storage));
    for (int32_t i = 0; i < SOURCE_ELEMENTS; i++)
        ((int32_t *)storage->data)[i] = i;
    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        tsvm_tensor *before[3], *after[3], *reordered[3];
        size_t count = 1 + round % 3;
        for (size_t k = 0; k < count; k++) {
            before[k] = random_view(&seed, storage);
            OK(tsvm_tensor_alias(before[k], &after[k]));
            reordered[k] = after[k];
        }
        OK(tsvm_unshare(NULL, reordered, count, round % 2 ? TSVM_SHRINK_GAPS : TSVM_KEEP_STRIDES));
        /* Where each element of the source has gone. */
        static int32_t *moved[SOURCE_ELEMENTS];
        static uint64_t moved_in[SOURCE_ELEMENTS];
        bool right = true;
        for (size_t k = 0; k < count; k++) {
            right &= after[k]->storage != storage &&
                     tsvm_is_contiguous(after[k]) == tsvm_is_contiguous(before[k]);
            for (int64_t i = 0; i < tsvm_numel(before[k]); i++) {
                int32_t source = *element_at(before[k], i), *target = element_at(after[k], i);
                right &=
                    *target == source && (moved_in[source] <= round || moved[source] == target);
                moved[source] = target;
                moved_in[source] = round + 1;
            }
        }
        cr_assert(right, "round %d", (int)round);
        for (size_t k = 0; k < count; k++) {
            tsvm_ref_release(&before[k]->ref);
            tsvm_ref_release(&after[k]->ref);
        }
    }
    tsvm_ref_release(&storage->ref);
}
