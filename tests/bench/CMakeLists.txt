# Built on request, and never a test: its figures depend on the machine.
add_executable(bench_dense EXCLUDE_FROM_ALL dense.c peak.c)
target_link_libraries(bench_dense PRIVATE tsvm_internals tsvm_static m)
# The peak is measured with the widest vectors of the machine that builds it.
set_source_files_properties(peak.c PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")
