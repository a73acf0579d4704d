#include "sinks/otlp/open_requests.hpp"

#include <ringtap/events/inference.hpp>

namespace ringtap::sinks {

OpenRequests::Origin OpenRequests::follow(const Event& event) {
  if (const auto start = event.as<inference::Start>()) {
    Origin origin{std::string{start->request_id.value()}, start->tags.has_value() ? &event.tags() : nullptr};
    if (start->span.has_value()) remember(start->span.value(), origin);
    return origin;
  }
  const FieldValue field = event.field("span");
  const auto* const span = std::get_if<std::int64_t>(&field);
  if (span == nullptr) return {};
  const auto found = by_span_.find(*span);
  if (found == by_span_.end()) return {};
  if (!event.as<inference::Stop>() && !event.as<inference::Exception>()) return found->second->origin;
  Origin origin = std::move(found->second->origin);
  forget(*span);
  return origin;
}

// A program that numbers its spans itself may use a number again.
void OpenRequests::remember(std::int64_t span, const Origin& origin) {
  forget(span);
  if (origin.request_id.empty() && origin.tags == nullptr) return;
  if (by_span_.size() == most_requests) {
    forget(oldest_first_.front().span);
    ++forgotten_;
  }
  by_span_.emplace(span, oldest_first_.insert(oldest_first_.end(), {span, origin}));
}

void OpenRequests::forget(std::int64_t span) {
  if (const auto entry = by_span_.extract(span)) oldest_first_.erase(entry.mapped());
}

}  // namespace ringtap::sinks
