/* The kernel of custom_operator.c. */
extern "C" __global__ void scale(float *out, const float *x, float factor, long long count) {
    long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at < count)
        out[at] = x[at] * factor;
}
