# The simulated driver, cudasim/libcuda.so.1 in the build folder. It is never installed.
if(NOT TSVM_CUDA)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS driver/*.c ptx/*.c)
add_library(cudasim_objects OBJECT ${sources})
set_target_properties(cudasim_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(cudasim_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(cudasim_objects SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

function(add_driver name exports folder)
  add_library(${name} SHARED)
  target_link_libraries(${name} PUBLIC cudasim_objects PRIVATE Threads::Threads m)
  target_link_options(${name} PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()
add_driver(cudasim exports.map cudasim)
# Without the controls, so that tests take it for a real driver: CI runs tools/gpu-check on this one.
add_driver(cudasim_plain exports-plain.map cudasim/plain)

# It stands in for hardware, so it is fast in every kind of build, and it rounds only where PTX does.
target_compile_options(cudasim_objects PRIVATE -O2 -fno-sanitize=all -fno-semantic-interposition
                       -ftree-vectorize -fopenmp-simd -ffp-contract=off -fno-trapping-math)
target_compile_options(cudasim_objects PRIVATE $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
set_source_files_properties(ptx/scalar.c PROPERTIES COMPILE_OPTIONS -frounding-math)
include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native TSVM_HAS_MARCH_NATIVE)
if(TSVM_HAS_MARCH_NATIVE)
  target_compile_options(cudasim_objects PRIVATE -march=native)
endif()

# A stand-in for a vendor's library lies beside the driver, and opens the real one by its path.
function(add_stand_in name version real)
  add_library(stand_in_${name} SHARED ${ARGN})
  target_include_directories(stand_in_${name} PRIVATE ${PROJECT_SOURCE_DIR}/vm/include)
  target_link_libraries(stand_in_${name} PRIVATE cudasim m ${CMAKE_DL_LIBS})
  target_link_options(stand_in_${name} PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_compile_definitions(stand_in_${name} PRIVATE
    REAL_LIBRARY="${real}" REAL_CUBLAS="${CUDA_cublasLt_LIBRARY}" DRIVER_STUB="${CUDA_cuda_driver_LIBRARY}")
  target_compile_options(stand_in_${name} PRIVATE -O2 -fno-sanitize=all)
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cudasim)
  add_dependencies(stand_ins stand_in_${name})
endfunction()

add_custom_target(stand_ins)
find_library(TSVM_BLAS_LIBRARY blas REQUIRED)
add_stand_in(cublasLt ${CUDAToolkit_VERSION_MAJOR} ${CUDA_cublasLt_LIBRARY} libraries/cublas.c)
target_link_libraries(stand_in_cublasLt PRIVATE ${TSVM_BLAS_LIBRARY})
if(TSVM_CUDNN_INCLUDE_DIR)
  find_library(TSVM_CUDNN_GRAPH_LIBRARY cudnn_graph HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
  add_stand_in(cudnn_graph 9 ${TSVM_CUDNN_GRAPH_LIBRARY} libraries/cudnn.c libraries/cudnn_compute.c)
  target_include_directories(stand_in_cudnn_graph SYSTEM PRIVATE ${TSVM_CUDNN_INCLUDE_DIR})
  # Nothing is called in cuDNN's other parts, but they must load.
  foreach(part heuristic engines_precompiled engines_runtime_compiled)
    add_custom_command(TARGET stand_in_cudnn_graph POST_BUILD VERBATIM COMMAND ${CMAKE_COMMAND} -E
      create_symlink libcudnn_graph.so.9 ${PROJECT_BINARY_DIR}/cudasim/libcudnn_${part}.so.9)
  endforeach()
endif()

file(GLOB test_sources CONFIGURE_DEPENDS tests/*.c)
tsvm_embed_kernels(kernels cudasim_test_kernels tests/kernels.cu 80)
add_library(cudasim_test_kernels STATIC ${kernels})
# Tests compute the kernels' functions on the host too.
target_compile_options(cudasim_test_kernels INTERFACE -ffp-contract=off)
add_executable(test_cudasim ${test_sources})
target_link_libraries(test_cudasim PRIVATE cudasim cudasim_test_kernels stand_in_cublasLt tsvm_test_settings)
add_test(NAME cudasim COMMAND test_cudasim)
