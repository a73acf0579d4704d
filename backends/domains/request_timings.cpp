#include "domains/request_timings.hpp"

#include <algorithm>

namespace ringtap::domains {
namespace {

using analysis::Feed;
using analysis::FieldPlace;
using explain::Timing;

FieldPlace place_of(const Schema& schema, std::string_view name, FieldType type) {
  const auto* found = std::ranges::find_if(
      schema, [&](const FieldSchema& each) { return each.name == name && each.type == type; });
  if (found == schema.end()) return {};
  return {found->offset, static_cast<std::uint16_t>(1U << (found - schema.begin()))};
}

struct RequestFields {
  FieldPlace tokens;
  FieldPlace input_tokens;
  FieldPlace first_token;
  FieldPlace cancelled;

  // A cancelled request gives no sample.
  template <Timing timing>
  bool adjust(const core::Record& record, double& seconds) const noexcept {
    const auto number = [&](FieldPlace field) {
      return field.is_in(record) ? static_cast<double>(detail::load<std::int64_t>(record, field.offset)) : 0;
    };
    if (cancelled.is_in(record) && detail::load<std::uint8_t>(record, cancelled.offset) != 0) return false;
    if (timing == Timing::whole || !tokens.is_in(record)) return timing == Timing::whole;

    const Pace pace = pace_of(seconds, number(tokens), number(input_tokens),
                              first_token.is_in(record) ? Real{number(first_token) / 1e9} : Real{});
    seconds = pace.seconds;
    return timing == pace.timing;
  }
};

}  // namespace

void derive_request_series(const Schema& schema, std::vector<Feed>& feeds) {
  const RequestFields request{place_of(schema, "tokens", FieldType::integer),
                              place_of(schema, "input_tokens", FieldType::integer),
                              place_of(schema, "time_to_first_token", FieldType::duration),
                              place_of(schema, "cancelled", FieldType::flag)};
  if (const auto first = std::ranges::find(feeds, request.first_token.bit, &Feed::bit); first != feeds.end())
    first->size = request.input_tokens;
  const auto whole =
      std::ranges::find(feeds, place_of(schema, "duration", FieldType::duration).bit, &Feed::bit);
  if (whole == feeds.end() || (request.tokens.bit | request.cancelled.bit) == 0) return;

  whole->role = SeriesRole::latency;
  Feed derived = *whole;
  derived.resolution = 1e-9;  // or the rounding of a simulated, constant speed would be a jump
  whole->adjust = std::bind_front(&RequestFields::adjust<Timing::whole>, request);
  whole->size = request.tokens;
  if (request.tokens.bit == 0) return;
  derived.adjust = std::bind_front(&RequestFields::adjust<Timing::per_token>, request);
  feeds.emplace_back(derived).suffix = "_per_token";
  if (request.input_tokens.bit == 0) return;
  derived.adjust = std::bind_front(&RequestFields::adjust<Timing::per_input_token>, request);
  feeds.emplace_back(derived).suffix = "_per_input_token";
}

}  // namespace ringtap::domains
