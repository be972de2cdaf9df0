# The simulated driver, cudasim/libcuda.so.1 in the build folder. It is never installed.
if(NOT TSVM_CUDA)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS driver/*.c ptx/*.c)
add_library(cudasim SHARED ${sources})
target_include_directories(cudasim PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(cudasim SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cudasim PRIVATE Threads::Threads m)
target_link_options(cudasim PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(cudasim PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cudasim)

# It stands in for hardware, so it is fast in every kind of build, and it rounds only where PTX does.
target_compile_options(cudasim PRIVATE -O2 -fno-sanitize=all -fno-semantic-interposition
                       -ftree-vectorize -fopenmp-simd -ffp-contract=off -fno-trapping-math)
target_compile_options(cudasim PRIVATE $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
set_source_files_properties(ptx/scalar.c PROPERTIES COMPILE_OPTIONS -frounding-math)
include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native TSVM_HAS_MARCH_NATIVE)
if(TSVM_HAS_MARCH_NATIVE)
  target_compile_options(cudasim PRIVATE -march=native)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS tests/*.c)
tsvm_embed_kernels(test_sources cudasim_test_kernels tests/kernels.cu)
add_executable(test_cudasim ${test_sources})
target_link_libraries(test_cudasim PRIVATE cudasim tsvm_test_settings)
target_compile_options(test_cudasim PRIVATE -ffp-contract=off)
add_test(NAME cudasim COMMAND test_cudasim)
