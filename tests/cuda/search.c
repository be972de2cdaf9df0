/* cuBLAS and cuDNN are found where users have them, and their absence is told once. */
#include <stdio.h>

#include "tests/cuda/rig.h"

#ifdef TSVM_HAS_CUDNN
/* Empty files hide the libraries from the system's search, and the stand-ins lie as pip leaves them
 * in the environment `a [b]`. They refuse to start, so that each one that is found says so. */
static const char prologue[] =
    "work=$(mktemp -d) && cd $work && from='" TSVM_BUILD_DIR "/cudasim' prefix=\"$PWD/a [b]\" && "
    "site=\"$prefix/lib/python3.12/site-packages\" && "
    "mkdir -p hidden \"$prefix/bin\" \"$site/nvidia/cudnn/lib\" \"$site/nvidia/cu13/lib\" && "
    "cp -P \"$from\"/libcudnn_*.so.9 \"$site/nvidia/cudnn/lib\" && "
    "cp \"$from\"/libcublasLt.so.* \"$site/nvidia/cu13/lib\" && "
    "for file in \"$from\"/libcu*.so.*; do : > hidden/${file##*/}; done && "
    ": > hidden/libcublasLt.so.12 && cp \"$from/libcuda.so.1\" hidden";

/* `outcome` is what is said of each library, in order of the alphabet, and the exit status. */
static void expect_search(const char *change, const char *environment, const char *flags,
                          const char *outcome) {
    char command[4096];
    snprintf(command, sizeof command,
             "%s && %s && { env -i LD_LIBRARY_PATH=hidden CUDASIM_FAULT=no-handle %s '%s/runmodel' "
             "bench --workers 3 --seconds 0.01 --device cuda %s '%s' --calls '%s' 2>&1 >/dev/null; "
             "echo $?; } | sed -E 's/.* for (cu[A-Z]+) .*Create failed.*/\\1 found/; "
             "s/.* for (cu[A-Z]+) .*cuda.library_path.*(lib[a-zA-Z_]+).so.*/\\1 lacks \\2/' | "
             "LC_ALL=C sort -r | tr '\\n' ,; rm -r $work",
             prologue, change, environment, TSVM_BUILD_DIR, flags, FIXTURE("gpu_resnet.pt"),
             FIXTURE("gpu_resnet.calls.pt"));
    expect_printed(command, outcome);
}

#define BOTH "cuDNN found,cuBLAS found,0,"

Test(search, each_that_is_missing_is_named_once) {
    NEEDS(on_simulator());
    expect_search(":", "", "", "cuDNN lacks libcudnn_graph,cuBLAS lacks libcublasLt,0,");
    expect_search(":", "", "--option cuda.cudnn=off --option cuda.cublas=off", "0,");
}

Test(search, finds_them_where_pip_puts_them) {
    NEEDS(on_simulator());
    expect_search(":", "VIRTUAL_ENV=\"$prefix\"", "", BOTH);
    expect_search(":", "PATH=/nowhere:\"$prefix/bin\"", "", BOTH);
    expect_search(":", "PYTHONPATH=\"$site\"", "", BOTH);
}

Test(search, but_not_by_a_relative_path_in_the_environment) {
    NEEDS(on_simulator());
    expect_search(":", "PATH='a [b]/bin'", "--option cuda.cudnn=off",
                  "cuBLAS lacks libcublasLt,0,");
}

Test(search, or_in_the_folders_that_the_option_names) {
    NEEDS(on_simulator());
    expect_search(":", "", "--option cuda.library_path=\"$site\"", BOTH);
    expect_search(":", "", "--option cuda.library_path=\"hidden:$site/nvidia/cudnn/lib\"", BOTH);
}

Test(search, a_cudnn_that_would_abort_is_not_started) {
    NEEDS(on_simulator());
    expect_search("rm \"$site\"/nvidia/cudnn/lib/*precompiled*", "VIRTUAL_ENV=\"$prefix\"", "",
                  "cuDNN lacks libcudnn_engines_precompiled,cuBLAS found,0,");
    expect_search("rm \"$site\"/nvidia/cu13/lib/*", "VIRTUAL_ENV=\"$prefix\"", "",
                  "cuDNN lacks libcublasLt,cuBLAS lacks libcublasLt,0,");
}
#endif

Test(search, a_folder_that_does_not_exist_is_an_error) {
    tsvm_module *module;
    tsvm_status *status = tsvm_module_open(
        FIXTURE("gpu_resnet.pt"), OPTIONS("device=cuda", "cuda.library_path=/:/no/such"), &module);
    expect_contains(tsvm_status_message(status), "cuda.library_path, '/no/such' is no folder");
    tsvm_status_free(status);
}
