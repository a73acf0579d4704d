# Examples use only what a user has: the public headers and ringtap::ringtap.
function(ringtap_add_example name)
  add_executable(${name} ${ARGN})
  ringtap_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  target_link_libraries(${name} PRIVATE ringtap::ringtap)
endfunction()

ringtap_add_example(quick_start quick_start.cpp)
ringtap_add_example(custom_event custom_event.cpp)
ringtap_add_example(training_loop training_loop/main.cpp training_loop/network.cpp training_loop/workers.cpp)
