/* Values in the format of torch.save, and pickles that no writer would make. */
#include "serialize/unpickle.h"
#include "tests/support/scratch.h"

TestSuite(pickle, .init = scratch_enter, .fini = scratch_leave);

static void expect_shown(const tsvm_value *values, const char *key, const char *expected) {
    tsvm_text text = {0};
    tsvm_text_add_value(&text, *tsvm_value_find(values, key));
    cr_assert_str_eq(tsvm_text_string(&text), expected);
    tsvm_text_free(&text);
}

/* What make_files.py saved. */
static void expect_values(const char *path) {
    tsvm_value *values;
    OK(tsvm_value_load(path, &values));
    expect_shown(values, "numbers",
                 "[0, 255, 256, 65536, -1, 2147483648, -1099511627776, 9223372036854775807, "
                 "-9223372036854775808, 0.10000000000000001, True, None]");
    expect_shown(values, "size", "(2, 3)");
    expect_shown(values, "parameter", "float32[1]");
    expect_shown(values, "ordered", "{weight: float32[1, 1]}");

    const tsvm_value *text = tsvm_value_find(values, "text")->list->items;
    cr_assert_str_eq(text[0].string->bytes, "modèle");
    cr_assert(text[1].string->length == 2 && memcmp(text[1].string->bytes, "\xFF", 2) == 0);
    cr_assert(text[2].z->real == 1 && text[2].z->imaginary == 2);
    cr_assert_str_eq(tsvm_value_device(&text[3]), "cuda:1");
    cr_assert_eq(text[4].i, TSVM_FLOAT64);

    const tsvm_tensor *column = tsvm_value_find(values, "column")->tensor;
    cr_assert_eq(column->storage, tsvm_value_find(values, "grid")->tensor->storage);
    cr_assert(column->offset == 1 && column->size[0] == 2 && column->stride[0] == 3);
    const float *conjugate = tsvm_value_data(tsvm_value_find(values, "conjugate"));
    cr_assert(conjugate[0] == 1 && conjugate[1] == -2);
    const tsvm_value *twice = tsvm_value_find(values, "twice")->list->items;
    cr_assert_eq(twice[0].list, twice[1].list);

    const tsvm_dict *dtypes = tsvm_value_find(values, "dtypes")->dict;
    cr_assert_eq(dtypes->count, 12);
    for (const tsvm_dict_entry *each = dtypes->entries; each < dtypes->entries + 12; each++) {
        double elements[2];
        cr_assert_str_eq(tsvm_dtype_name(each->item.tensor->dtype), each->key.string->bytes);
        OK(tsvm_value_read(&each->item, TSVM_FLOAT64, elements, 2));
        cr_assert(elements[0] == 0 && elements[1] == 1);
    }
    tsvm_value_free(values);
}

Test(pickle, reads_what_python_wrote) {
    expect_values(FILE_FIXTURE("values.pt"));
    expect_values(FILE_FIXTURE("values_protocol4.pt"));
}

Test(pickle, reads_what_it_wrote) {
    tsvm_value *values;
    OK(tsvm_value_load(FILE_FIXTURE("values.pt"), &values));
    OK(tsvm_value_save(values, "again.pt"));
    tsvm_value_free(values);
    expect_values("again.pt");
}

Test(pickle, a_storage_must_be_of_its_declared_size) {
    tsvm_value *values;
    rezip(FILE_FIXTURE("values.pt"), "short.pt", "data/0", "12345678", 8);
    FAILS(tsvm_value_load("short.pt", &values), TSVM_ERR_FORMAT, "expected 6 float32 elements");
    cr_assert_null(values);
}

Test(pickle, a_view_must_lie_within_its_storage) {
    static const char past_the_end[] =
        "ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nFloatStorage\nU\1"
        "0U\3cpuK\6tQK\5K\2\x85K\1\x85tR.";
    rezip(FILE_FIXTURE("values.pt"), "bad.pt", "data.pkl", past_the_end, sizeof past_the_end - 1);
    tsvm_value *values;
    FAILS(tsvm_value_load("bad.pt", &values), TSVM_ERR_FORMAT, "storage");
}

#define SEVENTEEN_ONES "(K\1q\1h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1t"

Test(pickle, a_tensor_beyond_the_rank_limit_spoils_only_itself) {
    static const char pair[] =
        "ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nFloatStorage\nU\1"
        "0U\3cpuK\6tQK\5" SEVENTEEN_ONES SEVENTEEN_ONES "tRK\7\x86.";
    rezip(FILE_FIXTURE("values.pt"), "pair.pt", "data.pkl", pair, sizeof pair - 1);
    tsvm_value *values;
    OK(tsvm_value_load("pair.pt", &values));
    cr_assert_eq(tsvm_value_kind(tsvm_value_item(values, 0)), TSVM_OPAQUE);
    cr_assert_eq(tsvm_value_item(values, 1)->i, 7);
    FAILS(tsvm_value_save(values, "again.pt"), TSVM_ERR_TYPE, "too many dimensions");
    tsvm_value_free(values);
}

static tsvm_status *unpickle(const char *bytes, size_t size) {
    tsvm_value value;
    TSVM_TRY(tsvm_unpickle_plain(bytes, size, &value));
    tsvm_release(value);
    return NULL;
}
#define UNPICKLE(literal) unpickle(literal, sizeof(literal) - 1)

Test(pickle, malformed_ones_are_errors) {
    FAILS(UNPICKLE("K\1"), TSVM_ERR_FORMAT, "ends too soon");
    FAILS(UNPICKLE("X\xFF\xFF\xFF\xFF."), TSVM_ERR_FORMAT, "ends too soon");
    FAILS(UNPICKLE("K\1(\x85."), TSVM_ERR_FORMAT, "lacks its operands");
    FAILS(UNPICKLE("}(K\1u."), TSVM_ERR_FORMAT, "lacks its item");
    FAILS(UNPICKLE("K\1K\1a."), TSVM_ERR_FORMAT, "cannot hold");
    FAILS(UNPICKLE("h\5."), TSVM_ERR_FORMAT, "memo key is unknown");
    FAILS(UNPICKLE("Nr\xFF\xFF\xFF\x7F."), TSVM_ERR_FORMAT, "memo key is too large");
    FAILS(UNPICKLE("ctorch\ndevice\nK\1\x85R."), TSVM_ERR_FORMAT, "cannot take int");
    FAILS(UNPICKLE("\x8A\x09________\1."), TSVM_ERR_VALUE, "64 bits");
    FAILS(UNPICKLE("cmy_package\nNet\n."), TSVM_ERR_UNSUPPORTED, "my_package.Net");
}

Test(pickle, nothing_may_contain_itself) {
    OK(UNPICKLE("]q\1K\1ah\1\x86."));
    FAILS(UNPICKLE("]q\1h\1a."), TSVM_ERR_UNSUPPORTED, "contain itself");
    FAILS(UNPICKLE("]q\1]h\1aa."), TSVM_ERR_UNSUPPORTED, "contain itself");
}

static tsvm_status *unpickle_repeated(const char *step, int count) {
    tsvm_text text = {0};
    tsvm_text_printf(&text, "N");
    for (int i = 0; i < count; i++)
        tsvm_text_printf(&text, "%s", step);
    tsvm_text_printf(&text, ".");
    tsvm_status *status = unpickle(text.bytes, text.length);
    tsvm_text_free(&text);
    return status;
}

Test(pickle, depth_and_repetition_are_limited) {
    OK(unpickle_repeated("\x85", TSVM_MAX_NESTING));
    FAILS(unpickle_repeated("\x85", TSVM_MAX_NESTING + 1), TSVM_ERR_LIMIT, "nested");
    /* Each step makes the pair (x, x) of the last. */
    OK(unpickle_repeated("q\1h\1\x86", 20));
    FAILS(unpickle_repeated("q\1h\1\x86", 40), TSVM_ERR_LIMIT, "repeats");
}
