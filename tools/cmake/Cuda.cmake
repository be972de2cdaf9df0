# The CUDA back end. It needs the toolkit to build, and only the driver to run.
find_package(CUDAToolkit 12 QUIET)
option(TSVM_CUDA "Build the CUDA back end" ${CUDAToolkit_FOUND})
set(tsvm_sources_without_cuda ops/dispatch/absent.c loader/passes/place/absent.c)
if(NOT TSVM_CUDA)
  tsvm_add_objects(tsvm_cuda ${tsvm_sources_without_cuda})
  return()
endif()
find_package(CUDAToolkit 12 REQUIRED)

set(tsvm_default_cubins 80 90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND tsvm_default_cubins 120)
endif()
set(TSVM_CUDA_CUBINS "${tsvm_default_cubins}" CACHE STRING
    "GPU architectures to compile kernels for; the driver compiles the PTX for any other")

set(tsvm_nvcc_flags -std=c++17 -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/vm/include
    --diag-suppress=177) # shared headers hold static functions that a kernel does not use
if(TSVM_WARNINGS_AS_ERRORS)
  list(APPEND tsvm_nvcc_flags -Werror=all-warnings)
endif()

# Compiles a .cu file to PTX for compute capability 7.5 and any later one that follows, and for each
# cubin the newest PTX that suits it. Appends to the list `sources` a C file that defines the bytes
# from `symbol` to `symbol`_end: the fatbin of them all, in gzip's format.
function(tsvm_embed_kernels sources symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/kernels)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/kernels/${symbol})
  set(targets 75 ${ARGN})
  foreach(target ${targets})
    # The -c changes nothing, but ccache needs it.
    add_custom_command(OUTPUT ${stem}.${target}.ptx DEPENDS ${file} DEPFILE ${stem}.${target}.d VERBATIM
      COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} ${tsvm_nvcc_flags}
              -arch=compute_${target} -MD -MF ${stem}.${target}.d -c -ptx ${file} -o ${stem}.${target}.ptx)
    list(APPEND parts ${stem}.${target}.ptx)
    list(APPEND images --image3=kind=ptx,sm=${target},file=${stem}.${target}.ptx)
  endforeach()
  foreach(architecture ${TSVM_CUDA_CUBINS})
    foreach(target ${targets})
      if(target LESS_EQUAL architecture)
        set(ptx ${stem}.${target}.ptx)
      endif()
    endforeach()
    add_custom_command(OUTPUT ${stem}.${architecture}.cubin DEPENDS ${ptx} VERBATIM
      COMMAND ${CUDAToolkit_BIN_DIR}/ptxas -arch=sm_${architecture} ${ptx} -o ${stem}.${architecture}.cubin)
    list(APPEND parts ${stem}.${architecture}.cubin)
    list(APPEND images --image3=kind=elf,sm=${architecture},file=${stem}.${architecture}.cubin)
  endforeach()
  file(CONFIGURE OUTPUT ${stem}.cmake CONTENT
    "file(ARCHIVE_CREATE OUTPUT [[${stem}.gz]] PATHS [[${stem}.fatbin]] FORMAT raw COMPRESSION GZip)")
  add_custom_command(OUTPUT ${stem}.gz DEPENDS ${parts} BYPRODUCTS ${stem}.fatbin VERBATIM
    COMMAND ${CUDAToolkit_BIN_DIR}/fatbinary --create=${stem}.fatbin -64 -compress=false ${images}
    COMMAND ${CMAKE_COMMAND} -P ${stem}.cmake)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.c.in ${stem}.c @ONLY)
  set_source_files_properties(${stem}.c PROPERTIES OBJECT_DEPENDS ${stem}.gz)
  set(${sources} ${${sources}} ${stem}.c PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS
  ops/compute/cuda/*.c ops/dispatch/*.c loader/passes/place/*.c)
list(FILTER cuda_sources EXCLUDE REGEX "/absent\\.c$")
# A vendor's library is opened at run time, and only its header is needed here.
find_path(TSVM_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NOT TSVM_CUDNN_INCLUDE_DIR)
  message(STATUS "tsvm will not use cuDNN: cudnn_graph.h is missing")
  list(FILTER cuda_sources EXCLUDE REGEX "/vendors/cudnn[a-z_]*\\.c$")
endif()
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS ops/compute/cuda/kernels/*.cu)
foreach(file ${kernel_files})
  get_filename_component(name ${file} NAME_WE)
  set(later_target "")
  if(name MATCHES "^mma_")
    set(later_target 80)
  endif()
  tsvm_embed_kernels(cuda_sources tsvm_kernels_${name} ${file} ${later_target})
endforeach()
tsvm_add_objects(tsvm_cuda ${cuda_sources})
target_include_directories(tsvm_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
if(TSVM_CUDNN_INCLUDE_DIR)
  target_include_directories(tsvm_cuda SYSTEM PRIVATE ${TSVM_CUDNN_INCLUDE_DIR})
  target_compile_definitions(tsvm_internals INTERFACE TSVM_HAS_CUDNN)
endif()
