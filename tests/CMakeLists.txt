# One Criterion program for each folder. Tests link the static library, so they reach its insides.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

add_library(tsvm_test_settings INTERFACE)
target_link_libraries(tsvm_test_settings INTERFACE tsvm_internals tsvm_static PkgConfig::CRITERION m)
target_compile_definitions(tsvm_test_settings INTERFACE
  TSVM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TSVM_BUILD_DIR="${PROJECT_BINARY_DIR}")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(tsvm_test_support STATIC ${support_sources})
target_link_libraries(tsvm_test_support PUBLIC tsvm_test_settings)

foreach(folder vm ops serialize loader tools)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE tsvm_test_support)
  add_test(NAME ${folder} COMMAND test_${folder})
endforeach()
add_dependencies(test_tools runmodel examples)
target_link_libraries(test_tools PRIVATE image_parts)

foreach(folder bench cudasim cuda fuzz plain)
  add_subdirectory(${folder})
endforeach()
