// The training handler: each experiment's status, steps and checkpoints, and the series
// `training.step_time` and `training.tokens_per_second` that it derives.
#pragma once

#include <memory>

#include "handlers/builtin.hpp"

namespace ringtap::handlers {

std::unique_ptr<Builtin> make_training_handler(const Context& context);

}  // namespace ringtap::handlers
