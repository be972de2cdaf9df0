/* runmodel on many inputs: folders, batches and JSON Lines. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel_each, .init = scratch_enter, .fini = scratch_leave);

#define ROWS LISTENER "--method rows --each shift=[10] "

Test(runmodel_each, a_folder_gives_its_files_and_the_outputs_mirror_it) {
    expect_script(
        "mkdir -p in/dogs in/.git empty; echo 1 >in/b.csv; echo 2 >in/dogs/b.csv;"
        "echo 3 >in/a.csv; touch in/.git/x in/.DS_Store in/Thumbs.db; ln -s .. in/dogs/up");
    expect_run(ECHO "--each in/ --workers 2 -o 'new/deep/{}.npy'", 0,
               "in/a.csv: float32[1, 1]  [[3]]\nin/b.csv: float32[1, 1]  [[1]]\nin/dogs/b.csv: ");
    expect_run(ECHO "new/deep/dogs/b.npy", 0, "[[2]]");
    expect_run(ECHO "--each new -o 'new/{}.npy'", 2, "would overwrite");
    expect_run(ECHO "new/deep/a.npy -o missing/../new/deep/a.npy", 1, "cannot make the folder");
    expect_run("replay" ECHO SAMPLE("right.pt") "-o made/results.pt", 0, "");
    expect_run(ECHO "--each empty", 1, "holds no file");
    expect_run(ECHO "in", 1, "--each");
    expect_script("rm -r in new made empty");
}

Test(runmodel_each, a_batch_is_one_call_for_inputs_alike) {
    expect_run(ROWS "--batch 3 [[1,2]] [[3,4]] [[5,6]] [[7,8]] [[9]]", 0,
               "[[3,4]]: dict of 2\n  \"sum\": int64[1]  [17]\n  \"rows\": int64[1]  [3]\n");
    cr_assert(file_holds("out", "[25]\n  \"rows\": int64[1]  [1]\n[[9]]: "));
    expect_run(ROWS "--batch 2 [1,2] [3,4]", 0, "\"sum\": int64[]  17\n  \"rows\": int64[]  2\n");
    expect_run(LISTENER "--method detect --each --batch 2 --json" MEDIA("rgb.bmp") MEDIA("lzw.tif"),
               0, "lzw.tif\",\"result\":[{\"width\":5,\"of\":2}]}");
    expect_run(LISTENER "--method total --each --batch 2 [1] [2]", 2, "a row for each of the 2");
    expect_run(ECHO "[1] --batch 2", 2, "--each");
}

Test(runmodel_each, a_bad_input_spoils_no_other_of_its_batch) {
    expect_run(ROWS "--batch 4 [[1]] [[-1]] missing.npy [[2]]", 1, "2 of 4 inputs failed");
    cr_assert(file_holds("out", "[11]") && file_holds("out", "[12]") &&
              file_holds("err", "negative"));
}

Test(runmodel_each, json_lines_are_answered_in_order) {
    PUT("a.jsonl",
        "\xEF\xBB\xBF[1]\r\n\r\n{\"x\": [2]}\r\n[3,\n{\"dtype\": \"odd\", \"data\": 1}\n[5]");
    expect_run(ECHO "--each --json --workers 3 <a.jsonl", 1, "2 of 5 inputs failed");
    cr_assert(file_holds("out", "\"data\":[1]}}\n{\"line\":3,\"result\":"));
    cr_assert(file_holds("out", "\"data\":[2]}}\n{\"line\":4,\"error\":\"column"));
    cr_assert(file_holds("out", "\"kind\":\"value\"}\n{\"line\":6,\"result\":"));
    expect_run(ECHO "--each a.jsonl --batch 2 -o '{}.npy'", 1, "line 4: ");
    expect_run(ECHO "3.npy", 0, "int64[1]  [2]");
    PUT("1.npy", "[1]");
    expect_run(ECHO "--each -o '{}.npy' <1.npy", 2, "would overwrite standard input");
    PUT("wide.jsonl", "\xFF\xFE[\0]\0\n\0");
    expect_run(ECHO "--each wide.jsonl", 1, "save them as UTF-8");
}

Test(runmodel_each, a_line_is_answered_before_the_next_comes) {
    expect_script(
        "mkfifo answers; { echo [1]; read -r a; echo [2]; read -r b; echo \"$a $b\" >got; }"
        "<answers |" RUNMODEL ECHO "--each - --workers 2 >answers");
    cr_assert(file_holds("got", "line 1: int64[1]  [1] line 2: int64[1]  [2]"));
}

Test(runmodel_each, a_key_that_the_method_lacks_is_named) {
    expect_run(SAMPLE("typed.pt") "'{\"ids\": [1], \"token_type_ids\": [0]}'", 1,
               "the key 'token_type_ids' is no parameter of forward(ids");
    expect_run(SAMPLE("typed.pt") "'{\"idz\": [1]}'", 1, "'idz'");
    expect_run(SAMPLE("tied.pt") "'{\"a\": 1, \"d\": 2}'", 1, "'d'");
    expect_run(SAMPLE("mixed.pt2") "'extra={\"shft\": [1], \"times\": 2}'", 1, "the key 'shft'");
    expect_run(SAMPLE("mixed.pt2") "'pair={\"low\": [1], \"hi\": [2]}'", 1, "'hi' is no field");
}
