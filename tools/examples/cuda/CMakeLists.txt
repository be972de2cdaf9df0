# A custom CUDA operator. Unlike tsvm itself, it links the driver.
find_program(TSVM_BIN2C bin2c HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
set(kernel ${CMAKE_CURRENT_SOURCE_DIR}/scale.cu)
add_custom_command(OUTPUT scale_ptx.h DEPENDS ${kernel} BYPRODUCTS scale.ptx
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -arch=compute_75 -ptx ${kernel} -o scale.ptx
  COMMAND ${TSVM_BIN2C} --static --const --padd 0 --name scale_ptx scale.ptx > scale_ptx.h)

add_executable(example_cuda_operator custom_operator.c scale_ptx.h)
target_include_directories(example_cuda_operator PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(example_cuda_operator PRIVATE tsvm CUDA::cuda_driver Threads::Threads)
# The toolkit's stub of the driver is for linking only.
set_target_properties(example_cuda_operator PROPERTIES SKIP_BUILD_RPATH ON
  OUTPUT_NAME cuda_operator RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
add_dependencies(examples example_cuda_operator)
