ringtap_add_layer(ringtap_sdk
  consumer/consumer.cpp
  consumer/dispatcher.cpp
  consumer/drain.cpp
  consumer/requests.cpp
  core/catalogue.cpp
  core/clock.cpp
  core/diagnostics.cpp
  core/doorbell.cpp
  core/encode.cpp
  core/event.cpp
  core/file.cpp
  core/format.cpp
  core/origin.cpp
  core/tag_table.cpp
  core/text.cpp
  core/thread.cpp
  core/whereabouts.cpp
  producer/call_site.cpp
  producer/introduction.cpp
  producer/reserves.cpp
  producer/ring_pool.cpp
  producer/run_memory.cpp
  producer/runtime.cpp
  producer/thread_state.cpp)
target_include_directories(ringtap_sdk PUBLIC .)
target_link_libraries(ringtap_sdk
  PUBLIC ringtap_dep_boost Threads::Threads
  PRIVATE ringtap_dep_concurrentqueue ringtap_dep_spdlog)
