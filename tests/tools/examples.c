/* The programs of tools/examples, on the models of models/. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/wait.h>

#define EXAMPLE(name) "cd '" TSVM_SOURCE_DIR "/models' && '" TSVM_BUILD_DIR "/examples/" name "' "

static void expect_output(const char *command, int exit_status, const char *part) {
    char output[2048] = {0};
    FILE *pipe = popen(command, "r");
    cr_assert_not_null(pipe);
    size_t length = fread(output, 1, sizeof output - 1, pipe);
    cr_assert_eq(WEXITSTATUS(pclose(pipe)), exit_status, "%s", output);
    cr_assert(length > 0 && strstr(output, part), "%s", output);
}

Test(examples, smallest_reads_a_one) {
    expect_output(EXAMPLE("smallest") "digits.pt", 0, "1: 1.00\n");
    expect_output(EXAMPLE("smallest") "seven.npy 2>&1", 1, "seven.npy");
}

Test(examples, streams_keep_their_own_levels) {
    expect_output(EXAMPLE("streams") "loudness.pt", 0,
                  "0.35 0.00\n0.53 0.00\n0.62 0.00\n0.31 0.35\n0.15 0.53\n0.08 0.62\n");
}

Test(examples, generate_recites_until_its_text_ends) {
    expect_output(EXAMPLE("generate") "reciter.pt 100 <<END\n97 32\nEND", 0,
                  "step writes one row of the cache.\n");
    expect_output(EXAMPLE("generate") "reciter.pt 4 threads=2 <<END\n97 32\nEND", 0, "step\n");
    expect_output(EXAMPLE("generate") "reciter.pt 4 2>&1 <<END\na step\nEND", 1,
                  "numbers of tokens");
}

Test(examples, threads_agree_with_the_main_thread) {
    expect_output(EXAMPLE("threads") "digits.pt 5x1x8x8 loudness.pt 1x512 digits.pt 1x1x8x8", 0,
                  "digits.pt: 3 of 3 threads agree\nloudness.pt: 3 of 3 threads agree\n"
                  "digits.pt: 3 of 3 threads agree\n");
    expect_output(EXAMPLE("threads") "digits.pt 1x3x8x8 2>&1", 1, "channels");
}

Test(examples, custom_operator_is_called) {
    expect_output(EXAMPLE("custom_operator") "add_one.pt", 0, "20 30 40\n");
    expect_output(EXAMPLE("threads") "add_one.pt 3 2>&1", 1, "my::add_one is not supported");
}

Test(examples, pipeline_places_its_stages) {
    expect_output(EXAMPLE("pipeline") "digits.pt 0=cpu 3=cpu", 0,
                  "3 is on cpu\nthe picture shows a 1\n");
}

Test(examples, dynamics_conserves_energy) {
    expect_output(EXAMPLE("dynamics") "force_field.pt", 0, "within 0.01% of its start\n");
}
