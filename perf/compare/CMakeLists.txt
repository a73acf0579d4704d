# The subjects of perf/compare/run.py. Each peer is built if it is installed; nothing is fetched.
set(RINGTAP_PEERS "" CACHE PATH "A conda environment with quill and libopentelemetry-cpp")
set(RINGTAP_TRACY "" CACHE PATH "A conda environment with tracy-profiler-client")
set(RINGTAP_QUILL "" CACHE PATH "Another Quill than that of RINGTAP_PEERS: the folder that has include/quill")

add_custom_target(compare)
function(ringtap_add_subject name)
  ringtap_add_program(compare_${name} SOURCES ${name}.cpp LIBRARIES ringtap_timing Threads::Threads ${ARGN})
  target_include_directories(compare_${name} PRIVATE "${PROJECT_SOURCE_DIR}/sdk/include")
  set_target_properties(compare_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(compare compare_${name})
endfunction()

ringtap_add_subject(clock)
ringtap_add_subject(ringtap ringtap::ringtap)
ringtap_add_subject(boost ringtap_dep_boost)
ringtap_add_subject(moodycamel ringtap_dep_concurrentqueue)

find_package(spdlog CONFIG QUIET)
if(TARGET spdlog::spdlog)
  ringtap_add_subject(spdlog spdlog::spdlog)
endif()

find_library(RINGTAP_PROMETHEUS_LIBRARY prometheus-cpp-core)
if(RINGTAP_PROMETHEUS_LIBRARY)
  ringtap_add_subject(prometheus ${RINGTAP_PROMETHEUS_LIBRARY})
endif()

set(quill "${RINGTAP_PEERS}")
if(RINGTAP_QUILL)
  set(quill "${RINGTAP_QUILL}")
endif()
if(EXISTS "${quill}/include/quill")
  ringtap_add_subject(quill)
  target_include_directories(compare_quill SYSTEM PRIVATE "${quill}/include")
  # Newer versions have a branch in each call for it, which their own benchmarks turn off.
  target_compile_definitions(compare_quill PRIVATE QUILL_ENABLE_IMMEDIATE_FLUSH=0)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_options(compare_quill PRIVATE -DQUILL_X86ARCH -mclflushopt)
  endif()
endif()

# By their paths: its CMake package would bring in gRPC and protobuf. It needs the environment's libstdc++.
if(EXISTS "${RINGTAP_PEERS}/include/opentelemetry")
  set(libraries opentelemetry_metrics opentelemetry_trace opentelemetry_resources opentelemetry_common stdc++)
  list(TRANSFORM libraries REPLACE ".+" "${RINGTAP_PEERS}/lib/lib\\0.so")
  ringtap_add_subject(opentelemetry ${libraries})
  target_include_directories(compare_opentelemetry SYSTEM PRIVATE "${RINGTAP_PEERS}/include")
  target_compile_definitions(compare_opentelemetry PRIVATE OPENTELEMETRY_ABI_VERSION_NO=1)
endif()

if(EXISTS "${RINGTAP_TRACY}/lib/libTracyClient.so")
  ringtap_add_subject(tracy "${RINGTAP_TRACY}/lib/libTracyClient.so")
  target_include_directories(compare_tracy SYSTEM PRIVATE "${RINGTAP_TRACY}/include/tracy")
  target_compile_definitions(compare_tracy PRIVATE TRACY_ENABLE TRACY_IMPORTS)
endif()

# This library came with version 2.13, as did the names of the macros.
find_library(RINGTAP_LTTNG_COMMON_LIBRARY lttng-ust-common)
if(RINGTAP_LTTNG_COMMON_LIBRARY)
  ringtap_add_subject(lttng lttng-ust ${RINGTAP_LTTNG_COMMON_LIBRARY} ${CMAKE_DL_LIBS})
  target_include_directories(compare_lttng PRIVATE .)  # its headers include lttng_events.hpp
endif()
