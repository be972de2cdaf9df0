# runmodel and the examples. Both see only the public header.

# All of runmodel but main(), so that tests and fuzzers can reach its parts.
file(GLOB runmodel_sources CONFIGURE_DEPENDS runmodel/*.c)
list(FILTER runmodel_sources EXCLUDE REGEX "/main\\.c$")
add_library(runmodel_parts STATIC ${runmodel_sources})
target_include_directories(runmodel_parts PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(runmodel_parts PUBLIC tsvm_static Threads::Threads m)

# The static library spares each run the time of loading a shared one.
add_executable(runmodel runmodel/main.c)
target_link_libraries(runmodel PRIVATE runmodel_parts)
target_link_options(runmodel PRIVATE -Wl,--gc-sections)
set_target_properties(runmodel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_custom_target(examples)
foreach(example smallest streams threads custom_operator)
  add_executable(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE tsvm Threads::Threads m)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  add_dependencies(examples example_${example})
endforeach()

if(TSVM_CUDA)
  add_subdirectory(examples/cuda)
endif()
