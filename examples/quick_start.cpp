#include <cmath>
#include <iostream>

#include <ringtap/ringtap.hpp>

int main() {
  ringtap::Monitor monitor;
  auto alert = monitor.on_anomaly([](const ringtap::Anomaly& a) { std::cout << a.message << '\n'; });

  for (int step = 0; step < 1000; ++step) {
    const double loss = 2 + 4 * std::exp(-step / 200.0) + 0.02 * std::sin(step) + (step == 700 ? 1 : 0);
    RINGTAP_EMIT(ringtap::training::Step{.step = step, .loss = loss});
  }
  monitor.flush();
}
