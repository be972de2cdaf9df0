/* Opening modules: wrong files, options, and the host's control. */
#include "tests/support/scratch.h"

TestSuite(open, .init = scratch_enter, .fini = scratch_leave);

#define OPTIONS(...) ((const char *[]){__VA_ARGS__, NULL})

static tsvm_status *try_open(const char *path, const char *const *options) {
    tsvm_module *module;
    tsvm_status *status = tsvm_module_open(path, options, &module);
    cr_assert_eq(module == NULL, status != NULL);
    tsvm_module_free(module);
    return status;
}

#define REFUSED(literal, mention)                                                                  \
    (put_file("a.pt", literal, sizeof(literal) - 1), expect_refusal(TSVM_ERR_FORMAT, mention))

static void expect_refusal(tsvm_code code, const char *mention) {
    FAILS(try_open("a.pt", NULL), code, mention);
}

Test(open, a_wrong_file_is_told_by_its_first_bytes) {
    REFUSED("", "empty");
    REFUSED("PK", "truncated");
    REFUSED("PK\3\4 and no more", "truncated");
    REFUSED("version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
    REFUSED("\n <!DOCTYPE HTML>", "HTML");
    REFUSED("404: Not Found", "text");
    REFUSED("\2\0\0\0\0\0\0\0{}", "safetensors");
    REFUSED("\x08\x09\x12\x07pytorch", "ONNX");
    REFUSED("\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.", "call the model's eval()");
    REFUSED("\x80\x04N.", "Python pickle");
    REFUSED("\x28\0\0\0PTMF", "flatbuffer");
    REFUSED("\x1F\x8B\x08\0", "unpack");
    REFUSED("\1\2\3", "no kind");
}

Test(open, a_wrong_zip_file_is_told_by_its_records) {
    static const struct {
        const char *record, *bytes, *mention;
    } changes[] = {
        {"constants.pkl", NULL, "weights but no program"}, {"data.pkl", NULL, "unzip"},
        {"archive_format", "pt2", "torch.export"},         {"model.json", "{ }", "mainModule"},
        {".data/extern_modules", "abc", "torch.package"},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(changes); i++) {
        rezip(FILE_FIXTURE("echo.pt"), "a.pt", changes[i].record, changes[i].bytes, 3);
        expect_refusal(TSVM_ERR_FORMAT, changes[i].mention);
    }
    rezip(FILE_FIXTURE("echo.pt"), "a.pt", "byteorder", "big", 3);
    expect_refusal(TSVM_ERR_UNSUPPORTED, "big-endian");
}

Test(open, a_wrong_path_is_named) {
    FAILS(try_open("missing.pt", NULL), TSVM_ERR_IO, "missing.pt: cannot open");
    FAILS(try_open(".", NULL), TSVM_ERR_IO, "folder");
    FAILS(try_open(NULL, NULL), TSVM_ERR_ARGUMENT, "NULL");
}

Test(open, wrong_options_are_errors) {
    const char *path = FILE_FIXTURE("features.pt");
    FAILS(try_open(path, OPTIONS("optimize=no")), TSVM_ERR_ARGUMENT, "optimise");
    FAILS(try_open(path, OPTIONS("settable=linear.nothing")), TSVM_ERR_NOT_FOUND, "nothing");
}

Test(open, checksums_are_verified_unless_the_host_says_not) {
    tsvm_text bytes = file_bytes(FILE_FIXTURE("features.pt"));
    char *weight = memmem(bytes.bytes, bytes.length, (const float[]){0.5F, -0.5F}, 8);
    *weight ^= 1;
    put_file("a.pt", bytes.bytes, bytes.length);
    tsvm_text_free(&bytes);
    expect_refusal(TSVM_ERR_FORMAT, "checksum");
    OK(try_open("a.pt", OPTIONS("verify=false")));
}

static bool is_training(const char *const *options) {
    tsvm_text bytes = file_bytes(FILE_FIXTURE("features.pt"));
    tsvm_module *module;
    OK(tsvm_module_open_memory(bytes.bytes, bytes.length, options, &module));
    tsvm_text_free(&bytes);
    tsvm_value *root, *child;
    OK(tsvm_module_attribute(module, "training", &root));
    OK(tsvm_module_attribute(module, "linear.training", &child));
    bool flags[2];
    OK(tsvm_value_get_bool(root, &flags[0]));
    OK(tsvm_value_get_bool(child, &flags[1]));
    cr_assert_eq(flags[0], flags[1]);
    tsvm_value_free(root);
    tsvm_value_free(child);
    tsvm_module_free(module);
    return flags[0];
}

Test(open, eval_reaches_every_submodule) {
    cr_assert(is_training(NULL));
    cr_assert_not(is_training(OPTIONS("eval=true")));
}

/* The model Echo, whose __setstate__ has this body. */
static void write_model_that_loads_by(const char *body) {
    tsvm_text source = {0};
    tsvm_text_printf(&source,
                     "class Echo(Module):\n"
                     "  def __getstate__(self: __torch__.Echo) -> int:\n"
                     "    return 0\n"
                     "  def __setstate__(self: __torch__.Echo, state: int) -> NoneType:\n"
                     "%s    return None\n",
                     body);
    static const char state[] = "c__torch__\nEcho\n)\x81K\1b.";
    rezip(FILE_FIXTURE("echo.pt"), "a.pt", "code/__torch__.py", source.bytes, source.length);
    rezip("a.pt", "a.pt", "data.pkl", state, sizeof state - 1);
    tsvm_text_free(&source);
}

Test(open, limits_cover_code_that_runs_at_load) {
    write_model_that_loads_by("    while True:\n      pass\n");
    FAILS(try_open("a.pt", OPTIONS("timeout=0.02")), TSVM_ERR_TIMEOUT, "time limit");
    write_model_that_loads_by("    kept = [1]\n    while True:\n      torch.extend(kept, kept)\n");
    FAILS(try_open("a.pt", OPTIONS("max_memory=2M")), TSVM_ERR_MEMORY, "memory limit");
}

static void interrupt_loader(void *loader, tsvm_log_kind kind, const char *message) {
    cr_assert(kind == TSVM_LOG_PRINT && strstr(message, "loading"));
    tsvm_loader_interrupt(loader);
}

Test(open, an_interrupt_ends_only_the_running_load) {
    write_model_that_loads_by("    print(\"loading\")\n    while True:\n      pass\n");
    tsvm_loader *loader;
    tsvm_module *module;
    OK(tsvm_loader_new(&loader));
    tsvm_loader_set_log(loader, interrupt_loader, loader);
    FAILS(tsvm_loader_open(loader, "a.pt", NULL, &module), TSVM_ERR_INTERRUPTED, "interrupted");
    OK(tsvm_loader_open(loader, FILE_FIXTURE("echo.pt"), NULL, &module));
    tsvm_loader_free(loader);
    tsvm_module_free(module);
}
