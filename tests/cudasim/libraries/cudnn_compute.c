/* Computes the cuDNN stand-in's convolutions, by their definition. */
#include "tests/cudasim/libraries/cudnn.h"
#include "tests/cudasim/libraries/stand_in.h"

static tsvm_dtype dtype_of(const dnn_tensor *tensor) {
    return tensor->type == CUDNN_DATA_FLOAT  ? TSVM_FLOAT32
           : tensor->type == CUDNN_DATA_HALF ? TSVM_FLOAT16
                                             : TSVM_BFLOAT16;
}

static size_t element_bytes(const dnn_tensor *tensor) {
    return tensor->type == CUDNN_DATA_FLOAT ? 4 : 2;
}

static int64_t span_of(const dnn_tensor *tensor) {
    int64_t span = 1;
    for (int d = 0; d < tensor->rank; d++)
        span += (tensor->size[d] - 1) * tensor->stride[d];
    return span;
}

/* A size of 1 is broadcast. */
static int64_t offset_of(const dnn_tensor *tensor, const int64_t *position) {
    int64_t offset = 0;
    for (int d = 0; d < tensor->rank; d++)
        offset += tensor->size[d] > 1 ? position[d] * tensor->stride[d] : 0;
    return offset;
}

/* Steps through the dimensions from `first` on. False once it has come round. */
static bool advance(const dnn_tensor *tensor, int first, int64_t *position) {
    for (int64_t d = tensor->rank - 1; d >= first; d--) {
        if (++position[d] < tensor->size[d])
            return true;
        position[d] = 0;
    }
    return false;
}

static double convolve_at(const dnn_convolution *job, double *const *elements,
                          const int64_t *place) {
    const dnn_tensor *input = &job->tensors[DNN_INPUT], *weight = &job->tensors[DNN_WEIGHT];
    int64_t channels = weight->size[1], filters = weight->size[0] / (input->size[1] / channels);
    int64_t tap[5] = {place[1]}, source[5] = {place[0], place[1] / filters * channels};
    double sum = 0;
    do {
        bool inside = true;
        for (int d = 2; d < input->rank; d++) {
            source[d] =
                place[d] * job->stride[d - 2] + tap[d] * job->dilation[d - 2] - job->padding[d - 2];
            inside &= source[d] >= 0 && source[d] < input->size[d];
        }
        int64_t from = offset_of(input, source), of = offset_of(weight, tap);
        for (int64_t c = 0; inside && c < channels; c++)
            sum += elements[DNN_INPUT][from + c * input->stride[1]] *
                   elements[DNN_WEIGHT][of + c * weight->stride[1]];
    } while (advance(weight, 2, tap));
    return sum;
}

/* The sum over each element of the input whose window, in the output, has a tap at `place`. */
static double gather_gradient_at(const dnn_convolution *job, double *const *elements,
                                 const int64_t *place) {
    const dnn_tensor *input = &job->tensors[DNN_INPUT], *weight = &job->tensors[DNN_WEIGHT];
    int64_t channels = weight->size[1];
    int64_t filters = weight->size[0] / (job->tensors[DNN_OUT].size[1] / channels);
    int64_t first = place[1] / channels * filters;
    int64_t tap[5] = {first, place[1] % channels}, source[5] = {place[0], first};
    double sum = 0;
    do {
        bool inside = true;
        for (int d = 2; d < input->rank; d++) {
            int64_t start = place[d] + job->padding[d - 2] - tap[d] * job->dilation[d - 2];
            source[d] = start / job->stride[d - 2];
            inside &= start >= 0 && start % job->stride[d - 2] == 0 && source[d] < input->size[d];
        }
        int64_t from = offset_of(input, source), of = offset_of(weight, tap);
        for (int64_t f = 0; inside && f < filters; f++)
            sum += elements[DNN_INPUT][from + f * input->stride[1]] *
                   elements[DNN_WEIGHT][of + f * weight->stride[0]];
    } while (advance(weight, 2, tap));
    return sum;
}

static void run_convolution(const void *queued) {
    const dnn_convolution *job = queued;
    const dnn_tensor *out = &job->tensors[DNN_OUT];
    if (cudasim_describe_library_call(job->is_fallback ? "cuDNN, unranked" : "cuDNN")) {
        const dnn_tensor *terms = &job->tensors[DNN_FIRST_TERM];
        finish_first_element(dtype_of(out), element_bytes(out), terms[terms[1].data != NULL].data,
                             out->data, job->has_relu);
        return;
    }
    void *target = cudasim_reach(out->data, span_of(out) * element_bytes(out), true);
    bool can_run = target && (!job->workspace_bytes ||
                              cudasim_reach(job->workspace, job->workspace_bytes, true));
    double *elements[DNN_TENSORS] = {0};
    for (int i = 0; i < DNN_TENSORS; i++) {
        const dnn_tensor *each = &job->tensors[i];
        if (i == DNN_OUT || !each->alignment)
            continue;
        elements[i] = read_elements(dtype_of(each), element_bytes(each), each->data, span_of(each));
        can_run &= elements[i] != NULL;
        if (i < DNN_OUT && job->uses_tensor_cores && each->type == CUDNN_DATA_FLOAT)
            round_to_tf32(elements[i], span_of(each));
    }
    for (int64_t place[5] = {0}; can_run; can_run = advance(out, 0, place)) {
        double sum = (job->is_transposed ? gather_gradient_at : convolve_at)(job, elements, place);
        for (int i = DNN_FIRST_TERM; i < DNN_TENSORS; i++)
            sum += elements[i] ? elements[i][offset_of(&job->tensors[i], place)] : 0;
        if (job->has_relu && job->uses_tensor_cores && isnan(sum) &&
            has_fault("tensor-cores-drop-nan"))
            sum = 0;
        tsvm_store_f64(dtype_of(out), target, offset_of(out, place),
                       finish_sum(sum, job->has_relu));
    }
    for (int i = 0; i < DNN_TENSORS; i++)
        free(elements[i]);
}

CUresult dnn_launch(CUstream stream, const dnn_convolution *job) {
    return cudasim_launch_library(stream, run_convolution, job, sizeof *job);
}
