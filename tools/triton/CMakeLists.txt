# The back end for NVIDIA's Triton Inference Server. It holds the whole library, so that it is one
# file to copy, and the server that loads it supplies the functions of triton_api.h.
file(GLOB triton_sources CONFIGURE_DEPENDS *.c ../support/status.c)
add_library(triton_tsvm MODULE ${triton_sources})
target_include_directories(triton_tsvm PRIVATE ${PROJECT_SOURCE_DIR} ${JSON_C_INCLUDE_DIR})
target_link_libraries(triton_tsvm PRIVATE tsvm_static ${JSON_C_LIBRARY} ${CMAKE_DL_LIBS})
target_link_options(triton_tsvm PRIVATE -Wl,--gc-sections -Wl,--exclude-libs,ALL)
set_target_properties(triton_tsvm PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/triton)

if(TSVM_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS triton_tsvm DESTINATION ${CMAKE_INSTALL_LIBDIR}/triton/tsvm)
endif()
