// For tests of Event::thread(): events that say which thread emitted them, to compare with what ringtap says.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <thread>

#include "support/support.hpp"

namespace ringtap::test {

struct Signed {
  Int id{};
  Text name{};
  Text padding{};

  static constexpr auto schema() {
    return describe("test.signed", field::attribute<&Signed::id>("id"),
                    field::attribute<&Signed::name>("name"), field::attribute<&Signed::padding>("padding"));
  }
};

// Names the calling thread, and emits. Every seventh event is as long as one can be.
inline void emit_as(const std::string& name, int events) {
  pthread_setname_np(pthread_self(), name.c_str());
  const std::string padding(2000, 'p');
  for (int i = 0; i != events; ++i)
    RINGTAP_EMIT(Signed{gettid(), name, i % 7 == 6 || name.ends_with('7') ? Text{padding} : Text{}});
}

// One after another, so that they inherit each other's rings.
inline void emit_from_short_threads(int threads, int events_of_each) {
  for (int thread = 0; thread != threads; ++thread)
    std::thread{emit_as, "short " + std::to_string(thread), events_of_each}.join();
}

// Counts the Signed events whose thread is the one that they name, and fails for any other.
struct Signatures {
  std::uint64_t good = 0;

  void operator()(const Event& event) {
    const auto fields = event.as<Signed>();
    if (!fields) return;
    ASSERT_EQ(event.thread().id, fields->id.value());
    ASSERT_EQ(event.thread().name, fields->name.value());
    ++good;
  }
};

}  // namespace ringtap::test
