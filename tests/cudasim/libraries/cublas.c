/* Stands in for libcublasLt. Descriptors are the real library's, and the products are those of the
 * system's BLAS, which has the same column-major conventions. */
#include <cublasLt.h>

#include "tests/cudasim/libraries/stand_in.h"

#define BROKEN_RULE CUBLAS_STATUS_INVALID_VALUE

void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const double *alpha, const double *a, const int *a_leading,
            const double *b, const int *b_leading, const double *beta, double *c,
            const int *c_leading, size_t a_length, size_t b_length);

enum { A, B, C, D, MATRICES, WORKSPACE_BYTES = 4096, ALGORITHM_MARK = 0xA160, TRIAL_DEPTH = 32 };

struct cublasLtContext {
    CUcontext context;
};

typedef struct {
    uint32_t type;
    int32_t batch;
    int64_t rows, columns, leading, batch_stride;
    void *data;
} matrix;

typedef struct {
    matrix at[MATRICES];
    int32_t compute, scale_type, operation[2];
    uint32_t epilogue;
    const void *bias;
    void *workspace;
    double alpha, beta;
} product;

cublasStatus_t cublasLtCreate(cublasLtHandle_t *out) {
    CUcontext context = bound_context();
    RULE(context, "no context is current, so the library would bind device 0's");
    if (has_fault("no-handle"))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *out = zeroed(sizeof **out);
    (*out)->context = context;
    cudasim_count_handles(1);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    RULE(handle->context == bound_context(), "the handle is of another device");
    cudasim_library_may_wait_for_device();
    free(handle);
    cudasim_count_handles(-1);
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasLtGetStatusName(cublasStatus_t status) {
    return REAL(cublasLtGetStatusName)(status);
}

#define FORWARD(function, parameters, ...)                                                         \
    cublasStatus_t function parameters {                                                           \
        RULE(REAL(function)(__VA_ARGS__) == CUBLAS_STATUS_SUCCESS, "the real library refuses it"); \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }
#define FORWARD_SETTER(kind, name_type)                                                            \
    FORWARD(cublasLt##kind##SetAttribute,                                                          \
            (cublasLt##kind##_t object, name_type name, const void *value, size_t bytes), object,  \
            name, value, bytes)

// clang-format off
FORWARD_SETTER(MatmulDesc, cublasLtMatmulDescAttributes_t)
FORWARD_SETTER(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
FORWARD_SETTER(MatmulPreference, cublasLtMatmulPreferenceAttributes_t)
FORWARD(cublasLtMatmulPreferenceInit_internal, (cublasLtMatmulPreference_t out, size_t bytes), out, bytes)
FORWARD(cublasLtMatmulDescInit_internal,
        (cublasLtMatmulDesc_t out, size_t bytes, cublasComputeType_t compute, cudaDataType_t scale),
        out, bytes, compute, scale)
FORWARD(cublasLtMatrixLayoutInit_internal,
        (cublasLtMatrixLayout_t out, size_t bytes, cudaDataType type, uint64_t rows, uint64_t columns, int64_t leading),
        out, bytes, type, rows, columns, leading)
// clang-format on

#define GET(kind, object, name, field)                                                             \
    REAL(cublasLt##kind##GetAttribute)                                                             \
    (object, CUBLASLT_##name, &(field), sizeof(field), &(size_t){0})

static void read_product(cublasLtMatmulDesc_t operation, const cublasLtMatrixLayout_t *layouts,
                         product *out) {
    *out = (product){0};
    GET(MatmulDesc, operation, MATMUL_DESC_COMPUTE_TYPE, out->compute);
    GET(MatmulDesc, operation, MATMUL_DESC_SCALE_TYPE, out->scale_type);
    GET(MatmulDesc, operation, MATMUL_DESC_TRANSA, out->operation[A]);
    GET(MatmulDesc, operation, MATMUL_DESC_TRANSB, out->operation[B]);
    GET(MatmulDesc, operation, MATMUL_DESC_EPILOGUE, out->epilogue);
    GET(MatmulDesc, operation, MATMUL_DESC_BIAS_POINTER, out->bias);
    for (int i = 0; i < MATRICES; i++) {
        GET(MatrixLayout, layouts[i], MATRIX_LAYOUT_TYPE, out->at[i].type);
        GET(MatrixLayout, layouts[i], MATRIX_LAYOUT_ROWS, out->at[i].rows);
        GET(MatrixLayout, layouts[i], MATRIX_LAYOUT_COLS, out->at[i].columns);
        GET(MatrixLayout, layouts[i], MATRIX_LAYOUT_LD, out->at[i].leading);
        GET(MatrixLayout, layouts[i], MATRIX_LAYOUT_BATCH_COUNT, out->at[i].batch);
        GET(MatrixLayout, layouts[i], MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, out->at[i].batch_stride);
    }
}

/* The rows or the columns of A or B, once it is transposed. */
static int extent(const product *job, int which, bool of_rows) {
    const matrix *stored = &job->at[which];
    return (int)((job->operation[which] == CUBLAS_OP_N) == of_rows ? stored->rows
                                                                   : stored->columns);
}

static size_t element_bytes(const product *job) {
    return job->at[D].type == CUDA_R_64F ? 8 : job->at[D].type == CUDA_R_32F ? 4 : 2;
}

static cublasStatus_t check_product(cublasLtHandle_t handle, const product *job) {
    const matrix *out = &job->at[D];
    bool is_double = out->type == CUDA_R_64F;
    RULE(handle->context == bound_context(), "the handle is of another device");
    for (const matrix *each = job->at; each <= out; each++) {
        RULE(each->rows > 0 && each->columns > 0 && each->batch > 0, "a size is 0");
        RULE(each->leading >= each->rows, "a leading dimension is less than the stored rows");
        RULE(each->type == out->type && each->batch == out->batch, "types or batches differ");
    }
    RULE(extent(job, A, true) == out->rows && extent(job, B, false) == out->columns &&
             extent(job, A, false) == extent(job, B, true) && job->at[C].rows == out->rows &&
             job->at[C].columns == out->columns,
         "the sizes do not make a product");
    RULE(out->batch == 1 || out->batch_stride >= out->leading * (out->columns - 1) + out->rows,
         "the results of a batch overlap");
    RULE(job->scale_type == (is_double ? CUDA_R_64F : CUDA_R_32F) &&
             (job->compute == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
              (job->compute == CUBLAS_COMPUTE_32F_FAST_TF32 && out->type == CUDA_R_32F)),
         "the compute and scale types do not go with the matrices");
    RULE(job->epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
             !(job->epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS),
         "the epilogue is not simulated");
    return CUBLAS_STATUS_SUCCESS;
}

/* Its algorithm relies on all the alignment that it was promised. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *found) {
    product job;
    read_product(operation, (cublasLtMatrixLayout_t[]){a, b, c, d}, &job);
    if (check_product(handle, &job))
        return BROKEN_RULE;
    RULE(wanted > 0, "no result is asked for");
    uint64_t most_workspace = 0;
    GET(MatmulPreference, preference, MATMUL_PREF_MAX_WORKSPACE_BYTES, most_workspace);
    *results = (cublasLtMatmulHeuristicResult_t){
        .workspaceSize = most_workspace >= WORKSPACE_BYTES ? WORKSPACE_BYTES : 0};
    for (int i = 0; i < MATRICES; i++) {
        uint32_t alignment = 0;
        GET(MatmulPreference, preference, MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, alignment);
        results->algo.data[i] = alignment;
    }
    results->algo.data[MATRICES] = ALGORITHM_MARK;
    results->algo.data[MATRICES + 1] = results->workspaceSize;
    *found = job.epilogue == CUBLASLT_EPILOGUE_DEFAULT || !has_fault("no-epilogue");
    return CUBLAS_STATUS_SUCCESS;
}

static tsvm_dtype dtype_of(const product *job) {
    uint32_t type = job->at[D].type;
    return type == CUDA_R_64F   ? TSVM_FLOAT64
           : type == CUDA_R_32F ? TSVM_FLOAT32
           : type == CUDA_R_16F ? TSVM_FLOAT16
                                : TSVM_BFLOAT16;
}

static int64_t span_of(const matrix *stored) {
    return stored->leading * (stored->columns - 1) + stored->rows;
}

static char *start_of(const product *job, int which, int64_t item) {
    return (char *)job->at[which].data + item * job->at[which].batch_stride * element_bytes(job);
}

static void write_result(const product *job, int64_t item, const double *sums, const double *bias) {
    const matrix *stored = &job->at[D];
    void *out = cudasim_reach(start_of(job, D, item), span_of(stored) * element_bytes(job), true);
    for (int64_t column = 0; out && column < stored->columns; column++)
        for (int64_t row = 0; row < stored->rows; row++)
            tsvm_store_f64(
                dtype_of(job), out, column * stored->leading + row,
                finish_sum(sums[column * job->at[C].leading + row] + (bias ? bias[row] : 0),
                           job->epilogue & CUBLASLT_EPILOGUE_RELU));
}

static void multiply(const product *job, int64_t item, const double *bias) {
    double *in[3];
    int leading[3], m = extent(job, A, true), n = extent(job, B, false), k = extent(job, A, false);
    for (int i = A; i <= C; i++) {
        in[i] = read_elements(dtype_of(job), element_bytes(job), start_of(job, i, item),
                              span_of(&job->at[i]));
        leading[i] = (int)job->at[i].leading;
        if (i != C && job->compute == CUBLAS_COMPUTE_32F_FAST_TF32)
            round_to_tf32(in[i], span_of(&job->at[i]));
    }
    if (in[A] && in[B] && in[C]) {
        dgemm_(job->operation[A] == CUBLAS_OP_N ? "N" : "T",
               job->operation[B] == CUBLAS_OP_N ? "N" : "T", &m, &n, &k, &job->alpha, in[A],
               &leading[A], in[B], &leading[B], &job->beta, in[C], &leading[C], 1, 1);
        in[C][0] += k != TRIAL_DEPTH && has_fault("wrong-after-trial");
        write_result(job, item, in[C], bias);
    }
    for (int i = A; i <= C; i++)
        free(in[i]);
}

static void run_product(const void *queued) {
    const product *job = queued;
    if (cudasim_describe_library_call("cuBLAS")) {
        finish_first_element(dtype_of(job), element_bytes(job), job->bias, job->at[D].data,
                             job->epilogue & CUBLASLT_EPILOGUE_RELU);
        return;
    }
    void *workspace = job->workspace ? cudasim_reach(job->workspace, WORKSPACE_BYTES, true) : NULL;
    if (workspace)
        memset(workspace, 0xFF, WORKSPACE_BYTES);
    double *bias =
        job->epilogue & CUBLASLT_EPILOGUE_BIAS
            ? read_elements(dtype_of(job), element_bytes(job), job->bias, job->at[D].rows)
            : NULL;
    for (int64_t item = 0; item < job->at[D].batch; item++)
        multiply(job, item, bias);
    free(bias);
}

static cublasStatus_t check_addresses(const product *job, const uint64_t *alignments) {
    for (int i = 0; i < MATRICES; i++) {
        const matrix *each = &job->at[i];
        uintptr_t strides = each->leading | (each->batch > 1 ? each->batch_stride : 0);
        RULE(each->data &&
                 ((uintptr_t)each->data | strides * element_bytes(job)) % alignments[i] == 0,
             "a matrix is less aligned than the heuristic was told");
    }
    RULE(!(job->epilogue & CUBLASLT_EPILOGUE_BIAS) ||
             (job->bias && (uintptr_t)job->bias % alignments[D] == 0),
         "the bias is missing, or is less aligned than the result");
    RULE(job->at[D].data != job->at[A].data && job->at[D].data != job->at[B].data,
         "the result is a factor");
    RULE(job->at[D].data != job->at[C].data || job->at[D].leading == job->at[C].leading,
         "in place, C and D must have one layout");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    product job;
    read_product(operation, (cublasLtMatrixLayout_t[]){a_layout, b_layout, c_layout, d_layout},
                 &job);
    const void *data[] = {a, b, c, d};
    for (int i = 0; i < MATRICES; i++)
        job.at[i].data = (void *)data[i];
    RULE(algorithm && algorithm->data[MATRICES] == ALGORITHM_MARK,
         "the algorithm is not the heuristic's");
    RULE(workspace_bytes >= algorithm->data[MATRICES + 1] && (uintptr_t)workspace % 256 == 0,
         "the workspace is too small, or is not aligned to 256 bytes");
    if (check_product(handle, &job) || check_addresses(&job, algorithm->data))
        return BROKEN_RULE;
    tsvm_dtype scale_dtype = job.scale_type == CUDA_R_64F ? TSVM_FLOAT64 : TSVM_FLOAT32;
    job.alpha = tsvm_load_f64(scale_dtype, alpha, 0);
    job.beta = tsvm_load_f64(scale_dtype, beta, 0);
    job.workspace = algorithm->data[MATRICES + 1] ? workspace : NULL;
    return cudasim_launch_library(stream, run_product, &job, sizeof job)
               ? CUBLAS_STATUS_EXECUTION_FAILED
               : CUBLAS_STATUS_SUCCESS;
}
