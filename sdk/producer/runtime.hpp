// The process-wide state: the catalogue, the gates, and the run in progress.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include <ringtap/detail/producer.hpp>

#include "core/catalogue.hpp"
#include "producer/ring_pool.hpp"

namespace ringtap::core {

// Throws std::invalid_argument for what could not be a category, such as an event's whole name.
void require_category(std::string_view category);

// Leaves out some of the emits whose category is on, as `ringtap overhead` does. It must never be destroyed.
class EmitFilter {
 public:
  // Under the runtime's lock.
  virtual detail::Gate gate_for(EventId event, const Schema& schema) const noexcept = 0;

  // On the emitting thread, for each emit whose gate is Gate::ask. It counts them: each asks only once.
  virtual bool admits(EventId event) noexcept = 0;

 protected:
  ~EmitFilter() = default;
};

class Runtime {
 public:
  // Made when the library loads, or by an earlier use, and never destroyed, so it works before main() and
  // after it.
  static Runtime& instance();

  // For looking up ids, which needs no lock.
  const Catalogue& catalogue() const noexcept { return catalogue_; }
  ThreadTable& threads() noexcept { return catalogue_.threads(); }

  // Calls `use` under the runtime's lock, which unlike others is safe across a fork(). Calls may nest.
  template <class Use>
  auto locked(Use&& use) {
    const Lock lock{*this};
    return use();
  }

  // Calls `add` with the catalogue, and returns the id that it does, once the run's memory has the name.
  template <class Add>
  auto add_name(Add&& add) {
    const Lock lock{*this};
    const auto id = add(catalogue_);
    if (pool_) pool_->memory().save_names(catalogue_);
    return id;
  }

  EventId add_event(const Schema& schema);
  std::vector<std::string> take_warnings();

  // Throws std::logic_error if a run is in progress.
  void require_no_run();

  // Opens the gates. In the child of a fork() they stay open, and the first emit calls `resume`, under
  // the lock, to begin the child's own run.
  void begin_run(boost::intrusive_ptr<RingPool> pool, const NameLimits& limits,
                 const std::vector<std::string>& disabled_categories, void (*resume)() noexcept);

  // Closes the gates and the pool.
  void end_run() noexcept;

  // Null between runs.
  boost::intrusive_ptr<RingPool> pool() noexcept;

  void set_enabled(std::string_view category, bool enabled);
  bool is_enabled(std::string_view category);
  std::vector<std::string> disabled_categories();

  // Sets the gates as `filter` now has them. It stays until the run ends, and a forked child has none.
  void apply_filter(EmitFilter& filter) noexcept;
  EmitFilter* filter() const noexcept { return filter_.load(); }

  // Goes up with each set_enabled().
  unsigned switches() const noexcept { return switches_.load(std::memory_order_relaxed); }

  // True only in a signal handler that interrupted one of these calls.
  static bool is_locked_by_this_thread() noexcept;

  // Goes up in the child of a fork(), where all that the parent started has lost its threads.
  unsigned forks() const noexcept { return forks_; }

  // Goes up in the parent.
  unsigned children() const noexcept { return children_.load(std::memory_order_relaxed); }

 private:
  // Marks the thread busy too: an emit from a signal handler then drops, where it would deadlock.
  using Lock = std::lock_guard<Runtime>;
  friend Lock;

  Runtime();

  void lock() noexcept;
  void unlock() noexcept;
  void set_gates(std::size_t first = 0) noexcept;
  detail::Gate gate_for(EventId event) const noexcept;
  void forget_parent() noexcept;

  std::mutex mutex_;
  std::uint32_t holders_tag_ = 0;  // the lock holder's Producer::tag, to restore
  int holders_cancel_state_ = 0;
  Catalogue catalogue_;
  boost::intrusive_ptr<RingPool> pool_;
  std::set<std::string, std::less<>> disabled_;
  void (*resume_)() noexcept = nullptr;  // set during a run, and in a child that has yet to begin its own
  std::atomic<EmitFilter*> filter_{nullptr};
  unsigned forks_ = 0;
  std::atomic<unsigned> children_{0};
  std::atomic<unsigned> switches_{0};
};

}  // namespace ringtap::core
