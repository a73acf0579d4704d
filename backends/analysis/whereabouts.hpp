// Where a process is: the scopes that its threads were last seen in, and Python's stack once its work has
// stopped coming. That is the evidence of a stall, and of a death.
#pragma once

#include <ringtap/snapshot.hpp>

namespace ringtap::analysis {

// Times are Unix nanoseconds.
class Whereabouts {
 public:
  // Takes a core::OpenScope or a core::Stack, and passes over any other event.
  void note(const Event& event);

  // This thread has done a piece of work, so the stack is out of date.
  void note_work(std::uint32_t thread_id) noexcept {
    worker_ = thread_id;
    has_stack_ = false;
  }

  std::int64_t last_seen() const noexcept { return last_seen_; }

  // The worker's scopes, its stack, and then the other threads' scopes.
  std::vector<Evidence> evidence(std::int64_t now) const;

  // Puts that evidence first, and says in the message where the process is, or was as it died.
  void explain(Anomaly& anomaly, std::int64_t now) const;

  void summarise(ProcessSummary& process) const;

 private:
  struct Scope {
    std::string name;
    std::int64_t began;
  };

  struct Thread {
    std::int64_t id;
    std::string name;
    std::vector<Scope> scopes{};  // the outermost first
  };

  const Thread* worker() const noexcept;

  std::vector<Thread> threads_;
  std::int64_t worker_ = 0;
  Evidence stack_;
  std::int64_t stack_thread_ = 0;
  bool has_stack_ = false;
  std::int64_t last_seen_ = 0;
};

}  // namespace ringtap::analysis
