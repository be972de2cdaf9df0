/* runmodel's inputs and outputs, in each format. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel_files, .init = scratch_enter, .fini = scratch_leave);

#define TYPED SAMPLE("typed.pt")

/* The fixture's .npy file holds what torchvision made of it. */
static void expect_picture(const char *name, const char *flags) {
    char arguments[2048], expected[1024];
    snprintf(arguments, sizeof arguments, ECHO "'" SAMPLES "%s' %s -o got.npy", name, flags);
    snprintf(expected, sizeof expected, SAMPLES "%s.npy", name);
    expect_run(arguments, 0, "float32[1, ");
    cr_assert(same_files("got.npy", expected), "%s", name);
}

Test(runmodel_files, pictures_match_torchvision_exactly) {
    expect_picture("shrunk.png", "--imagenet --resize 7 --crop 5");
    expect_picture("bicubic.png", "--resize 17x5 --interpolation bicubic");
    expect_picture("alpha.png", "--channels rgba");
    expect_picture("palette.png", "--channels grey --crop 14x9");
    expect_picture("grey.png", "");
    expect_picture("deep.png", "--channels grey");
    expect_picture("cmyk.jpg", "");
    expect_picture("grey.jpg", "");
    expect_run(ECHO SAMPLE("grey.png") "--resize 3x", 2, "--resize takes N|HxW");
    expect_run(ECHO SAMPLE("grey.png") "--mean 1,2", 2, "each of 3 channels");
}

Test(runmodel_files, pictures_are_turned_upright) {
    for (int orientation = 1; orientation <= 8; orientation++) {
        char name[32];
        snprintf(name, sizeof name, "turned%d.%s", orientation, orientation == 8 ? "png" : "jpg");
        expect_picture(name, "");
    }
}

Test(runmodel_files, truncated_files_are_refused) {
    const char *const paths[] = {SAMPLES "alpha.png", SAMPLES "cmyk.jpg", SAMPLES "named.npz"};
    for (size_t i = 0; i < TSVM_COUNT_OF(paths); i++) {
        tsvm_text bytes = file_bytes(paths[i]);
        put_file("cut", bytes.bytes, bytes.length - 60);
        tsvm_text_free(&bytes);
        expect_run(ECHO "cut", 1, i == 1 ? "Premature end" : "truncated");
    }
}

Test(runmodel_files, writes_pictures_and_masks) {
    expect_run(ECHO SAMPLE("alpha.png") "--channels rgba -o copy.png", 0, "");
    expect_run(ECHO "copy.png --channels rgba -o got.npy", 0, "");
    cr_assert(same_files("got.npy", SAMPLES "alpha.png.npy"));
    expect_run(ECHO "'[[[1,0]],[[0,5]]]' -o mask.png", 1, "--argmax");
    expect_run(ECHO "'[[[1,0]],[[0,5]]]' --argmax -o mask.png", 0, "");
    expect_run(ECHO "mask.png --channels grey --cast uint8", 0, "uint8[1, 1, 1, 2]  [[[[0, 1]]]]");
    expect_run(ECHO "'[[256]]' -o mask.png", 1, "from 0 to 255");
}

Test(runmodel_files, reads_audio_whole_and_in_chunks) {
    const char *both = "[[0, 0.125, 0.25, 0.375, 0.5], [-0.5, -0.5, -0.5, -0.5, -0.5]]";
    expect_run(ECHO SAMPLE("pcm16.wav") "--sample-rate 8000", 0, both);
    expect_run(ECHO SAMPLE("pcm24.wav"), 0, both);
    expect_run(ECHO "- <" SAMPLE("float.wav"), 0, both);
    expect_run(ECHO SAMPLE("float.wav") "--mono --chunk 3", 0,
               "[[[-0.25, -0.1875, -0.125]], [[-0.0625, 0, 0]]]");
    /* Each input starts from the saved state, and keeps it between its chunks. */
    expect_run("'" TSVM_SOURCE_DIR
               "/models/loudness.pt' --chunk 2 --each '[[2.,2,2,2]]' '[[4.,4,4,4]]'",
               0, "[[1], [1.5]]\n[[4.,4,4,4]]: float32[2, 1]  [[2], [3]]\n");
}

Test(runmodel_files, json_follows_the_parameters_types) {
    PUT("all.json", "\xEF\xBB\xBF{\"a\": {\"7\": [1.5]},\r\n\"b\": [\"s\", [1]], \"c\": [[true]]}");
    expect_run(TYPED "--method nested all.json --json", 0,
               "{\"result\":[{\"7\":{\"dtype\":\"float32\",\"shape\":[1],\"data\":[1.5]}},"
               "[\"s\",[1.0]],[{\"dtype\":\"bool\",\"shape\":[1],\"data\":[true]}]]}\n");
    expect_run(ECHO "'[0.1,nan,-inf]' --cast float64 --json", 0, "[0.1,\"NaN\",\"-Infinity\"]");
    cr_assert_eq(rename("out", "printed.json"), 0);
    expect_run(ECHO "printed.json", 0, "float64[3]  [0.1, nan, -inf]");
    PUT("bad.json", "[1,\n2,]");
    expect_run(ECHO "bad.json", 1, "line 2");
    PUT("bad.json", "[1] [2]");
    expect_run(ECHO "bad.json", 1, "column 5");
    PUT("bad.json", "[{\"a\": \"\\\":\", \"a\": 2}]");
    expect_run(ECHO "bad.json", 1, "duplicate key");
    PUT("wide.json", "[9223372036854775807, -9223372036854775807]");
    expect_run(ECHO "wide.json --json", 0, "[9223372036854775807,-9223372036854775807]");
    PUT("bad.json", "[9223372036854775808]");
    expect_run(ECHO "bad.json", 1, "does not fit");
    PUT("bad.json", "[-9223372036854775809]");
    expect_run(ECHO "bad.json", 1, "does not fit");
}

Test(runmodel_files, text_stays_text_in_json) {
    expect_run("--method several --json" ECHO "1 2 '\"\u00E9\xC2\x9B\xFF/' []", 0,
               "\"\\\"\u00E9\\u009b\\ufffd/\"");
    PUT("names.txt", "caf\xE9\n");
    expect_run(ECHO "[1] --labels names.txt", 1, "not UTF-8");
}

Test(runmodel_files, arguments_by_name) {
    expect_run(TYPED "mask=[true] [4] 2", 0, "0: 2.0\n    1: bool[1]  [True]");
    expect_run(TYPED SAMPLE("named.npz") "scale=3 -o all.npz", 0, "int64[2]  [1, 2]");
    expect_run(ECHO "all.npz:rest.0", 0, "float64[]  3");
    expect_run(ECHO "all.npz:rest.1", 0, "bool[1]  [True]");
    expect_run(ECHO "all.npz", 1, "FILE:KEY");
    expect_run(TYPED "[1] size=2", 1, "no parameter 'size'");
    expect_run(TYPED "ids=[1] ids=[2]", 1, "two inputs for 'ids'");
}

Test(runmodel_files, makes_and_casts_tensors) {
    expect_run(ECHO "ones:1x2:int32", 0, "int32[1, 2]  [[1, 1]]");
    expect_run(ECHO "random:100x100", 0, "mean 0.49");
    expect_run(ECHO "random:3y", 2, "random:1x3x224x224");
    expect_run(ECHO "[1,0,-1] --cast float64 -o wide.npy", 0, "");
    expect_run(FEATURES "wide.npy", 1, "--cast x=float32");
    expect_run(FEATURES "wide.npy --cast x=float32 --cast bool", 0, "[-2, -4]");
}

Test(runmodel_files, ranks_classes) {
    expect_run(FEATURES "'[-1.,0,1]' --labels labels.txt", 0,
               "    6.0000      0  cat\n    4.0000      1  dog\n");
    PUT("names.txt", "a\r\nb \r\nc\r\n \r\n");
    expect_run(ECHO "'[[0.,9,9]]' --top 1 --softmax --labels names.txt --json", 0,
               "{\"top\":[[{\"index\":1,\"score\":0.4999");
    cr_assert(file_holds("out", "\"label\":\"b\"}"));
    expect_run(ECHO "[1,2] --labels names.txt", 1, "2 classes, but there are 3 labels");
}

Test(runmodel_files, many_inputs_keep_their_order_and_survive_a_failure) {
    PUT("a.csv", "1");
    PUT("b.csv", "2");
    expect_run(ECHO "--each a.csv missing.csv b.csv --workers 3 -o '{}.npy'", 1, "1 of 3 inputs");
    cr_assert(file_holds("out", "a.csv: float32[1, 1]  [[1]]\nb.csv: float32[1, 1]  [[2]]\n"));
    cr_assert(!file_holds("err", "\033"));
    expect_run(ECHO "--each b.npy --json", 0, "{\"input\":\"b.npy\",\"result\":{\"dtype\"");
    expect_run(ECHO "--each a.csv a.npy -o '{}.pt'", 2, "both be saved as a.pt");
    expect_run(ECHO "--each a.csv -o one.pt", 2, "needs {}");
}

Test(runmodel_files, replay_compares_with_what_was_expected) {
    expect_run("replay" ECHO SAMPLE("right.pt"), 0, "2 calls gave what was expected");
    expect_run("replay" ECHO SAMPLE("wrong.pt"), 1, "6 of 6 calls");
    cr_assert(
        file_holds("out", "call 1, forward: result: expected float64[3], but got float32[3]"));
    cr_assert(file_holds("out", "result.4.e: expected True, but got None"));
    expect_run("replay --atol 0.02" ECHO SAMPLE("wrong.pt"), 1, "5 of 6 calls");
}

Test(runmodel_files, replay_holds_each_dtype_to_its_own_tolerance) {
    expect_run("replay" ECHO SAMPLE("near.pt"), 0, "4 calls gave what was expected");
    expect_run("replay" ECHO SAMPLE("far.pt"), 1, "5 of 5 calls");
    expect_run("replay --rtol 0 --atol 0" ECHO SAMPLE("near.pt"), 1, "4 of 4 calls");
}

Test(runmodel_files, recorded_calls_take_keywords) {
    expect_run("replay" SAMPLE("tied.pt") SAMPLE("keywords.pt"), 0, "2 calls gave what was");
    expect_run("bench --seconds 0" SAMPLE("tied.pt") "--calls" SAMPLE("keywords.pt"), 0, "calls");
}

Test(runmodel_files, reads_what_libtorch_saves) {
    expect_run(ECHO QUOTED("libtorch_tensor.pt") "--json", 0, "[[0.0,3.0],[1.0,4.0],[2.0,5.0]]");
    tsvm_value *archive;
    OK(tsvm_value_load(FILE_FIXTURE("libtorch_vector.pt"), &archive));
    cr_expect_eq(tsvm_value_kind(archive), TSVM_LIST);
    cr_expect_eq(tsvm_value_dtype(tsvm_value_item(archive, 1)), TSVM_INT64);
    tsvm_value_free(archive);
    OK(tsvm_value_load(FILE_FIXTURE("libtorch_archive.pt"), &archive));
    cr_expect_eq(tsvm_value_count(tsvm_value_find(tsvm_value_find(archive, "layer"), "weight")), 6);
    cr_expect_eq(tsvm_value_kind(tsvm_value_find(archive, "steps")), TSVM_INT);
    tsvm_value_free(archive);
    FAILS(tsvm_value_load(FILE_FIXTURE("echo.pt"), &archive), TSVM_ERR_FORMAT, "TorchScript model");
}
