# runmodel and the examples. Both see only the public header.

# All of runmodel but main(), so that tests and fuzzers can reach its parts.
file(GLOB_RECURSE runmodel_sources CONFIGURE_DEPENDS runmodel/*.c)
list(FILTER runmodel_sources EXCLUDE REGEX "/main\\.c$")

find_package(PNG)
find_package(JPEG)
find_path(SNDFILE_INCLUDE_DIR sndfile.h)
find_library(SNDFILE_LIBRARY sndfile)
find_path(ZIP_INCLUDE_DIR zip.h)
find_library(ZIP_LIBRARY zip)
if(NOT (PNG_FOUND AND JPEG_FOUND AND SNDFILE_INCLUDE_DIR AND SNDFILE_LIBRARY AND ZIP_INCLUDE_DIR AND ZIP_LIBRARY))
  message(FATAL_ERROR "runmodel needs libpng, libjpeg, libsndfile and libzip, with their headers. "
    "tools/scripts/install-packages installs them, and -DTSVM_BUILD_TOOLS=OFF builds the library alone.")
endif()

add_library(runmodel_parts STATIC ${runmodel_sources})
target_include_directories(runmodel_parts
  PUBLIC ${PROJECT_SOURCE_DIR} ${JSON_C_INCLUDE_DIR} PRIVATE ${SNDFILE_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
target_link_libraries(runmodel_parts PUBLIC tsvm_static Threads::Threads m
  PRIVATE PNG::PNG JPEG::JPEG ${SNDFILE_LIBRARY} ${ZIP_LIBRARY} ${JSON_C_LIBRARY})

# The static library spares each run the time of loading a shared one.
add_executable(runmodel runmodel/main.c)
target_link_libraries(runmodel PRIVATE runmodel_parts)
target_link_options(runmodel PRIVATE -Wl,--gc-sections)
set_target_properties(runmodel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_custom_target(examples)
foreach(example smallest streams generate threads custom_operator pipeline dynamics)
  add_executable(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE tsvm Threads::Threads m)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  add_dependencies(examples example_${example})
endforeach()

if(TSVM_CUDA)
  add_subdirectory(examples/cuda)
endif()
