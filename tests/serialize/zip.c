/* The zip reader, on sound files and on damaged ones. */
#include "serialize/zip.h"
#include "serialize/crc32.h"

#include "serialize/zip_format.h"
#include "serialize/zip_writer.h"
#include "tests/support/scratch.h"

TestSuite(zip, .init = scratch_enter, .fini = scratch_leave);

/* Each record holds its own full name. */
static tsvm_text zip_of(const char *const *names) {
    tsvm_output output;
    tsvm_zip_writer writer = {&output};
    OK(tsvm_output_begin(&output, "a.zip"));
    for (; *names; names++)
        OK(tsvm_zip_add(&writer, *names, *names, strlen(*names)));
    OK(tsvm_output_finish(&output, tsvm_zip_finish(&writer, NULL)));
    return file_bytes("a.zip");
}
#define ZIP_OF(...) zip_of((const char *[]){__VA_ARGS__, NULL})

/* Gives an error of the test's own where the record holds anything but `expected`. */
static tsvm_status *expect_record(tsvm_text bytes, bool verify, const char *name,
                                  const char *expected) {
    tsvm_file file = {.bytes = (const uint8_t *)bytes.bytes, .size = bytes.length};
    tsvm_zip *zip;
    tsvm_storage *record;
    TSVM_TRY(tsvm_zip_open(&file, verify, &zip));
    tsvm_status *status = tsvm_zip_read(zip, name, &record);
    tsvm_zip_release(zip);
    TSVM_TRY(status);
    bool same = record->bytes == strlen(expected) && !memcmp(record->data, expected, record->bytes);
    tsvm_ref_release(&record->ref);
    return same ? NULL : tsvm_error(TSVM_ERR_INTERNAL, "other bytes");
}

static char *directory_entry(tsvm_text bytes) {
    return memmem(bytes.bytes, bytes.length, "PK\1\2", 4);
}

Test(zip, the_root_is_the_folder_of_data_pkl) {
    tsvm_text bytes = ZIP_OF("__MACOSX/m/data.pkl", "notes.txt", "m/", "m/extra/data.pkl",
                             "m/data.pkl", "m/extra/A", "m/extra/a");
    OK(expect_record(bytes, true, "data.pkl", "m/data.pkl"));
    OK(expect_record(bytes, true, "DATA.pkl", "m/data.pkl"));
    OK(expect_record(bytes, true, "extra/A", "m/extra/A"));
    OK(expect_record(bytes, true, "extra/a", "m/extra/a"));
    FAILS(expect_record(bytes, true, "notes.txt", ""), TSVM_ERR_FORMAT, "lacks the record");
    tsvm_text_free(&bytes);
}

Test(zip, two_records_of_one_name_are_refused) {
    tsvm_text bytes = ZIP_OF("m/a", "m/a");
    FAILS(expect_record(bytes, true, "a", "m/a"), TSVM_ERR_FORMAT, "two records");
    tsvm_text_free(&bytes);
}

Test(zip, no_changed_bit_and_no_cut_gives_other_bytes) {
    tsvm_text bytes = ZIP_OF("m/data/0", "m/data/1");
    for (size_t bit = 0; bit < 8 * bytes.length; bit++) {
        bytes.bytes[bit / 8] ^= (char)(1 << bit % 8);
        tsvm_status *status = expect_record(bytes, true, "data/1", "m/data/1");
        cr_assert_neq(tsvm_status_code(status), TSVM_ERR_INTERNAL, "bit %zu", bit);
        tsvm_status_free(status);
        bytes.bytes[bit / 8] ^= (char)(1 << bit % 8);
    }
    while (bytes.length-- > 0)
        FAILS(expect_record(bytes, true, "data/1", ""), TSVM_ERR_FORMAT, "truncated");
    tsvm_text_free(&bytes);
}

Test(zip, checksums_may_be_skipped_or_be_zero) {
    tsvm_text bytes = ZIP_OF("m/a", "m/b");
    bytes.bytes[64] = 'M';
    FAILS(expect_record(bytes, true, "a", "M/a"), TSVM_ERR_FORMAT, "checksum");
    OK(expect_record(bytes, false, "a", "M/a"));
    memset(directory_entry(bytes) + 16, 0, 4);
    OK(expect_record(bytes, true, "a", "M/a"));
    bytes.bytes[128] = 'M';
    FAILS(expect_record(bytes, true, "b", "M/b"), TSVM_ERR_FORMAT, "checksum");
    tsvm_text_free(&bytes);
}

Test(zip, a_huge_inflated_size_is_refused_before_any_work) {
    tsvm_text bytes = ZIP_OF("m/a");
    directory_entry(bytes)[10] = ZIP_DEFLATED;
    memcpy(directory_entry(bytes) + 24, &(uint32_t){1U << 31}, 4);
    FAILS(expect_record(bytes, true, "a", ""), TSVM_ERR_LIMIT, "inflate");
    tsvm_text_free(&bytes);
}

Test(zip, a_stored_record_is_not_copied_and_outlives_the_zip) {
    tsvm_file *file;
    tsvm_zip *zip;
    tsvm_storage *record;
    OK(tsvm_file_open(FILE_FIXTURE("values.pt"), &file));
    OK(tsvm_zip_open(file, true, &zip));
    OK(tsvm_zip_read(zip, "data/0", &record));
    cr_assert(record->copy_on_write);
    cr_assert_lt((uintptr_t)record->data - (uintptr_t)file->bytes, file->size);
    tsvm_zip_release(zip);
    tsvm_ref_release(file->ref);
    cr_assert_eq(((const float *)record->data)[5], 5);
    tsvm_ref_release(&record->ref);
}

Test(zip, dropping_pages_never_loses_bytes) {
    static char ones[1 << 18];
    memset(ones, 1, sizeof ones);
    put_file("ones", ones, sizeof ones);
    tsvm_file *files[2];
    OK(tsvm_file_open_with("ones", (tsvm_file_options){.maps = true}, &files[0]));
    OK(tsvm_file_copy(ones, sizeof ones, &files[1]));
    for (size_t i = 0; i < TSVM_COUNT_OF(files); i++) {
        tsvm_storage *part;
        OK(tsvm_file_part(files[i], 0, sizeof ones, &part));
        tsvm_drop_pages(part, 0, part->bytes);
        cr_assert_arr_eq(part->data, ones, sizeof ones);
        tsvm_ref_release(&part->ref);
        tsvm_ref_release(files[i]->ref);
    }
}

Test(zip, sums_taken_while_reading_give_the_checksum_of_any_part) {
    enum { SIZE = (5 << 20) + 12345 };
    static uint8_t bytes[SIZE];
    uint64_t random = 1;
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (uint8_t)((random = random * 6364136223846793005U + 1) >> 56);
    put_file("noise", bytes, SIZE);
    tsvm_exec exec;
    tsvm_file *file;
    OK(tsvm_exec_init(&exec, &(tsvm_settings){0}, 3));
    OK(tsvm_file_open_with("noise", (tsvm_file_options){.exec = &exec, .takes_sums = true}, &file));
    tsvm_exec_finish(&exec);
    cr_assert(file->sums && file->size == SIZE && memcmp(file->bytes, bytes, SIZE) == 0);
    static const size_t edges[] = {0, 16, 1 << 15, 70000, 2 << 20, (2 << 20) + 64, 9 << 19, SIZE};
    for (size_t from = 0; from < TSVM_COUNT_OF(edges); from++)
        for (size_t to = from + 1; to < TSVM_COUNT_OF(edges); to++) {
            tsvm_storage *part;
            size_t size = edges[to] - edges[from];
            OK(tsvm_file_part(file, edges[from], size, &part));
            cr_assert_eq(tsvm_storage_crc32(part), tsvm_crc32(0, bytes + edges[from], size));
            tsvm_ref_release(&part->ref);
        }
    tsvm_ref_release(file->ref);
}
