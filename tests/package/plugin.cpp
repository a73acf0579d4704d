// A plugin with an event and a name of its own, which must outlive it.
#include <ringtap/emit.hpp>

struct Loaded {
  ringtap::Int size{};

  static constexpr auto schema() {
    return ringtap::describe("plugin.loaded", ringtap::field::measurement<&Loaded::size>("size"));
  }
};

extern "C" __attribute__((visibility("default"))) void work() {
  RINGTAP_EMIT(Loaded{3});
  RINGTAP_VALUE("from_the_plugin", 4);
}
