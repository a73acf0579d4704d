# Examples use only what a user has: the public headers and ringtap::ringtap.
ringtap_add_program(quick_start SOURCES quick_start.cpp LIBRARIES ringtap::ringtap)
ringtap_add_program(custom_event SOURCES custom_event.cpp LIBRARIES ringtap::ringtap)
ringtap_add_program(training_loop
  SOURCES training_loop/main.cpp training_loop/network.cpp training_loop/workers.cpp
  LIBRARIES ringtap::ringtap)
ringtap_add_program(hedged_requests SOURCES hedged_requests.cpp LIBRARIES ringtap::ringtap)
ringtap_add_program(staged_experiment SOURCES staged_experiment.cpp LIBRARIES ringtap::ringtap)
ringtap_add_program(linear_regression SOURCES linear_regression.cpp LIBRARIES ringtap::ringtap)
ringtap_add_program(custom_sink SOURCES custom_sink.cpp LIBRARIES ringtap::ringtap)
ringtap_add_program(read_recording SOURCES read_recording.cpp LIBRARIES ringtap::ringtap)

# Only this program needs a C compiler. The C++ one links it, as a static or a sanitized library requires.
if(NOT CMAKE_CROSSCOMPILING)
  enable_language(C)
  add_executable(c_loop c_loop.c)
  set_target_properties(c_loop PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX
                                          RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  target_compile_options(c_loop PRIVATE -pedantic -Wall -Wextra $<$<BOOL:${RINGTAP_WERROR}>:-Werror>)
  target_link_libraries(c_loop PRIVATE ringtap::ringtap)
endif()

if(RINGTAP_BUILD_SERVER)
  add_subdirectory(inference_server)
endif()
