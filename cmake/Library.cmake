# The layers, linked in two ways: as the library that programs use, and whole for our own programs.

set(objects $<TARGET_OBJECTS:ringtap_sdk> $<TARGET_OBJECTS:ringtap_simd> $<TARGET_OBJECTS:ringtap_backends>)
foreach(kernels IN LISTS RINGTAP_KERNEL_TARGETS)
  list(APPEND objects $<TARGET_OBJECTS:${kernels}>)
endforeach()
if(TARGET ringtap_zstd)
  list(APPEND objects $<TARGET_OBJECTS:ringtap_zstd>)
endif()

if(RINGTAP_STATIC)
  add_library(ringtap STATIC ${objects})
else()
  add_library(ringtap SHARED ${objects})
  # The SONAME changes together with RINGTAP_ABI in sdk/include/ringtap/detail/config.hpp.
  set_target_properties(ringtap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                        LINK_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/exports.map")
  # nodelete: threads that end run our code, also after the plugin that loaded us has gone.
  # The rest: GCC 12 links start-up code that flushes subnormals, for the whole process, if a parent
  # project's flags ask for fast math.
  target_link_options(ringtap PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map" "LINKER:-z,nodelete"
    -O2 -fno-fast-math -fno-unsafe-math-optimizations)
endif()
add_library(ringtap::ringtap ALIAS ringtap)
set_target_properties(ringtap PROPERTIES LINKER_LANGUAGE CXX)
target_compile_features(ringtap INTERFACE cxx_std_17)
target_link_libraries(ringtap PUBLIC Threads::Threads PRIVATE ${RINGTAP_ZSTD_LIBRARY})
target_include_directories(ringtap INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sdk/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/backends/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# The command, the unit tests and some benchmarks need the private headers and the hidden symbols.
add_library(ringtap_internal STATIC EXCLUDE_FROM_ALL ${objects})
set_target_properties(ringtap_internal PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(ringtap_internal INTERFACE ringtap_backends ${RINGTAP_ZSTD_LIBRARY})
