# A client's project, which .ci/check-package builds. It takes tsvm from git where TSVM_URL is set,
# and else from an installed copy.
cmake_minimum_required(VERSION 3.21)
project(client LANGUAGES C)

if(TSVM_URL)
  include(FetchContent)
  FetchContent_Declare(tsvm GIT_REPOSITORY ${TSVM_URL} GIT_TAG ${TSVM_TAG})
  FetchContent_MakeAvailable(tsvm)
else()
  find_package(tsvm 0.1 REQUIRED)
endif()

add_executable(client client.c)
target_link_libraries(client PRIVATE tsvm::tsvm)
add_executable(static_client client.c)
target_link_libraries(static_client PRIVATE tsvm::tsvm_static)
