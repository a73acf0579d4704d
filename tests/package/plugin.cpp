// A plugin with an event and a name of its own, which must outlive it.
#include <ringtap/emit.hpp>

struct Loaded {
  ringtap::Int size{};

  static constexpr auto schema() {
    return ringtap::describe("plugin.loaded", ringtap::field::measurement<&Loaded::size>("size"));
  }
};

// Only compiled: under RINGTAP_DISABLE these need no library either.
extern "C" __attribute__((visibility("default"))) void serve(const char* tenant, const char* id) {
  const ringtap::Tags tags{{"tenant", tenant}};
  ringtap::inference::Span request{{{}, {}, id, tags}};
  request.add_tokens(1);
  RINGTAP_COUNT("served", tags.value_of("tenant").size());
}

extern "C" __attribute__((visibility("default"))) void work() {
  RINGTAP_EMIT(Loaded{3});
  RINGTAP_VALUE("from_the_plugin", 4);
}
