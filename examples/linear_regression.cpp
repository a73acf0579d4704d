// Fits y = 3x by gradient descent. The batch of step 600 is corrupt, and the loop skips it.
#include <cmath>
#include <iostream>

#include <ringtap/ringtap.hpp>

int main() {
  ringtap::Monitor monitor;
  auto alert = monitor.on_anomaly([](const ringtap::Anomaly& a) { std::cout << a.message << '\n'; });
  ringtap::LossGuard guard;

  constexpr int batch_size = 64;
  double weight = 0;
  int skipped = 0;
  for (int step = 0; step < 1000; ++step) {
    double loss = 0;
    double gradient = 0;
    for (int row = step * batch_size; row < (step + 1) * batch_size; ++row) {
      const double x = std::sin(row);
      const double y = (step == 600 ? -3 : 3) * x + 0.5 * std::sin(1.0 * row * row);
      loss += std::pow(weight * x - y, 2) / batch_size;
      gradient += 2 * (weight * x - y) * x / batch_size;
    }

    RINGTAP_EMIT(ringtap::training::Step{.step = step, .loss = loss});
    if (guard.check(loss).skip) {
      ++skipped;
    } else {
      weight -= 0.02 * gradient;
    }
  }
  RINGTAP_EMIT(ringtap::training::Stop{});

  monitor.flush();
  std::cout << "weight " << std::round(weight * 100) / 100 << ", skipped steps: " << skipped << '\n';
}
