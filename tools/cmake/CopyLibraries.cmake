# cmake -P CopyLibraries.cmake PROGRAM FOLDER: copies every shared library that a program or a library
# needs, directly or not, under the name that it asks for. The C library and zlib are left out.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${CMAKE_ARGV3} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|mvec|dl|rt|pthread|z)\\.so")
file(MAKE_DIRECTORY ${CMAKE_ARGV4})
foreach(library ${libraries})
  get_filename_component(name ${library} NAME)
  file(COPY_FILE ${library} ${CMAKE_ARGV4}/${name})
endforeach()
