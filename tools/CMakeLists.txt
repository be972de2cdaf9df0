# runmodel and the examples. Both see only the public header.

# All of runmodel but main(), so that tests and fuzzers can reach its parts.
file(GLOB_RECURSE runmodel_sources CONFIGURE_DEPENDS runmodel/*.c)
list(FILTER runmodel_sources EXCLUDE REGEX "/main\\.c$")

# runmodel opens a format's library only when a file needs it, so it is not linked. Where it is
# missing, formats/absent.c takes the format's place.
function(add_format format header library package)
  string(TOUPPER ${format} upper)
  find_path(TSVM_${upper}_INCLUDE_DIR ${header})
  find_library(TSVM_${upper}_LIBRARY ${library})
  get_filename_component(file "${TSVM_${upper}_LIBRARY}" REALPATH)
  if(TSVM_${upper}_INCLUDE_DIR AND file MATCHES "([^/]+\\.so(\\.[0-9]+)?)[^/]*$")
    set_source_files_properties(runmodel/formats/${format}.c PROPERTIES
      INCLUDE_DIRECTORIES ${TSVM_${upper}_INCLUDE_DIR}
      COMPILE_DEFINITIONS "LIBRARY_FILE=\"${CMAKE_MATCH_1}\";LIBRARY_PACKAGE=\"${package}\"")
  else()
    message(STATUS "runmodel will lack ${format} files: install ${package}")
    list(FILTER runmodel_sources EXCLUDE REGEX "/formats/${format}\\.c$")
    set(runmodel_sources ${runmodel_sources} PARENT_SCOPE)
    set_property(SOURCE runmodel/formats/absent.c APPEND PROPERTY
      COMPILE_DEFINITIONS "LACKS_${upper}=\"${package}\"")
  endif()
endfunction()
add_format(png png.h png libpng-dev)
add_format(jpeg jpeglib.h jpeg libjpeg-dev)
add_format(audio sndfile.h sndfile libsndfile1-dev)
add_format(json jansson.h jansson libjansson-dev)
add_format(npz zip.h zip libzip-dev)

add_library(runmodel_parts STATIC ${runmodel_sources})
target_include_directories(runmodel_parts PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(runmodel_parts PUBLIC tsvm_static Threads::Threads m ${CMAKE_DL_LIBS})

# The static library spares each run the time of loading a shared one.
add_executable(runmodel runmodel/main.c)
target_link_libraries(runmodel PRIVATE runmodel_parts)
target_link_options(runmodel PRIVATE -Wl,--gc-sections)
set_target_properties(runmodel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_custom_target(examples)
foreach(example smallest streams threads custom_operator pipeline)
  add_executable(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE tsvm Threads::Threads m)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  add_dependencies(examples example_${example})
endforeach()

if(TSVM_CUDA)
  add_subdirectory(examples/cuda)
endif()
