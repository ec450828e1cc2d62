# Cross-compiles with Debian's compiler. CMAKE_SYSROOT names a folder of unpacked arm64 packages.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)

find_program(HAKO_QEMU NAMES qemu-aarch64-static qemu-aarch64 NO_CMAKE_FIND_ROOT_PATH)
if(HAKO_QEMU)
  # The architected algorithm for pointer authentication is very slow to emulate.
  set(CMAKE_CROSSCOMPILING_EMULATOR ${HAKO_QEMU} -cpu max,pauth-impdef=on -L ${CMAKE_SYSROOT})
endif()
