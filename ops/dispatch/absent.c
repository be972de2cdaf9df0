/* Takes the back end's place in a build without CUDA. */
#include "ops/dispatch/load.h"

const tsvm_op_def tsvm_boundary_ops[] = {{0}};

static tsvm_status *expect_cpu(const char *name) {
    tsvm_device device;
    TSVM_TRY(tsvm_device_parse(name, &device));
    if (device.kind != TSVM_CPU)
        return tsvm_error(TSVM_ERR_DEVICE, "can't use %s: tsvm was built without CUDA", name);
    return NULL;
}

tsvm_status *tsvm_devices_configure(const tsvm_device_options *chosen, const char *const *options,
                                    tsvm_settings *settings) {
    (void)settings;
    for (; options && *options; options++)
        if (strncmp(*options, TSVM_PLACE_PREFIX, strlen(TSVM_PLACE_PREFIX)) == 0)
            TSVM_TRY(expect_cpu(strchr(*options, '=') + 1));
    return expect_cpu(chosen->device);
}
