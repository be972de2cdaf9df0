# The language, warnings and sanitizers of every target in the project.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# -O3 makes the library much larger and only helps the kernels, which ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers)
# TorchScript's integers wrap, and nothing reads errno after a mathematical function.
add_compile_options(-fwrapv -fno-math-errno)
# A frame that is larger than a page touches each page, so that it can't step over a guard page.
add_compile_options(-fstack-clash-protection)
# A call must fit in 32 KB of stack, so no frame of the library's may take much over half of that.
# Sanitizers and unoptimised builds lay frames out far more loosely.
set(tsvm_frame_limit "")
if(NOT TSVM_SANITIZE)
  set(tsvm_frame_limit $<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:-Wframe-larger-than=18432>)
endif()
# The tables of operators hold thousands of pointers, whose relocations pack into a fiftieth of the
# room. Only glibc from 2.36 on reads them so.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS -Wl,--fatal-warnings,-z,pack-relative-relocs)
check_c_source_compiles("#include <features.h>
  _Static_assert(__GLIBC_PREREQ(2, 36), \"\"); int main(void) { return 0; }" TSVM_PACKS_RELOCATIONS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
if(TSVM_PACKS_RELOCATIONS)
  add_link_options(-Wl,-z,pack-relative-relocs)
endif()
if(TSVM_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(TSVM_SANITIZE)
  add_compile_options(-fsanitize=${TSVM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TSVM_SANITIZE})
endif()
