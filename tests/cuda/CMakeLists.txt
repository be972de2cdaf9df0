# The CUDA back end's tests. They link the simulator, which the back end then finds as its driver.
if(NOT TSVM_CUDA)
  return()
endif()

file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ops/compute/cuda/kernels/*.cu)
list(TRANSFORM kernel_files REPLACE ".*/(.*)\\.cu" "IMAGE(\\1)")
list(JOIN kernel_files " " images)
add_library(cuda_test_settings INTERFACE)
target_compile_options(cuda_test_settings INTERFACE "-DTSVM_IMAGES=${images}")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_cuda ${sources})
target_link_libraries(test_cuda PRIVATE cudasim cuda_test_settings tsvm_test_support)
add_dependencies(test_cuda stand_ins examples runmodel)
add_test(NAME cuda COMMAND test_cuda)
