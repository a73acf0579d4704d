// Looks where the process's threads are, once a second, and more closely once its work has stopped coming.
// For the consumer.
#pragma once

#include <memory>

#include "consumer/drain.hpp"
#include "core/whereabouts.hpp"
#include "monitor/bindings.hpp"

namespace ringtap::monitor {

class Lookout {
 public:
  // Returns the events of what has changed: mostly none. A stall that `is_due` gets a fresh look.
  std::vector<core::Record> look(const core::RingPool& pool, const core::Drain& drain, bool is_silent,
                                 bool is_due);

 private:
  struct Answer;

  void look_at_scopes(const core::RingPool& pool, const core::Drain& drain, std::vector<core::Record>& out);
  void ask_for_stack();
  void take_stack(std::int64_t time, std::vector<core::Record>& out);

  std::int64_t next_look_ = 0;
  bool is_silent_ = false;
  std::vector<std::uint64_t> slots_;  // as last told
  std::string frames_;                // likewise, in this silence
  std::shared_ptr<Answer> answer_;    // while one is awaited
};

}  // namespace ringtap::monitor
