# Installation and packages. No installed file names the prefix, so the tree may be moved.
if(NOT TSVM_INSTALL)
  return()
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# A client of the static library finds msgpack-c and json-c by name, wherever its machine has them.
get_filename_component(msgpack_name ${MSGPACK_LIBRARY} NAME_WE)
string(REGEX REPLACE "^lib" "" msgpack_name ${msgpack_name})
get_target_property(needed tsvm_static INTERFACE_LINK_LIBRARIES)
foreach(library ${MSGPACK_LIBRARY} ${JSON_C_LIBRARY})
  string(REPLACE ${library} "$<BUILD_INTERFACE:${library}>" needed "${needed}")
endforeach()
set_property(TARGET tsvm_static PROPERTY INTERFACE_LINK_LIBRARIES
  ${needed} $<INSTALL_INTERFACE:${msgpack_name}> $<INSTALL_INTERFACE:json-c>)

install(TARGETS tsvm tsvm_static EXPORT tsvm INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES vm/include/tsvm.h vm/include/tsvm_dlpack.h TYPE INCLUDE)
install(FILES README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC)
# As in the source tree, so that the manual's links and commands work from that folder.
install(DIRECTORY models TYPE DOC PATTERN __pycache__ EXCLUDE)
install(DIRECTORY tools/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/tools PATTERN __pycache__ EXCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tsvm)
install(EXPORT tsvm NAMESPACE tsvm:: FILE tsvm-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tsvm-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES tools/cmake/tsvm-config.cmake ${PROJECT_BINARY_DIR}/tsvm-config-version.cmake
  DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tools/cmake/tsvm.pc.in tsvm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tsvm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET runmodel)
  install(TARGETS runmodel)
  install(TARGETS tsvm_image EXPORT tsvm INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES tools/image/include/tsvm_image.h TYPE INCLUDE)
  # runmodel writes its own man page, so a build for another machine has none.
  if(NOT CMAKE_CROSSCOMPILING)
    install(CODE "execute_process(COMMAND [[$<TARGET_FILE:runmodel>]] --man
      OUTPUT_FILE [[${PROJECT_BINARY_DIR}/runmodel.1]] COMMAND_ERROR_IS_FATAL ANY)")
    install(FILES ${PROJECT_BINARY_DIR}/runmodel.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
endif()

# The library as a build without CUDA would make it, stripped: what the limit on size is about.
set(objects_without_cuda ${tsvm_objects})
list(FILTER objects_without_cuda EXCLUDE REGEX "cuda")
add_library(tsvm_without_cuda SHARED EXCLUDE_FROM_ALL ${objects_without_cuda}
  ${tsvm_sources_without_cuda})
target_link_libraries(tsvm_without_cuda PRIVATE
  tsvm_internals ${MSGPACK_LIBRARY} ${JSON_C_LIBRARY} Threads::Threads m)
target_link_options(tsvm_without_cuda PRIVATE -s -Wl,--gc-sections -Wl,--no-undefined)
set_target_properties(tsvm_without_cuda PROPERTIES C_VISIBILITY_PRESET hidden)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The tsvm maintainers")
set(CPACK_PACKAGE_DESCRIPTION "A library and a command-line tool that need no libtorch and no Python.")
set(CPACK_PACKAGE_FILE_NAME tsvm-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# dpkg-shlibdeps can't see what runmodel opens on first need. Debian names libX.so.N's package libXN.
get_property(lazy_packages GLOBAL PROPERTY TSVM_LAZY_SONAMES)
list(TRANSFORM lazy_packages REPLACE "\\.so\\." "")
list(JOIN lazy_packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
# LAPACK, and what clients of the static library need.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "libopenblas0 | liblapack.so.3, zlib1g-dev, libmsgpack-c-dev | libmsgpack-dev, libjson-c-dev")
include(CPack)
