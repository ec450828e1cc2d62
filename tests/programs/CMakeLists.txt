# Probes are the tests' instruments, not the code under test: a sanitizer would only get in their way.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(probe-${name} ${source})
  target_compile_options(probe-${name} PRIVATE -fno-sanitize=all)
  target_link_options(probe-${name} PRIVATE -fno-sanitize=all)
endforeach()
