// A simulated LLM server that batches continuously, with the faults that such servers have.
#pragma once

#include <string>
#include <vector>

#include "support/support.hpp"

namespace ringtap::test {

enum class Scenario : std::uint8_t {
  errors,       // a fifth of the requests run out of memory
  overload,     // three times as many arrive
  first_token,  // takes three times as long
  decode,       // each step takes twice as long
  pauses,       // a collection of 0.3 s every 10 s
  tenant,       // one of 20 is three times as slow
  worker,       // one of 8 is half as slow again
  one_hangs,
  frozen,  // and clients give up after 20 s
  tenant_fails,
  steady,
  real_arrivals,
  daily,
};

struct Arrival {
  double time;
  std::int64_t prompt;
  std::int64_t length;
};

// From the folder `inference` of the test data.
std::vector<Arrival> read_arrivals(const std::string& name);

// Sizes much like those of a chat service.
std::vector<Arrival> made_arrivals();

struct SimulatedServer {
  Scenario scenario = Scenario::steady;
  std::uint64_t seed = 1;
  double rate = 5;      // of requests, a second
  double speed = 1;     // scales the time of all work
  double strength = 1;  // scales the fault
  double onset = 400;   // in seconds, as are the next two
  double fault_lasts = 1e9;
  double end = 600;
  double tick_interval = 0;  // none, if 0

  // With `real_arrivals` it takes their times, and otherwise only their sizes.
  void run(const std::vector<Arrival>& arrivals, Replay& replay) const;

  static constexpr std::int64_t epoch = 1'772'442'000 * second;
  static double seconds_at(Time time) {
    return static_cast<double>(time.time_since_epoch().count() - epoch) / 1e9;
  }
};

}  // namespace ringtap::test
