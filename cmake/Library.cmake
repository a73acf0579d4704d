# The layers, linked in two ways: as the library that programs use, and whole for our own programs.

get_property(rooms GLOBAL PROPERTY RINGTAP_ROOMS)
set(objects ringtap_sdk ringtap_simd ${RINGTAP_KERNEL_TARGETS} ${rooms})
list(TRANSFORM objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
foreach(fetched ringtap_zlib ringtap_zstd)
  if(TARGET ${fetched})
    list(APPEND objects $<TARGET_OBJECTS:${fetched}>)
  endif()
endforeach()

set(libraries ${RINGTAP_ZSTD_LIBRARY} ${RINGTAP_ZLIB_LIBRARY} ${CMAKE_DL_LIBS})
if(RINGTAP_NETWORK AND RINGTAP_STATIC)
  list(APPEND objects $<TARGET_OBJECTS:ringtap_net>)
  list(APPEND libraries CURL::libcurl)
endif()

if(RINGTAP_STATIC)
  add_library(ringtap STATIC ${objects})
else()
  add_library(ringtap SHARED ${objects})
  # The SONAME changes together with RINGTAP_ABI in sdk/include/ringtap/detail/config.hpp.
  set_target_properties(ringtap PROPERTIES SOVERSION 1)
  ringtap_export_only(ringtap "${CMAKE_CURRENT_LIST_DIR}/exports.map")
endif()
add_library(ringtap::ringtap ALIAS ringtap)
set_target_properties(ringtap PROPERTIES LINKER_LANGUAGE CXX)
target_compile_features(ringtap INTERFACE cxx_std_17)
target_link_libraries(ringtap PUBLIC Threads::Threads PRIVATE ${libraries})
target_include_directories(ringtap INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sdk/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/backends/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# The command, the unit tests and some benchmarks need the private headers and the hidden symbols.
add_library(ringtap_internal STATIC EXCLUDE_FROM_ALL ${objects})
set_target_properties(ringtap_internal PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(ringtap_internal INTERFACE ringtap_sdk ringtap_simd ${libraries})
target_include_directories(ringtap_internal INTERFACE backends backends/include)

if(RINGTAP_NETWORK AND NOT RINGTAP_STATIC)
  add_dependencies(ringtap ringtap_net)
  add_dependencies(ringtap_internal ringtap_net)
endif()
