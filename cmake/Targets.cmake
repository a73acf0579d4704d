# How ringtap's own code is compiled. None of this reaches a program that uses it.

function(ringtap_configure target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # These come after a parent project's flags, and undo them: NaN must stay NaN, results must not depend
  # on fused multiply-adds, and the library itself is never disabled.
  target_compile_options(${target} PRIVATE
    -fno-fast-math -ffp-contract=off -fexceptions -URINGTAP_DISABLE
    -Wall -Wextra -Wconversion $<$<BOOL:${RINGTAP_WERROR}>:-Werror>)
  # Files are compiled together, so a local may shadow another file's constant, and GCC takes them for headers.
  target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-Wshadow=local;-Wno-subobject-linkage>")
  # Skylake runs a loop up to 15% slower if a jump happens to touch a 32-byte boundary.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wa,-mbranches-within-32B-boundaries>)
  else()
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)  # notes on GCC before 10
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict)  # GCC bug 105329: false alarms in std::string
  endif()
endfunction()

# ringtap_add_program(name SOURCES ... LIBRARIES ...) puts it in bin/ of the build.
function(ringtap_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  ringtap_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
endfunction()

# A layer is an object library that can include only itself and what it links, which keeps includes
# running one way. Its include/ folder is public; the rest is for the layers above.
# Its files are one translation unit, as to parse the standard headers once halves the time of a build.
function(ringtap_add_layer target)
  add_library(${target} OBJECT ${ARGN})
  ringtap_configure(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${RINGTAP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/include")
  # A parent project with no build type must not get an unoptimised consumer.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
endfunction()

# ringtap_room(folder USES room... LIBRARIES dependency...) makes a folder of backends/ an object library.
#
# It can include the public headers, the sdk, its own headers and those of the rooms that it names, and no
# others: each room's headers are linked into a folder of their own, under rooms/ in the build. A room must
# be declared before it is named, so there can be no cycle. tests/package/test_rooms.py checks the symbols.
function(ringtap_room folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg OUTSIDE_LIBRARY "" "USES;LIBRARIES")
  string(REPLACE / _ name "${folder}")
  string(REPLACE / _ uses "${arg_USES}")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${folder}/*.hpp)
  set(view "${PROJECT_BINARY_DIR}/rooms/${name}")
  file(REMOVE_RECURSE "${view}")
  file(MAKE_DIRECTORY "${view}/${folder}")
  foreach(header IN LISTS headers)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${header}" "${view}/${header}" SYMBOLIC)
  endforeach()
  file(WRITE "${view}/uses" "${uses}")

  foreach(used IN LISTS uses)
    if(NOT TARGET ringtap_${used})
      message(FATAL_ERROR "ringtap: the room ${folder} uses ${used}, which is not below it")
    endif()
  endforeach()
  list(TRANSFORM uses PREPEND ringtap_)
  list(TRANSFORM arg_LIBRARIES PREPEND ringtap_dep_)
  ringtap_add_layer(ringtap_${name} ${sources})
  target_include_directories(ringtap_${name} PUBLIC "${view}")
  target_link_libraries(ringtap_${name} PRIVATE ringtap_sdk ${uses} ${arg_LIBRARIES})
  if(NOT arg_OUTSIDE_LIBRARY)
    set_property(GLOBAL APPEND PROPERTY RINGTAP_ROOMS ringtap_${name})
  endif()
endfunction()

# For a shared library, whose symbols are those of the version script `map`.
# nodelete: threads that end run our code, also after the plugin that loaded us has gone.
# The rest: GCC 12 links start-up code that flushes subnormals, for the whole process, if a parent
# project's flags ask for fast math.
function(ringtap_export_only target map)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${map}")
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${map}" "LINKER:-z,nodelete" -O2 -fno-fast-math -fno-unsafe-math-optimizations)
endfunction()
