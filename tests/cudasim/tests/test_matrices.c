/* Which lane holds which element in mma and ldmatrix, and when cp.async lands. These run on a real
 * driver too. The simulator follows the PTX manual's formulas; the layouts here are instead
 * strides, as CUTLASS states them, so that one misreading can't pass both. */
#include "tests/cudasim/tests/hazard.h"

/* Where an element lies in its matrix: a stride for the lane's place in its group of four, one for
 * that group, and one for each bit of the element's number in the fragment. */
typedef struct {
    int place, group, bits[3];
} layout;

static const layout of_a_and_c = {32, 1, {16, 8, 128}}; /* row + 16 * column */
static const layout of_b = {16, 1, {8, 64}};            /* column + 8 * row */
static const layout as_stored = {2, 8, {1, 64, 128}}, transposed = {16, 1, {8, 64, 128}};

static int find(layout of, int lane, int element) {
    int at = lane % 4 * of.place + lane / 4 * of.group;
    for (int bit = 0; bit < 3; bit++)
        at += (element >> bit & 1) * of.bits[bit];
    return at;
}

static bool has_capability_8(void) {
    int major;
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    return major >= 8;
}

/* Whole numbers from -63 to 63 and not 0, in no pattern that a wrong layout could keep. */
static int noise(uint32_t at) {
    uint32_t bits = (at + 1) * 2654435761U;
    bits = (bits ^ bits >> 15) * 2246822519U >> 8;
    return (int)(bits % 63 + 1) * (bits & 1 << 20 ? 1 : -1);
}

static uint16_t encode(int number, bool is_bfloat16) {
    uint32_t bits = tsvm_float_bits((float)number);
    return is_bfloat16 ? bits >> 16
                       : (bits >> 16 & 0x8000) | ((bits >> 13 & 0x3FFFF) - (112 << 10));
}

static void check_product(const char *kernel, int depth, bool is_bfloat16) {
    enum { A = 0, B = 256, C = 384 };
    struct {
        uint16_t a[8], b[4];
        float c[4];
    } lanes[32];
    for (int lane = 0; lane < 32; lane++) {
        for (int i = 0; i < 8; i++)
            lanes[lane].a[i] = encode(noise(A + find(of_a_and_c, lane, i)), is_bfloat16);
        for (int i = 0; i < 4; i++) {
            lanes[lane].b[i] = encode(noise(B + find(of_b, lane, i)), is_bfloat16);
            lanes[lane].c[i] = (float)noise(C + find(of_a_and_c, lane, i));
        }
    }
    float out[32][4];
    job = (test_job){bench_upload(&on, NULL, sizeof out), bench_upload(&on, lanes, sizeof lanes),
                     .count = 32};
    OK(run(kernel, 32));
    bench_download(&on, out, job.out, sizeof out);
    for (int i = 0; i < 32 * 4; i++) {
        int at = find(of_a_and_c, i / 4, i % 4), wanted = noise(C + at);
        for (int k = 0; k < depth; k++)
            wanted += noise(A + at % 16 + 16 * k) * noise(B + at / 16 + 8 * k);
        cr_assert_eq(out[i / 4][i % 4], (float)wanted, "%s, lane %d, c%d", kernel, i / 4, i % 4);
    }
}

TestSuite(matrices, .init = set_up);

Test(matrices, fragments_of_a_product_of_depth_8) {
    check_product("multiply_k8_f16", 8, false);
}

Test(matrices, fragments_of_a_product_of_depth_16) {
    NEEDS(has_capability_8());
    check_product("multiply_k16_f16", 16, false);
    check_product("multiply_k16_bf16", 16, true);
}

static int rows[32];

/* Each element is its own position, and the lanes name the rows out of order. */
static void prepare_load(void) {
    uint16_t elements[256];
    for (int i = 0; i < 256; i++)
        elements[i] = i, rows[i / 8] = (i / 8 * 13 + 5) % 32;
    job = (test_job){bench_upload(&on, NULL, sizeof elements),
                     bench_upload(&on, elements, sizeof elements),
                     bench_upload(&on, rows, sizeof rows)};
}

static void check_load(const char *kernel, int matrices, layout of) {
    uint16_t out[32][8];
    OK(run(kernel, 32));
    bench_download(&on, out, job.out, sizeof out);
    for (int lane = 0; lane < 32; lane++) {
        for (int i = 0; i < 2 * matrices; i++) {
            int at = find(of, lane, i);
            cr_assert_eq(out[lane][i], 8 * rows[at / 8] + at % 8, "%s, lane %d, element %d", kernel,
                         lane, i);
        }
    }
}

Test(matrices, fragments_that_are_loaded) {
    prepare_load();
    check_load("load_x1", 1, as_stored);
    check_load("load_x4", 4, as_stored);
    check_load("load_x2_trans", 2, transposed);
    check_load("load_x4_trans", 4, transposed);
}

Test(matrices, pairs_round_to_even_with_the_first_on_top) {
    NEEDS(has_capability_8());
    float pairs[][2] = {{1, -2}, {2049, 2051}, {257, 259}, {3.4e38F, 0x1.8p-133F}};
    uint32_t out[4][2], wanted[][2] = {{0x3C00C000, 0x3F80C000},
                                       {0x68006802, 0x45004500},
                                       {0x5C045C0C, 0x43804382},
                                       {0x7C000000, 0x7F800002}};
    job.a = bench_upload(&on, pairs, sizeof pairs);
    OK(run("convert_pairs", 4));
    bench_download(&on, out, job.out, sizeof out);
    cr_assert_arr_eq(out, wanted, sizeof out);
}

Test(matrices, a_copy_has_landed_once_its_group_is_waited_for) {
    NEEDS(has_capability_8());
    int words[64], out[32];
    for (int i = 0; i < 64; i++)
        words[i] = i;
    job.a = bench_upload(&on, words, sizeof words);
    OK(run("copy_in_groups", 8));
    bench_download(&on, out, job.out, sizeof out);
    for (int i = 0; i < 32; i++)
        cr_assert_eq(out[i], i ^ 4);
}

/* A card may hang on the faults from here on, or pass them by luck. */
Test(matrices, a_copy_is_read_too_soon) {
    NEEDS(on_simulator() && has_capability_8());
    job.choice = 1;
    expect_hazard(run("copy_in_groups", 8), CUDA_ERROR_LAUNCH_FAILED, "has not been waited for");
}

Test(matrices, a_copy_of_another_thread_is_read_with_no_barrier) {
    NEEDS(on_simulator() && has_capability_8());
    job.count = 1;
    expect_hazard(run("copy_in_groups", 8), CUDA_ERROR_LAUNCH_FAILED, "race on shared memory");
}

Test(matrices, rows_are_loaded_with_no_barrier) {
    NEEDS(on_simulator());
    prepare_load();
    job.choice = 1;
    expect_hazard(run("load_x4", 32), CUDA_ERROR_LAUNCH_FAILED, "race on shared memory");
}

Test(matrices, a_row_is_misaligned) {
    NEEDS(on_simulator());
    prepare_load();
    job.count = 8;
    expect_hazard(run("load_x4", 32), CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
}

Test(matrices, half_a_warp_multiplies) {
    NEEDS(on_simulator());
    job = (test_job){bench_upload(&on, NULL, 512), bench_upload(&on, NULL, 1280), .count = 16};
    expect_hazard(run("multiply_k8_f16", 32), CUDA_ERROR_LAUNCH_FAILED, "every lane of the warp");
}
