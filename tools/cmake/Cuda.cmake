# The CUDA back end.
tsvm_add_objects(tsvm_cuda ops/cuda/absent.c)
