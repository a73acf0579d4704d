# Compiles for glibc 2.28 and the libstdc++ of GCC 7, with what `tools/dev dist` has put into build/manylinux.
set(manylinux "${CMAKE_CURRENT_LIST_DIR}/../build/manylinux")
cmake_path(NORMAL_PATH manylinux)
set(CMAKE_C_COMPILER "${manylinux}/gcc/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${manylinux}/gcc/bin/x86_64-conda-linux-gnu-g++")
list(APPEND CMAKE_PREFIX_PATH "${manylinux}/libraries")

# link/libstdc++.so takes each symbol from the old shared library if that has it, and from GCC 12's archive if not.
# So the process has one C++ runtime, the system's, and exceptions pass between ringtap and an extension.
# Nothing that comes from an archive is exported, to clash with a host's own copy.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-L${manylinux}/link -Wl,--exclude-libs,ALL,--as-needed,--gc-sections")
endforeach()

# The machine's own packages would bring /usr/include with them, and so the headers of its glibc.
foreach(package Boost CLI11 date nlohmann_json spdlog xsimd)
  set(CMAKE_DISABLE_FIND_PACKAGE_${package} ON)
endforeach()
foreach(name boost cli11 date json spdlog xsimd)
  set(RINGTAP_${name}_INCLUDE_DIR "${manylinux}/libraries/include")
endforeach()
