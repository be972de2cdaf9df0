/* What a dry run tells of real networks. */
#include <stdlib.h>

#include "tests/cuda/networks.h"

Test(counts, a_dry_run_describes_each_launch) {
    network resnet =
        network_open("resnet50", TSVM_FLOAT32, OPTIONS("cuda.cublas=off", "cuda.cudnn=off"));
    launches all = network_launches(&resnet, 64);
    cr_expect_geq(all.count, 54);
    cr_expect_geq(all.items[0].blocks, 132);
    cr_expect_geq(all.items[0].bytes_read, 64 * 3 * 224 * 224 * 4);
    rig_close(&resnet.open);
}

Test(counts, and_counts_what_a_small_grid_really_reads) {
    setenv("CUDASIM_MULTIPROCESSORS", "1", 1);
    setenv("CUDASIM_DRY_RUN", "", 1);
    rig open = rig_open(NULL,
                        "def forward(self, rows: int) -> Tensor:\n"
                        "  return torch.neg(torch.slice(torch.empty([1000, 1000]), 0, 0, rows))",
                        OPTIONS("device=cuda"), NULL);
    for (int64_t rows = 10; rows < 1000; rows *= 30) {
        tsvm_value *argument, *result;
        launches all;
        OK(tsvm_value_new_int(rows, &argument));
        OK(rig_try(&open, NULL, ARGS(argument), &result));
        all.items = cudasim_take_launches(&all.count);
        cr_expect_eq(all.items[all.count - 1].bytes_read, rows * 4000);
        tsvm_value_free(result);
        tsvm_value_free(argument);
    }
    rig_close(&open);
}
