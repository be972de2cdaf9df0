# The library: `tsvm` is shared and `tsvm_static` is static, both from the same objects.
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(MSGPACK_LIBRARY NAMES msgpack-c msgpackc REQUIRED)
find_path(MSGPACK_INCLUDE_DIR msgpack.h REQUIRED)
find_library(JSON_C_LIBRARY json-c REQUIRED)
find_path(JSON_C_INCLUDE_DIR json-c/json_tokener.h REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(native_isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(native_isas neon)
endif()
set(TSVM_ISAS "${native_isas}" CACHE STRING
    "Instruction sets to build kernels for, beside the portable ones: avx2, avx512, neon, wide")
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
# Only tests use these. Their vectors fit no register, so their frames say nothing of real ones.
set(wide_flags -Wno-psabi -Wno-frame-larger-than)

# What code needs in order to include the internal headers.
add_library(tsvm_internals INTERFACE)
target_include_directories(tsvm_internals INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/vm/include ${MSGPACK_INCLUDE_DIR} ${JSON_C_INCLUDE_DIR})
target_link_libraries(tsvm_internals INTERFACE ZLIB::ZLIB)

function(tsvm_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE tsvm_internals)
  target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections ${tsvm_frame_limit})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  set(tsvm_objects ${tsvm_objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS vm/*.c ops/*.c serialize/*.c loader/*.c)
list(FILTER core_sources EXCLUDE REGEX "/(ops/compute/cpu/simd|ops/compute/cuda|ops/dispatch|loader/passes/place)/[^.]*\\.c$")
tsvm_add_objects(tsvm_core ${core_sources})
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  # Otherwise GCC merges the dispatch loop's jumps into one, and keeps its pointers in a vector.
  set_source_files_properties(vm/runtime/interpreter.c PROPERTIES
    COMPILE_OPTIONS "-fno-gcse;-fno-crossjumping;-fno-tree-slp-vectorize")
endif()

# Code that runs once, or only on processors with no kernels of their own, is laid out for size.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(compact_flags -falign-functions=1 -falign-jumps=1 -freorder-blocks-algorithm=simple)
  set(portable_flags ${compact_flags} $<$<CONFIG:Release>:-O2> -fvect-cost-model=dynamic -fno-tree-ch)
  file(GLOB_RECURSE compact_sources CONFIGURE_DEPENDS loader/*.c serialize/archive/*.c
    ops/library/sparse/*.c ops/library/checks/*.c)
  set_source_files_properties(${compact_sources} PROPERTIES COMPILE_OPTIONS "${compact_flags}")
endif()

# Every allocation reads a thread-local variable. The initial-exec model can make dlopen fail, and the
# usual one calls __tls_get_addr; descriptors do neither. Before glibc 2.40 their slow path on x86-64
# overwrites vector registers, so the file uses none.
include(CheckCCompilerFlag)
check_c_compiler_flag("-mtls-dialect=gnu2 -mgeneral-regs-only" TSVM_HAS_TLS_DESCRIPTORS)
if(TSVM_HAS_TLS_DESCRIPTORS)
  set_source_files_properties(vm/base/memory.c PROPERTIES
    COMPILE_OPTIONS "-mtls-dialect=gnu2;-mgeneral-regs-only")
endif()

# Quantised results are the same on every processor only if no compiler fuses what it likes.
file(GLOB quantised_sources CONFIGURE_DEPENDS ops/compute/cpu/simd/integer/*.c)
set_source_files_properties(${quantised_sources} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS ops/compute/cpu/simd/*.c)
foreach(isa portable ${TSVM_ISAS})
  string(TOUPPER ${isa} upper)
  target_compile_definitions(tsvm_internals INTERFACE TSVM_HAS_${upper})
  tsvm_add_objects(tsvm_simd_${isa} ${simd_sources})
  target_compile_definitions(tsvm_simd_${isa} PRIVATE TSVM_ISA_NAME=${isa} TSVM_FOR_${upper})
  target_compile_options(tsvm_simd_${isa} PRIVATE
    -ffp-contract=fast -fno-trapping-math $<$<CONFIG:Release>:-O3> ${${isa}_flags})
endforeach()

include(Cuda)

add_library(tsvm SHARED ${tsvm_objects})
add_library(tsvm_static STATIC ${tsvm_objects})
foreach(library tsvm tsvm_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/vm/include>)
  target_link_libraries(${library} PRIVATE
    ZLIB::ZLIB ${MSGPACK_LIBRARY} ${JSON_C_LIBRARY} Threads::Threads m)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME tsvm LINKER_LANGUAGE C)
endforeach()
set_target_properties(tsvm PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(tsvm PRIVATE -Wl,--gc-sections)
add_library(tsvm::tsvm ALIAS tsvm)
add_library(tsvm::tsvm_static ALIAS tsvm_static)
