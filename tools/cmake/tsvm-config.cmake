# For find_package(tsvm): defines tsvm::tsvm, which is shared, and tsvm::tsvm_static.

# Only the static library needs these, so a client of the shared one may lack them.
find_package(Threads QUIET)
find_package(ZLIB QUIET)
include(${CMAKE_CURRENT_LIST_DIR}/tsvm-targets.cmake)
