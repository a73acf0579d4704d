# Third-party libraries. Each is taken from the system if it is there, and otherwise fetched at a pinned
# release. But for zstd, zlib and the optional libcurl and FTXUI, all that the library and the command use is
# header-only.
include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# Makes the target ringtap_dep_<name>. The headers come from the first of: TARGET, if find_package(PACKAGE)
# or a parent project provides it; wherever HEADER is found; the folder INCLUDE of what FETCH declares.
# Only a target's include folders and definitions are used, so that nothing is linked.
function(ringtap_header_dependency name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TARGET;HEADER;INCLUDE" "PACKAGE;FETCH")
  add_library(ringtap_dep_${name} INTERFACE)
  if(arg_PACKAGE AND NOT TARGET ${arg_TARGET})
    find_package(${arg_PACKAGE} CONFIG QUIET)
  endif()
  if(arg_HEADER)
    find_path(RINGTAP_${name}_INCLUDE_DIR ${arg_HEADER} PATH_SUFFIXES ${name} ${name}/moodycamel moodycamel)
  endif()

  if(arg_TARGET AND TARGET ${arg_TARGET})
    set(folders $<TARGET_PROPERTY:${arg_TARGET},INTERFACE_INCLUDE_DIRECTORIES>)
    target_compile_definitions(ringtap_dep_${name} INTERFACE
      $<FILTER:$<TARGET_PROPERTY:${arg_TARGET},INTERFACE_COMPILE_DEFINITIONS>,EXCLUDE,SHARED>)
  elseif(RINGTAP_${name}_INCLUDE_DIR)
    set(folders "${RINGTAP_${name}_INCLUDE_DIR}")
  else()
    message(STATUS "ringtap: ${name} is not installed; fetching it")
    FetchContent_Declare(ringtap_${name} ${arg_FETCH} SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(ringtap_${name})
    set(folders "${ringtap_${name}_SOURCE_DIR}/${arg_INCLUDE}")
  endif()
  target_include_directories(ringtap_dep_${name} SYSTEM INTERFACE ${folders})
endfunction()

# Makes the object library ringtap_<name> of the fetched C files that match the patterns. Its symbols are hidden.
function(ringtap_compile_fetched name)
  FetchContent_GetProperties(ringtap_${name} SOURCE_DIR folder)
  list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE patterns)
  file(GLOB sources ${patterns})
  add_library(ringtap_${name} OBJECT ${sources})
  set_target_properties(ringtap_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_compile_options(ringtap_${name} PRIVATE -O2)
endfunction()

# For libraries that are compiled: FTXUI, and those of the tests and benchmarks.
# A further argument is the version to find.
macro(ringtap_built_dependency package target repository tag)
  find_package(${package} ${ARGN} CONFIG QUIET)
  if(NOT TARGET ${target})
    message(STATUS "ringtap: ${package} is not installed; fetching it")
    FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag})
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

function(ringtap_github variable repository tag)
  set(${variable} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON PARENT_SCOPE)
endfunction()

ringtap_header_dependency(boost PACKAGE Boost 1.74 TARGET Boost::headers INCLUDE .
  FETCH URL https://archives.boost.io/release/1.83.0/source/boost_1_83_0.tar.bz2
        URL_HASH SHA256=6478edfe2f3305127cffe8caf73ea0176c53769f4bf1585be237eb30798c3b8e)

ringtap_github(source cameron314/concurrentqueue v1.0.4)
ringtap_header_dependency(concurrentqueue HEADER concurrentqueue.h INCLUDE . FETCH ${source})

ringtap_github(source xtensor-stack/xsimd 14.2.0)
ringtap_header_dependency(xsimd PACKAGE xsimd TARGET xsimd INCLUDE include FETCH ${source})

# Under a namespace of its own, so that even in a static build it cannot mix with a host's spdlog.
ringtap_github(source gabime/spdlog v1.15.3)
ringtap_header_dependency(spdlog PACKAGE spdlog TARGET spdlog::spdlog_header_only INCLUDE include FETCH ${source})
target_compile_definitions(ringtap_dep_spdlog INTERFACE FMT_HEADER_ONLY spdlog=ringtap_spdlog)

ringtap_github(source Cyan4973/xxHash v0.8.3)
ringtap_header_dependency(xxhash HEADER xxhash.h INCLUDE . FETCH ${source})
target_compile_definitions(ringtap_dep_xxhash INTERFACE XXH_INLINE_ALL)

ringtap_github(source nlohmann/json v3.11.3)
ringtap_header_dependency(json PACKAGE nlohmann_json TARGET nlohmann_json::nlohmann_json INCLUDE include FETCH ${source})

ringtap_github(source mapbox/protozero v1.8.1)
ringtap_header_dependency(protozero HEADER protozero/pbf_writer.hpp INCLUDE include FETCH ${source})

ringtap_github(source HowardHinnant/date v3.0.3)
ringtap_header_dependency(date PACKAGE date TARGET date::date INCLUDE include FETCH ${source})
target_compile_definitions(ringtap_dep_date INTERFACE ONLY_C_LOCALE=1)

# libcurl is never fetched: a TLS stack should be the system's, which gets its security updates.
find_package(CURL 7.66 QUIET)
option(RINGTAP_NETWORK "Build the library behind /metrics, OTLP and the webhook; it needs libcurl" ${CURL_FOUND})
if(RINGTAP_NETWORK)
  find_package(CURL 7.66 REQUIRED)
else()
  message(STATUS "ringtap: building without /metrics, OTLP and the webhook (they need libcurl)")
endif()

# The system's zstd is linked. A fetched one becomes part of the library, with its symbols hidden.
ringtap_github(source facebook/zstd v1.5.7)
ringtap_header_dependency(zstd HEADER zstd.h INCLUDE lib FETCH ${source})
if(RINGTAP_zstd_INCLUDE_DIR)
  find_library(RINGTAP_ZSTD_LIBRARY zstd REQUIRED)
  set(RINGTAP_ZSTD_FLAG -lzstd)
else()
  enable_language(C)
  ringtap_compile_fetched(zstd lib/common/*.c lib/compress/*.c lib/decompress/*.c)
  target_compile_definitions(ringtap_zstd PRIVATE ZSTD_DISABLE_ASM ZSTDLIB_VISIBLE= ZSTDERRORLIB_VISIBLE=)
endif()

# So with zlib. A fetched one's names get a prefix, as a static ringtap may meet libcurl's zlib, or the host's.
find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  ringtap_header_dependency(zlib TARGET ZLIB::ZLIB)
  set(RINGTAP_ZLIB_LIBRARY ZLIB::ZLIB)
  set(RINGTAP_ZLIB_FLAG -lz)
else()
  ringtap_github(source madler/zlib v1.3.1)
  ringtap_header_dependency(zlib INCLUDE . FETCH ${source})
  target_compile_definitions(ringtap_dep_zlib INTERFACE Z_PREFIX)
  enable_language(C)
  ringtap_compile_fetched(zlib adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
  target_link_libraries(ringtap_zlib PRIVATE ringtap_dep_zlib)
endif()

if(RINGTAP_BUILD_TOOLS OR RINGTAP_BUILD_SERVER OR RINGTAP_BUILD_TESTS)
  ringtap_github(source CLIUtils/CLI11 v2.4.2)
  ringtap_header_dependency(cli11 PACKAGE CLI11 TARGET CLI11::CLI11 INCLUDE include FETCH ${source})
endif()

if(RINGTAP_BUILD_TOOLS OR RINGTAP_BUILD_TESTS)
  # Debian 12 has none, and a build must not need the network for the sake of colours.
  if(RINGTAP_FETCH_FTXUI)
    set(FTXUI_ENABLE_INSTALL OFF)
    ringtap_built_dependency(ftxui ftxui::component ArthurSonzogni/FTXUI v6.1.9 6)
  else()
    find_package(ftxui 6 CONFIG QUIET)
  endif()

  find_path(RINGTAP_DYGRAPHS_DIR dygraph.min.js PATHS /usr/share/javascript/dygraphs NO_CMAKE_FIND_ROOT_PATH)
  if(NOT RINGTAP_DYGRAPHS_DIR)
    message(STATUS "ringtap: dygraphs is not installed; fetching it")
    set(RINGTAP_DYGRAPHS_URL https://dygraphs.com/2.2.1/dist CACHE STRING "The folder to fetch dygraphs from")
    foreach(name dygraph.min.js dygraph.min.css)
      FetchContent_Declare(ringtap_${name} URL ${RINGTAP_DYGRAPHS_URL}/${name} DOWNLOAD_NO_EXTRACT ON)
      FetchContent_MakeAvailable(ringtap_${name})
      file(COPY "${ringtap_${name}_SOURCE_DIR}/" DESTINATION "${PROJECT_BINARY_DIR}/dygraphs")
    endforeach()
    set(RINGTAP_DYGRAPHS_DIR "${PROJECT_BINARY_DIR}/dygraphs")
  endif()
endif()

if(RINGTAP_BUILD_TESTS)
  set(INSTALL_GTEST OFF)
  ringtap_built_dependency(GTest GTest::gmock_main google/googletest v1.16.0)
  ringtap_built_dependency(rapidcheck rapidcheck emil-e/rapidcheck ff6af6fc683159deb51c543b065eba14dfcf329b)
endif()

if(RINGTAP_BUILD_BENCHMARKS)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  ringtap_built_dependency(benchmark benchmark::benchmark google/benchmark v1.9.1)
endif()
