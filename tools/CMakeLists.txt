# runmodel, the library of picture operators and the examples. They see only the public header.

# All of runmodel but main(), so that tests and fuzzers can reach its parts.
file(GLOB_RECURSE runmodel_sources CONFIGURE_DEPENDS runmodel/*.c)
list(FILTER runmodel_sources EXCLUDE REGEX "/main\\.c$")

# A header alone is compiled in. The lazy ones are opened on first need, by KEY_SONAME: with their own
# dependencies, they would take longer to load than a small model takes to run.
set(lazy SNDFILE SOXR TIFF ZIP)
foreach(needed PNG:png.h:png JPEG:jpeglib.h:jpeg GIF:gif_lib.h:gif WEBP:webp/decode.h:webp
               TIFF:tiffio.h:tiff STB:stb/stb_image.h:stb SNDFILE:sndfile.h:sndfile SOXR:soxr.h:soxr
               ZIP:zip.h:zip)
  string(REPLACE ":" ";" needed ${needed})
  list(POP_FRONT needed key header library)
  find_path(${key}_INCLUDE_DIR ${header})
  if(NOT key STREQUAL STB)
    find_library(${key}_LIBRARY ${library})
  endif()
  if(NOT (${key}_INCLUDE_DIR AND (${key}_LIBRARY OR key STREQUAL STB)))
    message(FATAL_ERROR "The tools need lib${library}, with its headers. tools/scripts/install-packages "
      "installs it, and -DTSVM_BUILD_TOOLS=OFF builds the library alone.")
  endif()
  add_library(tsvm_uses_${library} INTERFACE)
  target_include_directories(tsvm_uses_${library} SYSTEM INTERFACE ${${key}_INCLUDE_DIR})
  if(key IN_LIST lazy)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${${key}_LIBRARY} OUTPUT_VARIABLE headers)
    if(NOT headers MATCHES "SONAME +([^\n]+)")
      message(FATAL_ERROR "The tools need a shared lib${library}, which ${${key}_LIBRARY} is not.")
    endif()
    target_compile_definitions(tsvm_uses_${library} INTERFACE ${key}_SONAME="${CMAKE_MATCH_1}")
    target_link_libraries(tsvm_uses_${library} INTERFACE ${CMAKE_DL_LIBS})
    set_property(GLOBAL APPEND PROPERTY TSVM_LAZY_SONAMES ${CMAKE_MATCH_1})
    # An unusual folder, which a linker would have noted for a linked library.
    get_filename_component(folder ${${key}_LIBRARY} DIRECTORY)
    if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
      list(APPEND CMAKE_BUILD_RPATH ${folder})
    endif()
  elseif(${key}_LIBRARY)
    target_link_libraries(tsvm_uses_${library} INTERFACE ${${key}_LIBRARY})
  endif()
endforeach()

# The codecs go both into libtsvm_image and, with the static library, into runmodel.
file(GLOB image_sources CONFIGURE_DEPENDS image/*.c support/*.c)
add_library(image_parts OBJECT ${image_sources})
target_include_directories(image_parts PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/vm/include image/include)
target_link_libraries(image_parts PUBLIC tsvm_uses_png tsvm_uses_jpeg tsvm_uses_gif tsvm_uses_webp
  tsvm_uses_tiff tsvm_uses_stb Threads::Threads)
set_target_properties(image_parts PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(tsvm_image SHARED)
add_library(tsvm::tsvm_image ALIAS tsvm_image)
target_link_libraries(tsvm_image PUBLIC tsvm PRIVATE image_parts)
target_link_options(tsvm_image PRIVATE -Wl,--gc-sections)
target_include_directories(tsvm_image PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/image/include>)
set_target_properties(tsvm_image PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH $ORIGIN)

add_library(runmodel_parts STATIC ${runmodel_sources})
target_include_directories(runmodel_parts PUBLIC ${PROJECT_SOURCE_DIR} ${JSON_C_INCLUDE_DIR})
target_link_libraries(runmodel_parts PUBLIC tsvm_static Threads::Threads m
  PRIVATE image_parts tsvm_uses_sndfile tsvm_uses_soxr tsvm_uses_zip ${JSON_C_LIBRARY})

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

add_subdirectory(triton)

if(TSVM_BUILD_PYTHON)
  add_subdirectory(python)
endif()
