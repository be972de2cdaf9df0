/* tsvm's own archive, through the public API. */
#include "serialize/archive/format.h"
#include "serialize/crc32.h"
#include "serialize/deflate.h"
#include "tests/support/scratch.h"
#include "vm/value/tensor.h"

TestSuite(save, .init = scratch_enter, .fini = scratch_leave);

#define OPTIONS(...) ((const char *[]){__VA_ARGS__, NULL})

static void convert(const char *source, const char *target, const char *const *options) {
    tsvm_module *module;
    OK(tsvm_module_open(source, NULL, &module));
    OK(tsvm_module_save(module, target, options));
    tsvm_module_free(module);
}

typedef struct {
    tsvm_module *module;
    tsvm_context *context;
} model;

/* Takes the module. */
static model with_context(tsvm_module *module) {
    model opened = {module};
    OK(tsvm_context_new(module, NULL, &opened.context));
    tsvm_module_free(module);
    return opened;
}

static model open_model(const char *path) {
    tsvm_module *module;
    OK(tsvm_module_open(path, NULL, &module));
    return with_context(module);
}

static tsvm_status *call(model opened, const char *name, tsvm_value argument, tsvm_value **out) {
    const tsvm_method *method;
    OK(tsvm_module_method(opened.module, name, &method));
    return tsvm_call(opened.context, NULL, method, (tsvm_value *[]){&argument}, 1, out);
}

static void expect_call(model opened, const char *name, int64_t number, const char *expected) {
    tsvm_value *result;
    tsvm_text text = {0};
    OK(call(opened, name, tsvm_of_int(number), &result));
    tsvm_text_add_value(&text, *result);
    cr_assert_str_eq(tsvm_text_string(&text), expected);
    tsvm_text_free(&text);
    tsvm_value_free(result);
}

/* Calls forward on [1, 0, -1], with `rank` dimensions. */
static tsvm_status *forward(model opened, size_t rank, float *elements, size_t count) {
    tsvm_value *x, *y;
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){3, 1}, rank, (float[]){1, 0, -1}, &x));
    tsvm_status *status = call(opened, "forward", *x, &y);
    if (!status)
        OK(tsvm_value_read(y, TSVM_FLOAT32, elements, count));
    tsvm_value_free(x);
    tsvm_value_free(y);
    return status;
}

static void expect_features(const char *path) {
    model opened = open_model(path);
    float y[2];
    OK(forward(opened, 1, y, 2));
    cr_assert(y[0] == -2 && y[1] == -4);
    /* `tail` views `total`, and both last from call to call. */
    expect_call(opened, "count", 1, "(2., 1)");
    expect_call(opened, "count", 2, "(6., 2)");
    expect_call(opened, "describe", 5,
                "{größe: 11 45 [0, 0, 1, 3], either: text, state: 2 False LOUD 2.5, "
                "rest: 1. cpu 511}");
    const char *labels;
    size_t size;
    OK(tsvm_module_extra_file(opened.module, "labels.txt", &labels, &size));
    cr_assert_str_eq(labels, "cat\ndog\n");
    const tsvm_method *method;
    OK(tsvm_module_method(opened.module, NULL, &method));
    cr_assert_str_eq(tsvm_method_signature(method),
                     "forward(x: Tensor, offset: float = 1.) -> Tensor");
    tsvm_context_free(opened.context);
}

Test(save, a_version_1_file_opens_for_ever) {
    expect_features(FILE_FIXTURE("version1.tsvm"));
}

Test(save, keeps_methods_state_and_extra_files) {
    expect_features(FILE_FIXTURE("features.pt"));
    convert(FILE_FIXTURE("features.pt"), "plain.tsvm", NULL);
    expect_features("plain.tsvm");
    convert("plain.tsvm", "small.tsvm", OPTIONS("compress=true", "strip=true"));
    expect_features("small.tsvm");
    const float table[] = {510, 511};
    tsvm_text plain = file_bytes("plain.tsvm"), small = file_bytes("small.tsvm");
    cr_assert(memmem(plain.bytes, plain.length, table, sizeof table));
    cr_assert_lt(small.length + 1024, plain.length);
    tsvm_text_free(&plain);
    tsvm_text_free(&small);
}

Test(save, the_same_model_gives_the_same_bytes) {
    convert(FILE_FIXTURE("features.pt"), "a.tsvm", NULL);
    convert(FILE_FIXTURE("features.pt"), "b.tsvm", NULL);
    cr_assert(same_files("a.tsvm", "b.tsvm"));
    /* Even over the file that the module has mapped. */
    convert("b.tsvm", "b.tsvm", NULL);
    expect_features("b.tsvm");
}

Test(save, keeps_lines_and_can_strip_text_and_folders) {
    for (int strip = 0; strip < 2; strip++) {
        convert(FILE_FIXTURE("features.pt"), "a.tsvm", strip ? OPTIONS("strip=true") : NULL);
        model original = open_model(FILE_FIXTURE("features.pt")), saved = open_model("a.tsvm");
        tsvm_status *before = forward(original, 2, NULL, 0), *after = forward(saved, 2, NULL, 0);
        const char *message = tsvm_status_message(after);
        if (!strip)
            cr_assert_str_eq(message, tsvm_status_message(before));
        cr_assert(strstr(message, "expected a vector") && strstr(message, "model.py"), "%s",
                  message);
        cr_assert_eq(!strstr(message, "/home/author"), strip);
        cr_assert_eq(!strstr(message, "raise ValueError"), strip);
        tsvm_status_free(before);
        tsvm_status_free(after);
        tsvm_context_free(original.context);
        tsvm_context_free(saved.context);
    }
}

static tsvm_status *open_bytes(tsvm_text bytes) {
    tsvm_module *module;
    TSVM_TRY(tsvm_module_open_memory(bytes.bytes, bytes.length, NULL, &module));
    tsvm_module_free(module);
    return NULL;
}

Test(save, every_byte_is_under_a_checksum) {
    tsvm_text bytes = file_bytes(FILE_FIXTURE("version1.tsvm"));
    for (size_t at = 0; at < bytes.length; at++) {
        bytes.bytes[at] ^= (char)(1 << at % 8);
        FAILS(open_bytes(bytes), TSVM_ERR_FORMAT, at < 8 ? "expected" : "damaged");
        bytes.bytes[at] ^= (char)(1 << at % 8);
    }
    bytes.length--;
    FAILS(open_bytes(bytes), TSVM_ERR_FORMAT, "truncated");
    tsvm_text_free(&bytes);
}

static void seal(tsvm_text bytes, tsvm_archive_header header) {
    header.crc = tsvm_crc32(0, &header, offsetof(tsvm_archive_header, crc));
    memcpy(bytes.bytes, &header, sizeof header);
}

Test(save, a_later_version_is_refused) {
    tsvm_text bytes = file_bytes(FILE_FIXTURE("version1.tsvm"));
    tsvm_archive_header header = *(tsvm_archive_header *)bytes.bytes;
    header.version = TSVM_ARCHIVE_VERSION + 1;
    seal(bytes, header);
    FAILS(open_bytes(bytes), TSVM_ERR_UNSUPPORTED, "use a later tsvm");
    tsvm_text_free(&bytes);
}

/* Opens a model's archive with a name changed, its checksums right, and its storages left out. */
static tsvm_status *open_changed(const char *path, const char *name, const char *replacement) {
    convert(path, "a.tsvm", NULL);
    tsvm_text bytes = file_bytes("a.tsvm");
    tsvm_archive_header header = *(tsvm_archive_header *)bytes.bytes;
    char stream[16384];
    cr_assert_leq(header.program_size, sizeof stream);
    OK(tsvm_inflate(bytes.bytes + sizeof header, header.program_stored_size, stream,
                    header.program_size));
    char *found = memmem(stream, header.program_size, name, strlen(name));
    cr_assert(found, "%s", name);
    memcpy(found, replacement, strlen(name));
    bytes.length = sizeof header;
    OK(tsvm_deflate(stream, header.program_size, &bytes));
    header.file_size = bytes.length;
    header.program_stored_size = bytes.length - sizeof header;
    header.program_crc = tsvm_crc32(0, bytes.bytes + sizeof header, header.program_stored_size);
    seal(bytes, header);
    tsvm_status *status = open_bytes(bytes);
    tsvm_text_free(&bytes);
    return status;
}

Test(save, a_program_is_checked_whatever_its_checksums_say) {
    const char *echo = FILE_FIXTURE("echo.pt"), *features = FILE_FIXTURE("features.pt");
    OK(open_changed(echo, "twice", "other"));
    FAILS(open_changed(echo, "mul_.Scalar", "mul_.Tensor"), TSVM_ERR_FORMAT, "not valid");
    FAILS(open_changed(echo, "operator", "teleport"), TSVM_ERR_UNSUPPORTED, "'teleport'");
    FAILS(open_changed(features, "__torch__.Mood", "__torch__.Pair"), TSVM_ERR_FORMAT,
          "two classes");
}

static tsvm_status *same_tensor(void *user, tsvm_custom_call *custom, const tsvm_value *const *args,
                                size_t count, tsvm_value **out) {
    (void)user, (void)custom, (void)count;
    return tsvm_value_clone(args[0], out);
}

static tsvm_module *open_with_operator(const char *path) {
    tsvm_loader *loader;
    tsvm_module *module;
    OK(tsvm_loader_new(&loader));
    OK(tsvm_loader_add_operator(loader, "my::same(Tensor x) -> Tensor", same_tensor, NULL));
    OK(tsvm_loader_open(loader, path, NULL, &module));
    tsvm_loader_free(loader);
    return module;
}

Test(save, a_custom_operator_is_saved_by_name) {
    static const char source[] = "class Echo(Module):\n"
                                 "  training : bool\n"
                                 "  _is_full_backward_hook : NoneType\n"
                                 "  def forward(self: __torch__.Echo, x: Tensor) -> Tensor:\n"
                                 "    return torch.neg(ops.my.same(x))\n";
    rezip(FILE_FIXTURE("echo.pt"), "a.pt", "code/__torch__.py", source, sizeof source - 1);
    tsvm_module *module = open_with_operator("a.pt");
    OK(tsvm_module_save(module, "a.tsvm", NULL));
    tsvm_module_free(module);

    model with = with_context(open_with_operator("a.tsvm")), without = open_model("a.tsvm");
    float y[3];
    OK(forward(with, 1, y, 3));
    cr_assert(y[0] == -1 && y[2] == 1);
    FAILS(forward(without, 1, y, 3), TSVM_ERR_UNSUPPORTED, "my::same");
    tsvm_context_free(with.context);
    tsvm_context_free(without.context);
}
