# Cross-compiles for AArch64 with Debian's g++-aarch64-linux-gnu, and runs the result under qemu-user.
# Libraries for the target are looked for in CMAKE_PREFIX_PATH, and headers that suit any machine in the system.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
