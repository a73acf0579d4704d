// The series that are derived from a request: its time for each token.
//
// Requests differ in size, and a change in their mix is no slowdown. So where the tokens are known, it is
// the time for each that is watched. Any event whose fields have these names is a request.
#include <algorithm>

#include "domains/builtin.hpp"

namespace ringtap::domains {
namespace {

using analysis::Feed;
using analysis::FieldPlace;

enum class Timing : std::uint8_t { whole, per_token, per_input_token };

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

  // A cancelled request gives no sample. The first token's time is the prompt's, and is left out. A request
  // with no token after that is all prompt.
  template <Timing timing>
  std::optional<double> time(const core::Record& record, double seconds) const noexcept {
    const auto number = [&](FieldPlace field) {
      return field.is_in(record) ? static_cast<double>(detail::load<std::int64_t>(record, field.offset)) : 0;
    };
    const auto only_as = [](Timing kind, double value) {
      return kind == timing ? std::optional{value} : std::nullopt;
    };
    if (cancelled.is_in(record) && detail::load<std::uint8_t>(record, cancelled.offset) != 0)
      return std::nullopt;
    if (timing == Timing::whole || !tokens.is_in(record)) return only_as(Timing::whole, seconds);

    const double later_tokens = number(tokens) - (first_token.is_in(record) ? 1 : 0);
    if (later_tokens <= 0 && number(input_tokens) > 0)
      return only_as(Timing::per_input_token, seconds / number(input_tokens));
    if (later_tokens > 0 && first_token.is_in(record))
      seconds = std::max(0.0, seconds - number(first_token) / 1e9);
    return only_as(Timing::per_token, seconds / std::max(later_tokens, 1.0));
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

  Feed derived = *whole;
  derived.resolution = 1e-9;  // or the rounding of a simulated, constant speed would be a jump
  whole->adjust = std::bind_front(&RequestFields::time<Timing::whole>, request);
  whole->size = request.tokens;
  if (request.tokens.bit == 0) return;
  derived.adjust = std::bind_front(&RequestFields::time<Timing::per_token>, request);
  feeds.emplace_back(derived).suffix = "_per_token";
  if (request.input_tokens.bit == 0) return;
  derived.adjust = std::bind_front(&RequestFields::time<Timing::per_input_token>, request);
  feeds.emplace_back(derived).suffix = "_per_input_token";
}

}  // namespace ringtap::domains
