ringtap_add_program(ringtap_command
  SOURCES cli/announcer.cpp cli/commands.cpp cli/follow.cpp cli/keyboard.cpp cli/main.cpp cli/overhead.cpp
          cli/relay.cpp cli/run.cpp cli/signal_witness.cpp cli/supervise.cpp cli/trial.cpp
          cli/trial_report.cpp cli/watches.cpp timing/slowdown.cpp top/curves.cpp top/frame.cpp top/plain_text.cpp
  LIBRARIES ringtap_render_html ringtap_internal ringtap_dep_cli11 ringtap_dep_json)
target_include_directories(ringtap_command PRIVATE .)
set_target_properties(ringtap_command PROPERTIES OUTPUT_NAME ringtap UNITY_BUILD ${RINGTAP_UNITY}
                      UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(ringtap_command PRIVATE RINGTAP_VERSION="${PROJECT_VERSION}")
if(TARGET ringtap_net AND NOT RINGTAP_STATIC)
  set_target_properties(ringtap_command PROPERTIES BUILD_RPATH "$<TARGET_FILE_DIR:ringtap_net>")
endif()

# A unit of its own, so that the rest is the same with and without FTXUI.
if(TARGET ftxui::component)
  set(screen top/ftxui_screen.cpp)
else()
  set(screen top/plain_screen.cpp)
endif()
add_library(ringtap_screen OBJECT ${screen})
ringtap_configure(ringtap_screen)
target_include_directories(ringtap_screen PRIVATE . ../backends/include)
target_link_libraries(ringtap_screen PRIVATE ringtap_sdk $<TARGET_NAME_IF_EXISTS:ftxui::component>)
target_link_libraries(ringtap_command PRIVATE ringtap_screen)
