# Cross-compiles for AArch64 with Debian's g++-aarch64-linux-gnu, and runs the result under qemu-user.
# Compiled libraries for the target are looked for in CMAKE_PREFIX_PATH.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

# Debian keeps the CMake files of these header-only libraries where only a native build looks.
foreach(name boost date spdlog xsimd)
  set(RINGTAP_${name}_INCLUDE_DIR /usr/include)
endforeach()
