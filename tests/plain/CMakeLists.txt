# Tests that are built a second time, on runner.c instead of Criterion. They name every file relative
# to the folder that they run in.
add_library(tsvm_plain_support STATIC EXCLUDE_FROM_ALL runner.c ${support_sources})
target_include_directories(tsvm_plain_support BEFORE PUBLIC .)
target_compile_definitions(tsvm_plain_support PUBLIC TSVM_SOURCE_DIR="." TSVM_BUILD_DIR=".")
target_link_libraries(tsvm_plain_support PUBLIC tsvm_internals tsvm_static Threads::Threads m)

# For ThreadSanitizer.
add_executable(plain_threads EXCLUDE_FROM_ALL ../vm/threads.c)
target_link_libraries(plain_threads PRIVATE tsvm_plain_support)

if(NOT TSVM_CUDA)
  return()
endif()

# The folder that tools/gpu-check runs from. Its programs take whatever driver the machine has.
set(folder ${PROJECT_BINARY_DIR}/gpu-check)
file(GLOB cuda_tests CONFIGURE_DEPENDS ../cuda/*.c)
list(FILTER cuda_tests EXCLUDE REGEX "/(networks|counts[a-z_]*|gpu_check)\\.c$") # only for the simulator
file(GLOB driver_tests CONFIGURE_DEPENDS ../cudasim/tests/*.c)
list(FILTER driver_tests EXCLUDE REGEX "/test_libraries\\.c$")
add_executable(plain_cuda EXCLUDE_FROM_ALL ${cuda_tests})
add_executable(plain_driver EXCLUDE_FROM_ALL ${driver_tests})
target_link_libraries(plain_cuda PRIVATE cuda_test_settings)
target_link_libraries(plain_driver PRIVATE cudasim_test_kernels)
foreach(program plain_cuda plain_driver)
  target_link_libraries(${program} PRIVATE cudasim tsvm_plain_support)
  target_link_options(${program} PRIVATE -Wl,--gc-sections)
  set_target_properties(${program} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()

# runmodel's libraries stay off LD_LIBRARY_PATH, where Python would take them for its own. An RPATH,
# unlike a RUNPATH, also serves the libraries that they need in turn.
add_executable(plain_runmodel EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tools/runmodel/main.c)
target_link_libraries(plain_runmodel PRIVATE runmodel_parts)
target_link_options(plain_runmodel PRIVATE -Wl,--gc-sections -Wl,--disable-new-dtags)
set_target_properties(plain_runmodel PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lib/runmodel")

set(fixtures ${PROJECT_SOURCE_DIR}/tests/fixtures)
set(scripts ${PROJECT_SOURCE_DIR}/tools/scripts)
set(copy ${CMAKE_COMMAND} -E copy)
set(copy_libraries ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/tools/cmake/CopyLibraries.cmake)
add_custom_target(gpu-check VERBATIM
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}/examples ${folder}/lib ${folder}/models
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${fixtures}/recorded ${folder}/tests/fixtures/recorded
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${fixtures}/exported ${folder}/tests/fixtures/exported
  COMMAND ${copy} ${fixtures}/gpu_lines.pt ${fixtures}/convolution_shapes.txt ${folder}/tests/fixtures
  COMMAND ${copy} $<TARGET_FILE:example_threads> $<TARGET_FILE:example_pipeline>
          $<TARGET_FILE:example_cuda_operator> ${folder}/examples
  COMMAND ${copy} ${PROJECT_SOURCE_DIR}/models/digits.pt ${folder}/models
  COMMAND ${copy} $<TARGET_SONAME_FILE:tsvm> ${folder}/lib
  COMMAND ${copy_libraries} $<TARGET_FILE:tsvm> ${folder}/lib
  COMMAND ${copy} $<TARGET_FILE:plain_runmodel> ${folder}/runmodel
  COMMAND ${copy_libraries} $<TARGET_FILE:plain_runmodel> ${folder}/lib/runmodel
  COMMAND ${copy} $<TARGET_FILE:plain_cuda> $<TARGET_FILE:plain_driver>
          ${PROJECT_SOURCE_DIR}/tools/gpu-check ${scripts}/gpu_peer.py ${scripts}/networks.py
          ${folder})
add_dependencies(gpu-check plain_cuda plain_driver plain_runmodel examples)
