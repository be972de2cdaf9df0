/* What tsvm's own kernels do on an H100 at real shapes, with and without the vendors' libraries. */
#include "tests/cuda/networks.h"

static const char *const *const settings[] = {NULL, OPTIONS("cuda.cublas=off", "cuda.cudnn=off")};
static const tsvm_dtype dtypes[] = {TSVM_FLOAT32, TSVM_FLOAT16, TSVM_BFLOAT16};
static const int64_t batches[] = {1, 64};

static void expect_no_more_launches_than_float32(const char *name, const char *const *options) {
    size_t counts[3][2];
    for (int d = 0; d < 3; d++) {
        network model = network_open(name, dtypes[d], options);
        for (int b = 0; b < 2; b++) {
            counts[d][b] = network_launches(&model, batches[b]).count;
            cr_expect(counts[d][b] > 0 && counts[d][b] <= counts[0][b],
                      "%s in %s at batch %d takes %zu launches, against %zu", name,
                      tsvm_dtype_name(dtypes[d]), (int)batches[b], counts[d][b], counts[0][b]);
        }
        rig_close(&model.open);
    }
}

Test(counts, half_types_take_no_more_launches) {
    for (size_t i = 0; i < TSVM_COUNT_OF(settings); i++) {
        expect_no_more_launches_than_float32("resnet50", settings[i]);
        expect_no_more_launches_than_float32("bert", settings[i]);
    }
}

static void expect_enough_blocks(const char *name, tsvm_dtype dtype, const char *const *options) {
    network model = network_open(name, dtype, options);
    for (int b = 0; b < 2; b++) {
        launches all = network_launches(&model, batches[b]);
        size_t large = 0;
        for (const cudasim_launch *each = all.items; each < all.items + all.count; each++) {
            /* A library's call has no grid that can be seen. */
            if (each->bytes_read <= 1000000 || each->blocks == 0)
                continue;
            large++;
            cr_expect_geq(each->blocks, 64, "%s in %s at batch %d: %s reads %d bytes on %d blocks",
                          name, tsvm_dtype_name(dtype), (int)batches[b], each->name,
                          (int)each->bytes_read, (int)each->blocks);
        }
        cr_expect(large > 0 || !options, "%s", name);
    }
    rig_close(&model.open);
}

Test(counts, no_kernel_reads_a_megabyte_on_few_blocks) {
    for (const char *const *name = five_networks; *name; name++)
        for (size_t i = 0; i < TSVM_COUNT_OF(settings); i++)
            for (size_t d = 0; d < TSVM_COUNT_OF(dtypes); d++)
                expect_enough_blocks(*name, dtypes[d], settings[i]);
}
