// A user's program: the whole fixed interface, in code that is both C++17 and C++20.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <iterator>

#include <ringtap/ringtap.hpp>

namespace {

struct Request {
  ringtap::Label model{};
  ringtap::Duration took{};
  ringtap::Text note{};

  static constexpr auto schema() {
    namespace field = ringtap::field;
    return ringtap::describe("server.request", field::label<&Request::model>("model"),
                             field::measurement<&Request::took>("took"),
                             field::attribute<&Request::note>("note"));
  }
};

// From bits, so that it is one even under -ffast-math.
double not_a_number() {
  const volatile std::uint64_t bits = 0x7ff8'0000'0000'0000;
  const std::uint64_t copy = bits;
  double value = 0;
  std::memcpy(&value, &copy, sizeof value);
  return value;
}

}  // namespace

int main() {
  ringtap::Options options = ringtap::Options::from_environment();
  options.directory = "runs/exp1";
  options.overflow = ringtap::Overflow::block;
  ringtap::Monitor monitor{options};
  auto alert = monitor.on_anomaly([](const ringtap::Anomaly& a) {
    if (a.series != "training.step.loss") return;
    std::printf("%s %s at %ld\n", a.series.c_str(), std::string{to_string(a.kind)}.c_str(),
                a.step.value_or(-1));
  });
  int requests = 0;
  auto counter = monitor.attach<Request>([&](const Request&) { ++requests; });
  const ringtap::Label model{"gpt"};
  const ringtap::Series series{"batch", {{"gpu", "0"}}};
  const ringtap::ExperimentScope experiment{"trial"};
  ringtap::prepare_thread();

  const std::size_t steps = 1000;
  for (std::size_t step = 0; step < steps; ++step) {
    const double loss = step == 900 ? not_a_number() : 3 + 0.01 * std::sin(step) + (step == 500 ? 2 : 0);
    const float norm = 1.0F;
    const unsigned depth = 4;
    const double x = 0.5;
    RINGTAP_SCOPE("train_step");
    RINGTAP_EMIT(ringtap::training::Step{.step = step, .epoch = 1, .loss = loss, .grad_norm = norm});
    RINGTAP_VALUE("queue_depth", depth);
    RINGTAP_SAMPLE("activation_max", x);
    {
      RINGTAP_SCOPE("nested");
      RINGTAP_EMIT(Request{.model = model, .took = std::chrono::milliseconds{[] { return 2; }()}});
      series.record(depth);
    }
  }
  monitor.flush();
  auto counts = monitor.counts();
  const auto threads = std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
  std::printf("%lu emitted, %lu delivered, %lu dropped, %d requests, %s\n", counts.emitted, counts.delivered,
              counts.dropped, requests, threads == 1 ? "one thread" : "threads");
}
