#include "workers.hpp"

#include <string>

#include <ringtap/emit.hpp>

#include "planted_cost.hpp"

namespace demo {

Workers::Workers(double planted_percent) {
  for (std::size_t index = 0; index != count; ++index)
    threads_.emplace_back([this, index, planted_percent] { work(index, planted_percent); });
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

void Workers::work(std::size_t index, double planted_percent) {
  ringtap::prepare_thread();
  const ringtap::Series activation{"activation_max", {{"worker", std::to_string(index)}}};
  PlantedCost planted{planted_percent};
  for (barrier_.arrive_and_wait(); weights_ != nullptr; barrier_.arrive_and_wait()) {
    {
      RINGTAP_SCOPE("backward");
      shards_[index] =
          backpropagate(*weights_, static_cast<std::uint64_t>(step_) * count + index, shard_size);
      activation.sample(shards_[index].largest_activation, step_);
      if (planted_percent > 0) RINGTAP_SAMPLE("planted", planted.delay(0));
    }
    planted.end_step();
    barrier_.arrive_and_wait();
  }
}

}  // namespace demo
