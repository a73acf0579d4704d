ringtap_add_layer(ringtap_simd dispatch.cpp moments.cpp transpose.cpp)
target_link_libraries(ringtap_simd PRIVATE ringtap_dep_xsimd)
set_source_files_properties(transpose.cpp PROPERTIES COMPILE_OPTIONS -O2)

# kernels.cpp, once for each instruction set. Always optimised: see batch.hpp.
macro(ringtap_add_kernels name xsimd_arch)
  ringtap_add_layer(ringtap_simd_${name} kernels.cpp)
  target_link_libraries(ringtap_simd_${name} PRIVATE ringtap_dep_xsimd)
  target_compile_definitions(ringtap_simd_${name} PRIVATE
    RINGTAP_SIMD_ARCH=${xsimd_arch} RINGTAP_SIMD_NAME="${name}" RINGTAP_SIMD_TABLE=${name}_kernels)
  target_compile_options(ringtap_simd_${name} PRIVATE -O2 ${ARGN})
  list(APPEND targets ringtap_simd_${name})
endmacro()

set(targets)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  ringtap_add_kernels(sse2 sse2)
  ringtap_add_kernels(avx2 avx2 -mavx2)
  # GCC 12 warns of its own _mm512_undefined_pd().
  ringtap_add_kernels(avx512 avx512f -mavx512f "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>" -Wno-uninitialized)
else()
  ringtap_add_kernels(neon neon64)
endif()
set(RINGTAP_KERNEL_TARGETS ${targets} PARENT_SCOPE)
