#include "workers.hpp"

#include <string>

#include <ringtap/emit.hpp>

namespace demo {

Workers::Workers() {
  for (std::size_t index = 0; index != count; ++index) threads_.emplace_back([this, index] { work(index); });
}

Workers::~Workers() {
  weights_ = nullptr;
  barrier_.arrive_and_wait();
  for (std::thread& thread : threads_) thread.join();
}

Gradient Workers::compute(const Weights& weights, std::int64_t step) {
  weights_ = &weights;
  step_ = step;
  barrier_.arrive_and_wait();
  barrier_.arrive_and_wait();
  Gradient batch;
  for (const Gradient& shard : shards_) batch.add(shard);
  return batch;
}

void Workers::work(std::size_t index) {
  ringtap::prepare_thread();
  const ringtap::Series activation{"activation_max", {{"worker", std::to_string(index)}}};
  for (barrier_.arrive_and_wait(); weights_ != nullptr; barrier_.arrive_and_wait()) {
    {
      RINGTAP_SCOPE("backward");
      shards_[index] =
          backpropagate(*weights_, static_cast<std::uint64_t>(step_) * count + index, shard_size);
      activation.sample(shards_[index].largest_activation, step_);
    }
    barrier_.arrive_and_wait();
  }
}

}  // namespace demo
