/* Dicts under removal, and the types of lists. */
#include "tests/support/check.h"
#include "vm/value/type.h"

Test(dicts, agree_with_a_plain_list_through_random_changes) {
    enum { KEYS = 40 };
    int64_t order[KEYS];
    size_t count = 0;
    tsvm_value value;
    OK(tsvm_dict_new(&value));
    for (uint64_t round = 0; round < 20000; round++) {
        uint64_t random = tsvm_hash_word(round + 1);
        int64_t key = (int64_t)(random % KEYS);
        size_t at = 0;
        while (at < count && order[at] != key)
            at++;
        tsvm_dict_entry *entry = tsvm_dict_find(value.dict, tsvm_of_int(key));
        cr_assert((entry != NULL) == (at < count) && (!entry || entry->item.i == -key));
        /* It fills and drains by turns. */
        bool removes = (random >> 32) % 8 < (round / 500 % 2 ? 7U : 2U);
        if (removes && entry) {
            tsvm_dict_remove(value.dict, entry);
            memmove(order + at, order + at + 1, (--count - at) * sizeof *order);
        } else if (!removes) {
            OK(tsvm_dict_set(value.dict, tsvm_of_int(key), tsvm_of_int(-key)));
            order[at] = key;
            count += at == count;
        }
        bool same = value.dict->count == count &&
                    (count == 0 || value.dict->entries[value.dict->first].key.i == order[0]);
        for (size_t i = 0; same && round % 97 == 0 && i < count; i++)
            same = tsvm_dict_entries(value.dict)[i].key.i == order[i];
        cr_assert(same, "round %d", (int)round);
    }
    tsvm_release(value);
}

Test(dicts, removal_moves_no_other_entry_and_reinsertion_takes_no_new_bucket) {
    enum { COUNT = 1100 };
    tsvm_value value;
    OK(tsvm_dict_new(&value));
    tsvm_dict *dict = value.dict;
    for (int64_t key = 0; key < COUNT; key++)
        OK(tsvm_dict_set(dict, tsvm_of_int(key), tsvm_none()));
    const tsvm_dict_entry *last = tsvm_dict_find(dict, tsvm_of_int(COUNT - 1));
    for (int round = 0; round < COUNT / 2; round++) {
        tsvm_dict_remove(dict, tsvm_dict_find(dict, tsvm_of_int(7)));
        OK(tsvm_dict_set(dict, tsvm_of_int(7), tsvm_none()));
    }
    cr_assert_eq(tsvm_dict_find(dict, tsvm_of_int(COUNT - 1)), last);
    size_t used = 0;
    for (size_t i = 0; i < 2 * dict->capacity; i++)
        used += dict->buckets[i] != 0;
    cr_assert_eq(used, COUNT);
    tsvm_release(value);
}

Test(lists, do_not_pass_for_another_type_with_the_same_hash) {
    tsvm_arena arena = {0};
    const tsvm_type *ints, *tensors, *ints_again;
    const tsvm_type *items[] = {tsvm_type_of_kind(TSVM_TYPE_INT),
                                tsvm_type_of_kind(TSVM_TYPE_TENSOR)};
    OK(tsvm_type_new(&arena, TSVM_TYPE_LIST, &items[0], 1, &ints));
    OK(tsvm_type_new(&arena, TSVM_TYPE_LIST, &items[0], 1, &ints_again));
    OK(tsvm_type_new(&arena, TSVM_TYPE_LIST, &items[1], 1, &tensors));
    tsvm_type colliding = *tensors;
    colliding.hash = ints->hash;
    tsvm_value list;
    OK(tsvm_list_new(0, &list));
    tsvm_mark_type(list, ints);
    cr_assert(tsvm_value_has_type(list, ints_again));
    cr_assert(!tsvm_value_has_type(list, &colliding));
    tsvm_release(list);
    tsvm_arena_free(&arena);
}
