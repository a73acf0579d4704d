// Threads that each compute the gradient of one shard of a batch, and report on it themselves.
#pragma once

#include <barrier>
#include <thread>
#include <vector>

#include "network.hpp"

namespace demo {

class Workers {
 public:
  static constexpr std::size_t count = 2;
  static constexpr std::size_t shard_size = 256;

  // A planted cost is theirs: between two batches it would let them fall asleep, which costs a third more.
  explicit Workers(double planted_percent);
  ~Workers();

  // The batch is decided by `step`, so a step that is repeated sees the same data.
  Gradient compute(const Weights& weights, std::int64_t step);

 private:
  void work(std::size_t index, double planted_percent);

  std::barrier<> barrier_{count + 1};  // everyone meets before a batch, and after it
  const Weights* weights_ = nullptr;   // null: go home
  std::int64_t step_ = 0;
  std::array<Gradient, count> shards_;
  std::vector<std::thread> threads_;
};

}  // namespace demo
