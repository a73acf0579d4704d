#include "network.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

namespace demo {
namespace {

constexpr std::size_t second_layer = hidden * (inputs + 1);  // where its weights begin

struct Example {
  std::array<double, inputs + 1> point;  // ends in a 1, for the bias
  std::size_t arm;
};

Example draw(std::mt19937_64& random) {
  const std::size_t arm = random() % classes;
  const double radius = std::uniform_real_distribution{0.1, 2.0}(random);
  const double angle = 2 * std::numbers::pi * static_cast<double>(arm) / classes + 1.5 * radius +
                       std::normal_distribution{0.0, 0.6}(random);
  return {{radius * std::cos(angle), radius * std::sin(angle), 1}, arm};
}

void add_example(const Weights& weights, const Example& example, Gradient& gradient) {
  std::array<double, hidden + 1> active{};
  for (std::size_t h = 0; h != hidden; ++h) {
    const double sum =
        std::inner_product(example.point.begin(), example.point.end(), &weights[h * (inputs + 1)], 0.0);
    active[h] = std::tanh(sum);
    gradient.largest_activation = std::max(gradient.largest_activation, std::abs(sum));
  }
  active[hidden] = 1;

  std::array<double, classes> logits{};
  for (std::size_t c = 0; c != classes; ++c) {
    logits[c] =
        std::inner_product(active.begin(), active.end(), &weights[second_layer + c * (hidden + 1)], 0.0);
  }
  const double top = *std::max_element(logits.begin(), logits.end());
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - top);
  gradient.loss += std::log(total) + top - logits[example.arm];
  gradient.correct += logits[example.arm] == top ? 1 : 0;
  gradient.examples += 1;

  std::array<double, hidden + 1> back{};
  for (std::size_t c = 0; c != classes; ++c) {
    const double error = std::exp(logits[c] - top) / total - (c == example.arm ? 1 : 0);
    const std::size_t row = second_layer + c * (hidden + 1);
    for (std::size_t h = 0; h != hidden + 1; ++h) {
      gradient.slopes[row + h] += error * active[h];
      back[h] += error * weights[row + h];
    }
  }
  for (std::size_t h = 0; h != hidden; ++h) {
    for (std::size_t i = 0; i != inputs + 1; ++i) {
      gradient.slopes[h * (inputs + 1) + i] += back[h] * (1 - active[h] * active[h]) * example.point[i];
    }
  }
}

}  // namespace

void Gradient::add(const Gradient& other) {
  std::transform(slopes.begin(), slopes.end(), other.slopes.begin(), slopes.begin(), std::plus{});
  loss += other.loss;
  correct += other.correct;
  examples += other.examples;
  largest_activation = std::max(largest_activation, other.largest_activation);
}

double Gradient::norm() const {
  return std::sqrt(std::inner_product(slopes.begin(), slopes.end(), slopes.begin(), 0.0)) / examples;
}

Weights initial_weights() {
  std::mt19937_64 random{1};
  Weights weights{};
  std::generate_n(weights.begin(), second_layer, [&] { return std::normal_distribution{0.0, 1.0}(random); });
  return weights;
}

Gradient backpropagate(const Weights& weights, std::uint64_t seed, std::size_t count) {
  std::mt19937_64 random{seed};
  Gradient gradient;
  for (std::size_t i = 0; i != count; ++i) add_example(weights, draw(random), gradient);
  return gradient;
}

void descend(Weights& weights, const Gradient& gradient, double learning_rate) {
  for (std::size_t i = 0; i != weights.size(); ++i)
    weights[i] -= learning_rate * gradient.slopes[i] / gradient.examples;
}

}  // namespace demo
