/* Values through the public API, and the half types. */
#include "tests/support/check.h"
#include "tests/support/script.h"
#include "vm/value/containers.h"
#include "vm/value/dtype.h"

Test(values, every_kind_is_built_and_read) {
    tsvm_value *items[7], *tuple, *dict;
    OK(tsvm_value_new_none(&items[0]));
    OK(tsvm_value_new_bool(true, &items[1]));
    OK(tsvm_value_new_int(-3, &items[2]));
    OK(tsvm_value_new_float(0.5, &items[3]));
    OK(tsvm_value_new_complex(1, -2, &items[4]));
    OK(tsvm_value_new_string("key", 3, &items[5]));
    OK(tsvm_value_new_device("cuda:1", &items[6]));
    OK(tsvm_value_new_tuple(items, 7, &tuple));
    OK(tsvm_value_new_dict(&items[5], &tuple, 1, &dict));
    for (int i = 0; i < 7; i++)
        tsvm_value_free(items[i]);
    tsvm_value_free(tuple);
    cr_assert_str_eq(script_show(dict), "{key: (None, True, -3, 0.5, 1.-2.j, key, cuda:1)}");

    const tsvm_value *found = tsvm_value_find(dict, "key");
    int64_t number;
    OK(tsvm_value_get_int(tsvm_value_item(found, 2), &number));
    cr_assert_eq(number, -3);
    FAILS(tsvm_value_get_int(tsvm_value_item(found, 3), &number), TSVM_ERR_TYPE,
          "expected int, got float");
    cr_assert(!tsvm_value_item(found, 7) && !tsvm_value_find(dict, "other"));
    FAILS(tsvm_value_new_device("tpu", &tuple), TSVM_ERR_DEVICE, "got 'tpu'");
    cr_assert_null(tuple);
    tsvm_value_free(dict);
}

static void count_release(void *count) {
    ++*(int *)count;
}

Test(values, a_wrapped_tensor_shares_memory_until_its_last_handle_goes) {
    float data[] = {1, 2, 3, 4, 5, 6};
    int released = 0;
    tsvm_value *transposed, *shared, *clone;
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, (int64_t[]){3, 2}, (int64_t[]){1, 3}, 2, data,
                              count_release, &released, &transposed));
    OK(tsvm_value_share(transposed, &shared));
    OK(tsvm_value_clone(transposed, &clone));
    tsvm_value_free(transposed);
    data[3] = 9.75F;
    int32_t read[6];
    OK(tsvm_value_read(shared, TSVM_INT32, read, 6));
    cr_assert_arr_eq(read, ((int32_t[]){1, 9, 2, 5, 3, 6}), sizeof read);
    OK(tsvm_value_read(clone, TSVM_INT32, read, 6));
    cr_assert(read[1] == 4 && tsvm_value_strides(clone)[1] == 3 && released == 0);
    FAILS(tsvm_value_read(shared, TSVM_INT32, read, 5), TSVM_ERR_SHAPE, "float32[3, 2]");
    tsvm_value_free(shared);
    cr_assert_eq(released, 1);
    tsvm_value_free(clone);
}

Test(values, a_bad_layout_is_refused) {
    tsvm_value *value;
    double data[2] = {0};
    int64_t sizes[17] = {1};
    FAILS(tsvm_value_new_tensor(8, sizes, 1, NULL, &value), TSVM_ERR_ARGUMENT, "not a tsvm_dtype");
    FAILS(tsvm_value_new_tensor(TSVM_INT8, sizes, 17, NULL, &value), TSVM_ERR_LIMIT, "at most 16");
    FAILS(tsvm_value_new_tensor(TSVM_INT8, (int64_t[]){-1}, 1, NULL, &value), TSVM_ERR_SHAPE,
          "negative");
    FAILS(tsvm_value_new_tensor(TSVM_INT8, (int64_t[]){INT64_MAX, 0, 3}, 3, NULL, &value),
          TSVM_ERR_SHAPE, "overflow");
    FAILS(
        tsvm_value_wrap_tensor(TSVM_FLOAT32, sizes, NULL, 1, (char *)data + 1, NULL, NULL, &value),
        TSVM_ERR_ARGUMENT, "aligned");
}

Test(values, a_chain_of_a_million_lists_is_freed_without_recursion) {
    int released = 0;
    float element = 0;
    tsvm_value *chain;
    OK(tsvm_value_wrap_tensor(TSVM_FLOAT32, NULL, NULL, 0, &element, count_release, &released,
                              &chain));
    for (int i = 0; i < 1000000; i++) {
        tsvm_value *inner = chain;
        if (tsvm_value_new_list(&inner, 1, &chain))
            cr_assert_fail("no memory for list %d", i);
        tsvm_value_free(inner);
    }
    tsvm_value *clone;
    FAILS(tsvm_value_clone(chain, &clone), TSVM_ERR_LIMIT, "nested");
    tsvm_value_free(chain);
    cr_assert_eq(released, 1);
}

Test(halves, every_value_survives_widening_and_ties_go_to_even) {
    int wrong = 0;
    for (uint16_t bits = 0; bits < 0x7C00; bits++) {
        float low = tsvm_float16_to_float(bits);
        float high = bits == 0x7BFF ? 65536 : tsvm_float16_to_float(bits + 1),
              tie = (low + high) / 2;
        wrong +=
            tsvm_float_to_float16(low) != bits || tsvm_float_to_float16(-low) != (bits | 0x8000);
        wrong += tsvm_float_to_float16(tie) != bits + bits % 2;
        wrong += tsvm_float_to_float16(nextafterf(tie, high)) != bits + 1;
        wrong += tsvm_float_to_bfloat16(tsvm_bfloat16_to_float(bits)) != bits;
    }
    cr_assert_eq(wrong, 0);
    cr_assert(tsvm_float16_to_float(0x3C00) == 1 && tsvm_float16_to_float(1) == 0x1p-24F);
    cr_assert(isnan(tsvm_float16_to_float(tsvm_float_to_float16(NAN))));
}
