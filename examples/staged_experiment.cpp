// An experiment in stages: it fits three ridge regressions, and lets them vote on new points.
#include <array>
#include <chrono>
#include <iostream>
#include <random>

#include <ringtap/ringtap.hpp>

namespace {

using namespace ringtap;
using Clock = std::chrono::steady_clock;

constexpr double true_slope = 3;

// Of y = slope * x, by gradient descent, with an L2 penalty of this weight.
double fit(double weight, std::mt19937& random) {
  const Label l2{"l2, weight " + std::to_string(weight).substr(0, 4)};
  double slope = 0;
  for (int step = 0; step != 100; ++step) {
    custom_loss::Span loss{{.regularizer_count = 1}};
    const double x = std::uniform_real_distribution{0.9, 1.1}(random);
    const double error = slope * x - true_slope * x;
    {
      regularizer::Span penalty{{.name = l2, .weight = weight}};
      penalty->value = slope * slope;
    }
    loss->regularizer_total = weight * slope * slope;
    loss->loss_total = error * error + weight * slope * slope;
    slope -= 0.1 * (error * x + weight * slope);
  }
  return slope;
}

// Whether most of the models put y over 1.
bool vote(const std::array<double, 3>& slopes, double x) {
  static const std::array members{Label{"light"}, Label{"medium"}, Label{"heavy"}};
  static const Label majority{"majority"};
  const Clock::time_point start = Clock::now();
  int ayes = 0;
  for (std::size_t i = 0; i != slopes.size(); ++i) {
    const Clock::time_point asked = Clock::now();
    ayes += slopes[i] * x > 1 ? 1 : 0;
    RINGTAP_EMIT(ensemble::Infer{.model = members[i], .duration = Clock::now() - asked});
  }
  RINGTAP_EMIT(ensemble::Vote{majority, Clock::now() - start, slopes.size(), std::max(ayes, 3 - ayes) / 3.0});
  return ayes >= 2;
}

}  // namespace

int main() {
  Options options = Options::from_environment();
  options.name = "ridge";
  options.rules.push_back({"*", Preset::none});  // three fits in a row are no curve to watch
  Monitor monitor{options};
  std::mt19937 random{1};

  std::array<double, 3> slopes{};
  {
    const harness::Span stage{{.stage = Label{"fit"}}};
    slopes = {fit(0.01, random), fit(0.1, random), fit(1, random)};
  }

  harness::Span stage{{.stage = Label{"evaluate"}}};
  int right = 0;
  for (int point = 0; point != 100; ++point)
    right += vote(slopes, point / 100.0) == (true_slope * point > 100) ? 1 : 0;
  const std::string result = std::to_string(right) + " of 100 right";
  stage->result = result;
  stage.stop();

  std::cout << to_string(monitor.snapshot());
}
