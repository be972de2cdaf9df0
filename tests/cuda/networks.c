/* See networks.h. */
#include "tests/cuda/networks.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

const char *const eleven_classifiers[] = {"alexnet",         "vgg16",
                                          "resnet152",       "densenet201",
                                          "wide_resnet50_2", "squeezenet1_0",
                                          "mobilenet_v2",    "mnasnet1_0",
                                          "inception_v3",    "shufflenet_v2_x1_0",
                                          "resnext50_32x4d", NULL};
const char *const five_networks[] = {"resnet50", "efficientnet_b0", "bert",
                                     "unet",     "decoder",         NULL};

/* Into a file with holes for its zeros. */
static void unpack(const char *name, tsvm_dtype dtype, int target) {
    char path[512];
    snprintf(path, sizeof path, "%s/tests/fixtures/networks/%s.%s.gz", TSVM_SOURCE_DIR, name,
             tsvm_dtype_name(dtype));
    gzFile source = gzopen(path, "rb");
    cr_assert_not_null(source, "%s", path);
    struct {
        uint32_t offset, length;
    } part;
    while (gzread(source, &part, sizeof part) == sizeof part) {
        char *bytes = malloc(part.length);
        cr_assert_eq(gzread(source, bytes, part.length), (int)part.length);
        cr_assert_eq(pwrite(target, bytes, part.length, part.offset), (ssize_t)part.length);
        free(bytes);
    }
    gzclose(source);
}

network network_open(const char *name, tsvm_dtype dtype, const char *const *options) {
    setenv("CUDASIM_MULTIPROCESSORS", "132", 0);
    setenv("CUDASIM_DRY_RUN", "", 0);
    /* With no pool, an allocation is as large as its tensor. */
    const char *all[16] = {"device=cuda", "cuda.pool=off", "mmap=true", "verify=false"};
    for (size_t i = 4; options && *options && i + 1 < TSVM_COUNT_OF(all); i++)
        all[i] = *options++;
    char path[] = "/tmp/tsvm-network-XXXXXX";
    int file = mkstemp(path);
    cr_assert_geq(file, 0);
    unpack(name, dtype, file);
    close(file);
    network model = {rig_open_file(path, all), name, dtype};
    unlink(path);
    return model;
}

static void free_on_gpu(void *address) {
    cuMemFree((CUdeviceptr)address);
}

/* A dry run's new memory is zeros. */
static tsvm_value *zeros_on_gpu(const network *model, tsvm_dtype dtype, const int64_t *sizes,
                                size_t rank) {
    size_t bytes = tsvm_dtype_size(dtype);
    for (size_t d = 0; d < rank; d++)
        bytes *= sizes[d];
    CUcontext context;
    CUdeviceptr address;
    cr_assert(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context) &&
              !cuMemAlloc(&address, bytes) && !cuDevicePrimaryCtxRelease(0));
    tsvm_value *tensor;
    OK(tsvm_context_wrap_tensor(model->open.context, "cuda", dtype, sizes, NULL, rank,
                                (void *)address, free_on_gpu, (void *)address, &tensor));
    return tensor;
}
#define ZEROS(model, dtype, ...)                                                                   \
    zeros_on_gpu(model, dtype, (int64_t[]){__VA_ARGS__}, TSVM_COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void make_arguments(const network *model, int64_t batch, tsvm_value **args) {
    const char *name = model->name;
    int64_t side = !strcmp(name, "unet") ? 256 : !strcmp(name, "inception_v3") ? 299 : 224;
    if (!strcmp(name, "bert")) {
        args[0] = ZEROS(model, TSVM_INT64, batch, 128);
        args[1] = ZEROS(model, TSVM_INT64, batch, 128);
    } else if (!strcmp(name, "decoder")) {
        args[0] = ZEROS(model, TSVM_INT64, batch, 1);
        args[1] = ZEROS(model, model->dtype, 12, 2, batch, 12, 1024, 64);
        args[2] = INTS(&model->open, "cuda", 1023);
    } else {
        args[0] = ZEROS(model, model->dtype, batch, 3, side, side);
    }
}

launches network_launches(const network *model, int64_t batch) {
    tsvm_value *args[4] = {NULL}, *result;
    launches all;
    make_arguments(model, batch, args);
    /* The first call also tries the libraries. */
    for (int call = 0; call < 2; call++) {
        OK(rig_try(&model->open, NULL, args, &result));
        tsvm_value_free(result);
        all.items = cudasim_take_launches(&all.count);
    }
    for (size_t i = 0; args[i]; i++)
        tsvm_value_free(args[i]);
    return all;
}

int64_t count_launches(launches all, const char *name) {
    int64_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        count += !strncmp(all.items[i].name, name, strlen(name));
    return count;
}
