# The rooms, from the bottom up. docs/architecture.md says what belongs in each.
ringtap_room(detect USES simd)
ringtap_room(explain USES detect)
ringtap_room(analysis USES simd detect explain)
ringtap_room(config USES analysis)
ringtap_room(import USES simd detect explain analysis LIBRARIES date json protozero zlib)
ringtap_room(opmodel USES simd detect analysis import LIBRARIES json xxhash)
ringtap_room(domains USES simd detect explain analysis opmodel)
ringtap_room(pipeline USES simd detect explain analysis domains)
ringtap_room(render USES simd detect explain analysis config opmodel domains pipeline LIBRARIES date json protozero)

ringtap_room(sinks USES simd detect explain analysis)
ringtap_room(sinks/net)
ringtap_room(sinks/log USES explain render sinks)
ringtap_room(sinks/otlp USES simd detect explain analysis config pipeline render sinks sinks/net
             LIBRARIES protozero)
ringtap_room(sinks/prometheus USES simd detect explain analysis config pipeline render sinks sinks/net
             LIBRARIES protozero)
ringtap_room(sinks/tensorboard USES simd detect analysis config import render sinks LIBRARIES protozero)
ringtap_room(sinks/webhook USES explain analysis config render sinks sinks/net LIBRARIES json)
ringtap_room(system USES sinks)

ringtap_room(recording USES simd detect analysis config sinks LIBRARIES xxhash zstd)
ringtap_room(job USES simd detect explain analysis config import opmodel domains pipeline sinks recording)
ringtap_room(monitor USES simd detect explain analysis config import opmodel domains pipeline render system recording
                          job sinks sinks/net sinks/log sinks/otlp sinks/prometheus sinks/tensorboard sinks/webhook)
ringtap_room(c USES explain config monitor)

# Loading two members at once, just after they were stored one by one, stalls: it costs a detector a fifth.
target_compile_options(ringtap_detect PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
if(RINGTAP_TUNING)
  target_compile_definitions(ringtap_detect PUBLIC RINGTAP_TUNING)
endif()
# GCC 12 misjudges a variable inside date.h.
target_compile_options(ringtap_import PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# Only the command has the HTML report, so that the library carries no web page.
if(RINGTAP_BUILD_TOOLS OR RINGTAP_BUILD_TESTS)
  ringtap_room(render/html OUTSIDE_LIBRARY USES simd detect explain analysis config opmodel pipeline render sinks
               LIBRARIES json)
  file(GLOB page_files CONFIGURE_DEPENDS render/html/*.html render/html/*.css render/html/*.js)
  add_custom_command(OUTPUT assets.cpp DEPENDS render/html/assets.cmake ${page_files}
    COMMAND "${CMAKE_COMMAND}" "-DDYGRAPHS=${RINGTAP_DYGRAPHS_DIR}" -DOUTPUT=assets.cpp
            -P "${CMAKE_CURRENT_SOURCE_DIR}/render/html/assets.cmake" VERBATIM)
  target_sources(ringtap_render_html PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/assets.cpp")
  set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/assets.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

if(NOT RINGTAP_NETWORK)
  return()
endif()
# A shared ringtap loads it by a name with the whole version, as the interface between the two is private.
if(RINGTAP_STATIC)
  add_library(ringtap_net OBJECT sinks/net/module/client.cpp sinks/net/module/server.cpp)
  set(where RINGTAP_NETWORK_LINKED)
else()
  add_library(ringtap_net MODULE sinks/net/module/client.cpp sinks/net/module/server.cpp)
  set_target_properties(ringtap_net PROPERTIES OUTPUT_NAME ringtap_net-${PROJECT_VERSION})
  if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
    set_target_properties(ringtap_net PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  endif()
  ringtap_export_only(ringtap_net "${PROJECT_SOURCE_DIR}/cmake/net_exports.map")
  set(where "RINGTAP_NETWORK_FILE=\"libringtap_net-${PROJECT_VERSION}.so\"")
endif()
target_compile_definitions(ringtap_sinks_net PRIVATE "${where}")
ringtap_configure(ringtap_net)
target_include_directories(ringtap_net PRIVATE "${PROJECT_BINARY_DIR}/rooms/sinks_net")
target_compile_definitions(ringtap_net PRIVATE RINGTAP_VERSION="${PROJECT_VERSION}")
target_link_libraries(ringtap_net PRIVATE CURL::libcurl ringtap_dep_boost ringtap_dep_zlib Threads::Threads
                      ${RINGTAP_ZLIB_LIBRARY} $<TARGET_NAME_IF_EXISTS:ringtap_zlib>)
