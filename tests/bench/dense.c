/* Times gemm and conv on common layer shapes, as a share of the core's peak. That is measured
 * around each call, since a shared machine's speed wanders.
 *
 *     bench_dense [NAME_PART [THREADS]]
 *
 * Each call takes another copy of the weights, so that they come from memory as a large model's
 * do. GFLOP/s count the direct algorithm's operations, which is why Winograd passes 100%. */
#include <stdio.h>
#include <stdlib.h>

#include "ops/compute/cpu/isa.h"
#include "ops/compute/cpu/product/services.h"
#include "ops/compute/primitives/primitives.h"
#include "tests/bench/peak.h"

enum { COLD_BYTES = 96 << 20, MOST_COPIES = 128, MOST_CALLS = 2000, NS_PER_LAYER = 100000000 };
enum { RESIDUAL = 1, PROLOGUE = 2, PLANAR_INPUT = 4, UNPACKED = 8, DOUBLE = 16 };

/* A gemm has no kernel: its m, k and n are `side`, `inputs` and `outputs`. */
typedef struct {
    const char *name;
    int64_t side, inputs, outputs, kernel[2], stride, groups;
    int flags;
} layer;

static const layer layers[] = {
    {"gemm square", 1024, 1024, 1024},
    {"gemm square unpacked", 1024, 1024, 1024, .flags = UNPACKED},
    {"gemm square float64", 512, 512, 512, .flags = DOUBLE},
    {"gemm 128 tokens up", 128, 384, 1536},
    {"gemm 128 tokens down", 128, 1536, 384, .flags = RESIDUAL},
    {"gemm 50 tokens", 50, 768, 3072},
    {"gemm 16 tokens", 16, 384, 1536},
    {"gemm short depth", 1024, 96, 192},
    {"gemm short depth", 1024, 96, 192},
    {"gemm one row", 1, 4096, 4096},
    {"gemm one row unpacked", 1, 128, 128, .flags = UNPACKED},
    {"gemm attention head", 128, 32, 128, .flags = UNPACKED},
    {"pointwise 112 16>96", 112, 16, 96, {1, 1}, 1, 1},
    {"pointwise 56 144>24", 56, 144, 24, {1, 1}, 1, 1, RESIDUAL},
    {"pointwise 56 64>256", 56, 64, 256, {1, 1}, 1, 1, RESIDUAL},
    {"pointwise 56 256>64", 56, 256, 64, {1, 1}, 1, 1},
    {"pointwise 28 58>58", 28, 58, 58, {1, 1}, 1, 1},
    {"pointwise 28 128>512", 28, 128, 512, {1, 1}, 1, 1, RESIDUAL},
    {"pointwise 14 64>384", 14, 64, 384, {1, 1}, 1, 1},
    {"pointwise 14 256>1024", 14, 256, 1024, {1, 1}, 1, 1, RESIDUAL},
    {"pointwise 14 1024>256", 14, 1024, 256, {1, 1}, 1, 1},
    {"pointwise 14 norm 992>128", 14, 992, 128, {1, 1}, 1, 1, PROLOGUE},
    {"pointwise 7 2048>512", 7, 2048, 512, {1, 1}, 1, 1},
    {"3x3 224 64>64", 224, 64, 64, {3, 3}, 1, 1},
    {"3x3 112 128>128", 112, 128, 128, {3, 3}, 1, 1},
    {"3x3 56 256>256", 56, 256, 256, {3, 3}, 1, 1},
    {"3x3 56 64>64", 56, 64, 64, {3, 3}, 1, 1},
    {"3x3 56 128>32", 56, 128, 32, {3, 3}, 1, 1},
    {"3x3 54 16>64", 54, 16, 64, {3, 3}, 1, 1},
    {"3x3 28 512>512", 28, 512, 512, {3, 3}, 1, 1},
    {"3x3 28 128>128", 28, 128, 128, {3, 3}, 1, 1},
    {"3x3 14 256>256", 14, 256, 256, {3, 3}, 1, 1},
    {"3x3 14 128>32", 14, 128, 32, {3, 3}, 1, 1},
    {"3x3 7 512>512", 7, 512, 512, {3, 3}, 1, 1},
    {"3x3 28/2 256>256", 28, 256, 256, {3, 3}, 2, 1},
    {"3x3 28 128>128 float64", 28, 128, 128, {3, 3}, 1, 1, DOUBLE},
    {"3x3 128 64>3", 128, 64, 3, {3, 3}, 1, 1},
    {"3x3 128 32>1", 128, 32, 1, {3, 3}, 1, 1},
    {"5x5 27 64>192", 27, 64, 192, {5, 5}, 1, 1},
    {"1x7 17 160>160", 17, 160, 160, {1, 7}, 1, 1},
    {"stem 3x3/2", 224, 3, 32, {3, 3}, 2, 1, PLANAR_INPUT},
    {"stem 3x3", 224, 3, 64, {3, 3}, 1, 1, PLANAR_INPUT},
    {"stem 7x7/2", 224, 3, 64, {7, 7}, 2, 1, PLANAR_INPUT},
    {"stem 11x11/4", 224, 3, 64, {11, 11}, 4, 1, PLANAR_INPUT},
    {"depthwise 112/2 96", 112, 96, 96, {3, 3}, 2, 96},
    {"depthwise 56 144", 56, 144, 144, {3, 3}, 1, 144},
    {"depthwise 14 384", 14, 384, 384, {3, 3}, 1, 384},
    {"depthwise 5x5 14 480", 14, 480, 480, {5, 5}, 1, 480},
    {"depthwise 5x5 7 1152", 7, 1152, 1152, {5, 5}, 1, 1152},
    {"depthwise 7x7 56 96", 56, 96, 96, {7, 7}, 1, 96},
    {"depthwise 7x7 14 384", 14, 384, 384, {7, 7}, 1, 384},
    {"depthwise 7x7 7 768", 7, 768, 768, {7, 7}, 1, 768},
    {"grouped 56 32x4", 56, 128, 128, {3, 3}, 1, 32},
    {"grouped 28 32x8", 28, 256, 256, {3, 3}, 1, 32},
    {"grouped 14 32x16", 14, 512, 512, {3, 3}, 1, 32},
    {"grouped 14 20x8", 14, 160, 160, {3, 3}, 1, 20},
    {"grouped 28/2 32x8", 28, 256, 256, {3, 3}, 2, 32},
    {"grouped 28 8x16", 28, 128, 128, {3, 3}, 1, 8},
    {"grouped 14 14x24", 14, 336, 336, {3, 3}, 1, 14},
    {"grouped 7 37x24", 7, 888, 888, {3, 3}, 1, 37},
    {"grouped 7 32x32", 7, 1024, 1024, {3, 3}, 1, 32},
};

static void must(tsvm_status *status) {
    if (status) {
        fprintf(stderr, "%s\n", tsvm_status_message(status));
        exit(1);
    }
}

static void *numbers(tsvm_exec *exec, tsvm_dtype dtype, int64_t count) {
    void *data;
    must(tsvm_scratch(exec, (size_t)count, tsvm_element_size(dtype), &data));
    uint64_t random = (uint64_t)count;
    for (int64_t i = 0; i < count; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        double number = (double)(int64_t)random * 0x1p-64;
        if (dtype == TSVM_FLOAT32)
            ((float *)data)[i] = (float)number;
        else
            ((double *)data)[i] = number;
    }
    return data;
}

static tsvm_ncdhw image_of(tsvm_exec *exec, tsvm_dtype dtype, int64_t count, int64_t channels,
                           const int64_t side[2], bool planar) {
    int64_t area = side[0] * side[1], pixel = planar ? 1 : channels;
    return (tsvm_ncdhw){numbers(exec, dtype, count * channels * area),
                        {count, channels, 1, side[0], side[1]},
                        {channels * area, planar ? area : 1, 0, side[1] * pixel, pixel}};
}

/* A gemm is described as a convolution of one row. */
static tsvm_conv conv_of(tsvm_exec *exec, const layer *l) {
    bool is_gemm = l->kernel[0] == 0;
    int64_t stride = is_gemm ? 1 : l->stride, groups = is_gemm ? 1 : l->groups;
    int64_t kernel[2] = {tsvm_max(l->kernel[0], 1), tsvm_max(l->kernel[1], 1)};
    int64_t side[2] = {is_gemm ? 1 : l->side, l->side};
    int64_t out_side[2] = {tsvm_ceil_div(side[0], stride), tsvm_ceil_div(side[1], stride)};
    tsvm_dtype dtype = l->flags & DOUBLE ? TSVM_FLOAT64 : TSVM_FLOAT32;
    tsvm_conv conv = {
        .dtypes = tsvm_uniform_dtypes(dtype),
        .geometry = {{1, stride, stride}, {1, 1, 1}, {0, kernel[0] / 2, kernel[1] / 2}, groups},
        .input = image_of(exec, dtype, 1, l->inputs, side, l->flags & PLANAR_INPUT),
        .weight = image_of(exec, dtype, l->outputs, l->inputs / groups, kernel, true),
        .out = image_of(exec, dtype, 1, l->outputs, out_side, false),
        .epilogue.bias = numbers(exec, dtype, l->outputs),
    };
    if (dtype == TSVM_FLOAT32)
        conv.epilogue.activation = (tsvm_activation){TSVM_ACT_CLAMP, 0, INFINITY};
    if (l->flags & RESIDUAL)
        conv.epilogue.residual = numbers(exec, dtype, conv.out.stride[0]);
    if (l->flags & PROLOGUE) {
        conv.input_scale = conv.input_shift = numbers(exec, dtype, l->inputs);
        conv.input_activation = conv.epilogue.activation;
    }
    return conv;
}

static tsvm_status *run(tsvm_exec *exec, const layer *l, const tsvm_conv *conv) {
    if (l->kernel[0])
        return tsvm_cpu_conv(exec, conv);
    return tsvm_cpu_gemm(exec, &(tsvm_gemm){conv->dtypes,
                                            {1, 1},
                                            l->side,
                                            l->outputs,
                                            l->inputs,
                                            .a = {conv->input.data, l->inputs, 1},
                                            .b = {conv->weight.data, 1, l->inputs},
                                            .out = {conv->out.data, l->outputs, 1},
                                            .packed_b = conv->packed,
                                            .epilogue = conv->epilogue});
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, compare);
    return values[count / 2];
}

static void time_layer(tsvm_exec *exec, const layer *l) {
    tsvm_conv conv = conv_of(exec, l);
    int64_t weights = l->outputs * conv.weight.stride[0];
    int64_t copies = l->flags & UNPACKED ? 0 : tsvm_min(COLD_BYTES / 4 / weights + 1, MOST_COPIES);
    tsvm_value packed[MOST_COPIES];
    for (int64_t i = 0; i < copies; i++)
        must(tsvm_cpu_pack(exec, &conv, &packed[i]));

    double flops = 2.0 * (double)(weights * conv.out.size[3] * conv.out.size[4]);
    double units = exec->thread_count * (l->flags & DOUBLE ? 0.5 : 1);
    double times[MOST_CALLS], shares[MOST_CALLS];
    int64_t calls = 0;
    for (int64_t end = tsvm_now_ns() + NS_PER_LAYER;
         calls < 3 || (calls < MOST_CALLS && tsvm_now_ns() < end); calls++) {
        conv.packed = copies ? tsvm_packed_of(packed[calls % copies]) : NULL;
        double peak = measure_peak_gflops();
        int64_t start = tsvm_now_ns();
        must(run(exec, l, &conv));
        times[calls] = (double)(tsvm_now_ns() - start);
        shares[calls] = flops / times[calls] / fmax(peak, measure_peak_gflops()) / units;
    }
    double time = median(times, calls);
    printf("%-28s %10.1f %10.1f %8.1f %6.0f%%\n", l->name, times[0] / 1e3, time / 1e3, flops / time,
           100 * median(shares, calls));
    for (int64_t i = 0; i < copies; i++)
        tsvm_release(packed[i]);
    tsvm_exec_release_to(exec, 0);
}

int main(int argc, char **argv) {
    tsvm_settings settings = {.winograd = true};
    tsvm_exec exec;
    tsvm_heap *heap;
    must(tsvm_isa_choose(NULL, &settings.isa));
    settings.processor = tsvm_processor_under(settings.isa);
    must(tsvm_heap_new(true, 0, &heap));
    tsvm_heap_enter(heap);
    must(tsvm_exec_init(&exec, &settings, argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1));
    printf("%-28s %10s %10s %8s %7s\n", tsvm_isa_name(settings.isa), "best us", "median us",
           "GFLOP/s", "of peak");
    for (size_t i = 0; i < TSVM_COUNT_OF(layers); i++)
        if (argc < 2 || strstr(layers[i].name, argv[1]))
            time_layer(&exec, &layers[i]);
    tsvm_exec_finish(&exec);
    tsvm_heap_close(tsvm_heap_enter(NULL));
    return 0;
}
