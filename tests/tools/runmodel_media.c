/* runmodel's TIFF and BMP pictures, and its audio: rates, saving, and pipes. */
#include <math.h>

#include "tests/tools/runmodel.h"

TestSuite(runmodel_media, .init = scratch_enter, .fini = scratch_leave);

Test(runmodel_media, tiff_and_bmp_give_their_exact_levels) {
    static const char *const cases[][2] = {
        {"lzw.tif", "rgb"},    {"palette.tif", "rgb"}, {"fax.tif", "rgb"},
        {"turned.tif", "rgb"}, {"tiles.tif", "rgba"},  {"deep.tif", "grey"},
        {"rgb.bmp", "rgb"},    {"palette.bmp", "rgb"}, {"bits.bmp", "rgb"}};
    for (size_t i = 0; i < TSVM_COUNT_OF(cases); i++) {
        char text[2048];
        snprintf(text, sizeof text, ECHO "'" MEDIA_FOLDER "%s' --channels %s -o got.npy",
                 cases[i][0], cases[i][1]);
        expect_run(text, 0, "float32[1, ");
        snprintf(text, sizeof text, MEDIA_FOLDER "%s.npy", cases[i][0]);
        cr_assert(same_files("got.npy", text), "%s", cases[i][0]);
    }
    expect_run(ECHO MEDIA("float.tif"), 1, "save it as .npy");
}

Test(runmodel_media, a_truncated_picture_is_refused) {
    const char *const paths[] = {MEDIA_FOLDER "rgb.bmp", MEDIA_FOLDER "deep.tif",
                                 MEDIA_FOLDER "lzw.tif"};
    for (size_t i = 0; i < TSVM_COUNT_OF(paths); i++) {
        tsvm_text bytes = file_bytes(paths[i]);
        put_file("cut", bytes.bytes, bytes.length - 100);
        tsvm_text_free(&bytes);
        expect_run(ECHO "cut", 1, i == 0 ? "BMP file is truncated" : "cannot read the TIFF file");
    }
}

Test(runmodel_media, a_header_that_looks_like_a_mark_is_a_table) {
    PUT("a.csv", "BMI,age,height,weight\n1,2,3,4\n");
    PUT("b.csv", "ID3,x\n1,2\n");
    expect_run(ECHO "--each a.csv b.csv", 0, "[[1, 2, 3, 4]]\nb.csv: float32[1, 2]  [[1, 2]]");
}

/* got.pt has the fixtures' tone at this rate. Its ends ring, so they are left out. */
static void expect_tone(size_t rate, double tolerance) {
    tsvm_value *got;
    OK(tsvm_value_load("got.pt", &got));
    cr_assert_eq(tsvm_value_count(got), rate / 10);
    const float *samples = tsvm_value_data(got);
    for (size_t i = rate / 50; i < rate / 10 - rate / 50; i++)
        cr_assert_float_eq(samples[i], 0.5 * sin(2 * M_PI * 440 * (double)i / (double)rate),
                           tolerance, "%zu", i);
    tsvm_value_free(got);
}

Test(runmodel_media, audio_is_decoded_and_resampled) {
    expect_run(ECHO MEDIA("tone.mp3") "-o got.pt", 0, "");
    expect_tone(16000, 0.03);
    expect_run(ECHO MEDIA("tone.flac") "--sample-rate 44100 -o got.pt", 0, "");
    expect_tone(44100, 1e-4);
    expect_run(ECHO MEDIA("tone.flac") "--sample-rate 8000 -o got.pt", 0, "");
    expect_tone(8000, 1e-4);
    expect_run(ECHO MEDIA("tone.flac") "--sample-rate 2000000000", 1, "times apart");
}

Test(runmodel_media, an_unfinished_header_is_not_taken_for_silence) {
    tsvm_text bytes = file_bytes(SAMPLES "pcm16.wav");
    memset(bytes.bytes + 40, 0, 4);
    put_file("a.wav", bytes.bytes, bytes.length);
    expect_run(ECHO "a.wav", 1, "no samples");
    memset(bytes.bytes + 40, 0xFF, 4);
    put_file("a.wav", bytes.bytes, bytes.length);
    expect_run(ECHO "a.wav", 0, "float32[2, 5]");
    tsvm_text_free(&bytes);
}

Test(runmodel_media, the_methods_own_rate_is_true_of_its_audio) {
    expect_run(LISTENER MEDIA("tone.flac") "--json", 0, "[1600,16000]");
    expect_run(LISTENER MEDIA("tone.flac") "--json sr=8000", 0, "[800,8000]");
    expect_run(LISTENER MEDIA("tone.flac") "--json 48000", 0, "[4800,48000]");
    expect_run(LISTENER "--json 8000 audio='" MEDIA_FOLDER "tone.flac'", 0, "[800,8000]");
    expect_run(LISTENER MEDIA("tone.flac") "--json --sample-rate 8000", 0, "[800,8000]");
    expect_run(LISTENER MEDIA("tone.flac") "sr=16000 --sample-rate 8000", 2, "'sr' is 16000");
    expect_run(LISTENER MEDIA("tone.flac") "'{\"sr\": 8000}'", 1, "--sample-rate 8000 resamples");
    expect_run(LISTENER "--json --each" MEDIA("tone.flac") SAMPLE("pcm16.wav"), 0, "[5,8000]");
    expect_run(MEDIA("fixed.pt2") MEDIA("tone.flac"), 0, "float32[1, 800]");
    expect_run(LISTENER "ones:1x4", 1, "sr");
}

Test(runmodel_media, writes_audio) {
    expect_run(ECHO SAMPLE("pcm24.wav") "-o want.npy", 0, "");
    expect_run(ECHO SAMPLE("pcm24.wav") "-o whole.wav", 0, "");
    expect_run(ECHO "whole.wav --sample-rate 8000 -o got.npy", 0, "");
    cr_assert(same_files("got.npy", "want.npy"));
    expect_run(ECHO SAMPLE("pcm24.wav") "--chunk 2 -o joined.wav", 0, "");
    cr_assert(same_files("joined.wav", "whole.wav"));
    expect_run(ECHO "[16384,-32768] --cast int16 --output-rate 22050 -o a.wav", 0, "");
    expect_run(ECHO "a.wav", 0, "[[0.5, -1]]");
    expect_run(LISTENER "a.wav --json", 0, "[2,22050]");
    expect_run(ECHO "[0.5] -o a.wav", 2, "needs --output-rate");
    expect_run(ECHO "ones:2x1x9 --output-rate 8000 -o a.wav", 1, "[2, 1, 9]");
}

/* The writer holds back all but the first chunk until it has read an answer. */
Test(runmodel_media, a_pipe_is_answered_as_it_delivers) {
    expect_script("mkfifo answers; { head -c 52" SAMPLE(
        "pcm16.wav") "; read -r first; echo \"$first\" >first;"
                     "tail -c +53" SAMPLE(
                         "pcm16.wav") "; exec >&-; cat >rest; } <answers |" RUNMODEL ECHO
                                      "- --chunk 2 --mono -o all.npy >answers");
    cr_assert(file_holds("first", "chunk 0: float32[1, 2]  [[-0.25, -0.1875]]"));
    cr_assert(file_holds("rest", "chunk 2: float32[1, 2]  [[0, 0]]"));
    expect_run(ECHO SAMPLE("pcm16.wav") "--chunk 2 --mono -o want.npy", 0, "");
    cr_assert(same_files("all.npy", "want.npy"));
}

Test(runmodel_media, an_mp3_from_a_pipe_may_have_a_tag_of_any_size) {
    expect_script("{ printf 'ID3\\3\\0\\0\\0\\0\\177\\177'; head -c 16383 /dev/zero; } >short;"
                  "{ printf 'ID3\\3\\0\\0\\0\\20\\0\\0'; head -c 262144 /dev/zero; } >long;"
                  "for tag in short long; do cat $tag" MEDIA(
                      "tone.mp3") "|" RUNMODEL ECHO "- --chunk 800 | grep -c chunk; done >out");
    cr_assert(file_holds("out", "2\n2\n"));
}

Test(runmodel_media, a_pipe_gives_what_its_file_gives) {
    expect_script("for format in ogg mp3 flac; do file='" MEDIA_FOLDER "'tone.$format;"
                  "flags='--chunk 100 --sample-rate 11025 --cast float64 --json -o';"
                  "cat \"$file\" |" RUNMODEL ECHO "- $flags got.npy >out &&" RUNMODEL ECHO
                  "\"$file\" $flags want.npy >whole && cmp got.npy want.npy || exit 1; done");
    cr_assert(file_holds("out", "\n{\"chunk\":11,\"result\":{\"dtype\":\"float64\""));
}
