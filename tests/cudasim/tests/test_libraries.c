/* The stand-in for cuBLAS refuses what the manual forbids. The one for cuDNN leaves its descriptors
 * to the real library. */
#include <cublasLt.h>

#include "tests/cudasim/tests/hazard.h"

/* out[4, 2] = a[4, 3] b[3, 2], until a test changes something. */
static struct {
    int64_t leading, depth;
    uint32_t alignment;
    size_t offset, workspace_bytes;
} product = {4, 3, 4, 0, 4096};

static void set_up_on_simulator(void) {
    NEEDS(on_simulator());
    set_up();
}

TestSuite(cublas, .init = set_up_on_simulator);

static cublasStatus_t multiply(void) {
    static cublasLtHandle_t handle;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t a, b, out;
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulHeuristicResult_t best;
    uint64_t most = 4096;
    void *workspace = bench_upload(&on, NULL, most);
    cr_assert(!cublasLtCreate(&handle) && !cublasLtMatmulPreferenceInit(&preference));
    cr_assert(!cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    cr_assert(!cublasLtMatrixLayoutInit(&a, CUDA_R_32F, 4, 3, product.leading));
    cr_assert(!cublasLtMatrixLayoutInit(&b, CUDA_R_32F, product.depth, 2, 4));
    cr_assert(!cublasLtMatrixLayoutInit(&out, CUDA_R_32F, 4, 2, 4));
    cr_assert(!cublasLtMatmulPreferenceSetAttribute(
        &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &most, sizeof most));
    for (int i = 0; i < 4; i++)
        cr_assert(!cublasLtMatmulPreferenceSetAttribute(
            &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, &product.alignment,
            sizeof product.alignment));
    return cublasLtMatmulAlgoGetHeuristic(handle, &operation, &a, &b, &out, &out, &preference, 1,
                                          &best, &(int){0})
               ?: cublasLtMatmul(handle, &operation, &(float){1},
                                 (const char *)job.a + product.offset, &a, job.a, &b, &(float){0},
                                 job.out, &out, job.out, &out, &best.algo, workspace,
                                 product.workspace_bytes, on.stream);
}

static void expect_refusal(const char *words) {
    cr_assert_eq(multiply(), CUBLAS_STATUS_INVALID_VALUE);
    cr_assert(strstr(first_hazard(), words), "got: %s", first_hazard());
}

Test(cublas, multiplies) {
    float corner;
    cr_assert_eq(multiply(), CUBLAS_STATUS_SUCCESS, "%s", first_hazard());
    bench_download(&on, &corner, job.out, sizeof corner);
    cr_assert_eq(corner, 49);
}

Test(cublas, short_leading_dimension) {
    product.leading = 3;
    expect_refusal("leading dimension");
}

Test(cublas, unequal_depths) {
    product.depth = 2;
    expect_refusal("do not make a product");
}

Test(cublas, broken_promise_of_alignment) {
    product.alignment = 16;
    product.offset = 4;
    expect_refusal("less aligned");
}

Test(cublas, small_workspace) {
    product.workspace_bytes = 256;
    expect_refusal("workspace");
}

Test(cublas, overrun) {
    product.offset = BYTES - 8;
    cr_assert_eq(multiply(), CUBLAS_STATUS_SUCCESS);
    expect_hazard(cuStreamSynchronize(on.stream), CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds");
}
