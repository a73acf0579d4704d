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
if(RINGTAP_BUILD_SERVER)
  add_subdirectory(inference_server)
endif()
