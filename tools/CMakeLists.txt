ringtap_add_program(ringtap_command
  SOURCES cli/commands.cpp cli/main.cpp cli/overhead.cpp cli/run.cpp cli/signal_witness.cpp cli/supervise.cpp
  LIBRARIES ringtap_render_html ringtap_internal ringtap_dep_cli11 ringtap_dep_json)
target_include_directories(ringtap_command PRIVATE .)
set_target_properties(ringtap_command PROPERTIES OUTPUT_NAME ringtap UNITY_BUILD ${RINGTAP_UNITY})
target_compile_definitions(ringtap_command PRIVATE RINGTAP_VERSION="${PROJECT_VERSION}")
if(TARGET ringtap_net AND NOT RINGTAP_STATIC)
  set_target_properties(ringtap_command PROPERTIES BUILD_RPATH "$<TARGET_FILE_DIR:ringtap_net>")
endif()
