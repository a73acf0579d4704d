#include "analysis/whereabouts.hpp"

#include <algorithm>

#include "analysis/roles.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "core/whereabouts.hpp"
#include "explain/evidence.hpp"
#include "explain/place.hpp"

namespace ringtap::analysis {
namespace {

constexpr std::size_t most_threads_seen = 256;  // as many as a look can have, should a file have more

}  // namespace

void Whereabouts::note(const Event& event) {
  const std::int64_t time = event.time().time_since_epoch().count();
  if (const auto stack = event.as<core::Stack>()) {
    stack_ = {EvidenceKind::stack,
              "Python's stack, the innermost first: " + core::printable(stack->frames.value()),
              std::string{stack->line.value()},
              {},
              {{explain::in_collective, stack->in_collective.value() ? 1 : 0}}};
    stack_thread_ = stack->thread_id.value();
    has_stack_ = true;
    last_seen_ = time;
  }
  const auto open = event.as<core::OpenScope>();
  if (!open) return;
  last_seen_ = time;
  if (open->index.value() == 0) threads_.clear();
  if (!open->scope.has_value()) return;
  if (threads_.empty() || threads_.back().id != open->thread_id.value()) {
    if (threads_.size() == most_threads_seen) return;
    threads_.push_back({open->thread_id.value(), std::string{open->thread.value()}});
  }
  const std::int64_t age = std::chrono::nanoseconds{open->open_for.value()}.count();
  if (std::vector<Scope>& scopes = threads_.back().scopes; scopes.size() < detail::OpenScopes::capacity)
    scopes.push_back({std::string{open->scope.value()}, time - std::clamp<std::int64_t>(age, 0, time)});
}

// Python knows better whose steps they are: those with a GPU's tensors reach a ring through another thread.
auto Whereabouts::worker() const noexcept -> const Thread* {
  const auto found = std::ranges::find(threads_, has_stack_ ? stack_thread_ : worker_, &Thread::id);
  return found != threads_.end() ? &*found : nullptr;
}

std::vector<Evidence> Whereabouts::evidence(std::int64_t now) const {
  const auto seconds_in = [&](const Scope& scope) {
    return explain::figure(static_cast<double>(std::max<std::int64_t>(now - scope.began, 0)) / 1e9);
  };
  const auto evidence_of = [&](const Thread& thread, std::size_t alike) {
    std::string text = "thread " + core::quote(thread.name) +
                       (alike == 0 ? "" : ", like " + core::count_of(alike, "other", "others") + ',');
    bool may_wait = false;
    for (auto scope = thread.scopes.rbegin(); scope != thread.scopes.rend(); ++scope) {
      text += (scope == thread.scopes.rbegin() ? " in " : ", within ") + core::quote(scope->name) + " for " +
              core::format_seconds(seconds_in(*scope));
      may_wait = may_wait || may_wait_for_ranks(SeriesName{scope->name});
    }
    return Evidence{EvidenceKind::scope,
                    std::move(text),
                    thread.scopes.back().name,
                    {{"thread", thread.name}},
                    {{"seconds", seconds_in(thread.scopes.back())},
                     {"threads", static_cast<double>(alike + 1)},
                     {explain::in_collective, may_wait ? 1 : 0}}};
  };

  std::vector<Evidence> all;
  const Thread* const own = worker();
  if (own != nullptr) all.push_back(evidence_of(*own, 0));
  if (has_stack_) all.push_back(stack_);
  // A pool's threads are mostly in the same scopes, and are told as one.
  std::vector<std::pair<const Thread*, std::size_t>> groups;
  for (const Thread& thread : threads_) {
    if (&thread == own) continue;
    const auto group = std::ranges::find_if(groups, [&](const auto& each) {
      return std::ranges::equal(each.first->scopes, thread.scopes, {}, &Scope::name, &Scope::name);
    });
    group != groups.end() ? void(++group->second) : void(groups.emplace_back(&thread, 0));
  }
  // The odd one out is the likeliest to hold up the rest.
  std::ranges::stable_sort(groups, {}, [](const auto& group) { return group.second; });
  for (const auto& [thread, alike] : groups) {
    if (all.size() == explain::most_evidence) {
      all.back().text += "; and threads in other scopes";
      break;
    }
    all.push_back(evidence_of(*thread, alike));
  }
  return all;
}

void Whereabouts::explain(Anomaly& anomaly, std::int64_t now) const {
  const std::vector<Evidence> found = evidence(now);
  if (found.empty()) return;
  if (!anomaly.message.ends_with('.')) anomaly.message += '.';
  anomaly.message += (anomaly.kind == AnomalyKind::stall ? " It is " : " It was last seen ") +
                     explain::Place::of(found).text(true) + '.';
  anomaly.evidence.insert(anomaly.evidence.begin(), found.begin(), found.end());
  anomaly.evidence.resize(std::min(anomaly.evidence.size(), explain::most_evidence));
}

void Whereabouts::summarise(ProcessSummary& process) const {
  if (has_stack_) process.line = stack_.name;
  if (threads_.empty()) return;
  const Scope& innermost = (worker() != nullptr ? *worker() : threads_.front()).scopes.back();
  process.open_scope = innermost.name;
  process.open_since = Time{std::chrono::nanoseconds{innermost.began}};
}

}  // namespace ringtap::analysis
