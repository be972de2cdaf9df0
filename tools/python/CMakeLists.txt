# The Python package. `pip install .` comes here through pyproject.toml.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS core/*.c)
add_library(python_core MODULE ${sources})
target_include_directories(python_core SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(python_core PRIVATE tsvm image_parts)
# Python sets the signatures of its callbacks.
target_compile_options(python_core PRIVATE -Wno-unused-parameter)
set_target_properties(python_core PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
  C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN)

if(SKBUILD)
  # A wheel can hold no links, so the library goes under the one name that is looked for.
  set_target_properties(tsvm PROPERTIES VERSION 0)
  install(TARGETS python_core tsvm LIBRARY DESTINATION tsvm COMPONENT python NAMELINK_SKIP)
  install(TARGETS runmodel DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
