// A small network that learns to tell the arms of a noisy spiral apart. It knows nothing of ringtap.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace demo {

inline constexpr std::size_t inputs = 2;
inline constexpr std::size_t hidden = 48;
inline constexpr std::size_t classes = 3;

// Two layers, each row of which ends in its bias.
using Weights = std::array<double, hidden*(inputs + 1) + classes*(hidden + 1)>;

// Sums over some examples.
struct Gradient {
  Weights slopes{};
  double loss = 0;
  double correct = 0;
  double examples = 0;
  double largest_activation = 0;

  void add(const Gradient& other);
  double mean_loss() const { return loss / examples; }
  double accuracy() const { return correct / examples; }
  double norm() const;
};

Weights initial_weights();

// Makes `count` examples from `seed`, and runs them forward and backward.
Gradient backpropagate(const Weights& weights, std::uint64_t seed, std::size_t count);

// One step of stochastic gradient descent.
void descend(Weights& weights, const Gradient& gradient, double learning_rate);

}  // namespace demo
