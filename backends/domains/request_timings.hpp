// Requests differ in size, and a change in their mix is no slowdown. So where the tokens are known, it is the
// time for each that is watched.
#pragma once

#include "analysis/router.hpp"
#include "explain/request_log.hpp"

namespace ringtap::domains {

struct Pace {
  explain::Timing timing;
  double seconds;
};

// The first token's time is the prompt's, and is left out. A request with no token after that is all prompt.
RINGTAP_INLINE Pace pace_of(double seconds, Real tokens, double input_tokens, Real first_token) noexcept {
  using explain::Timing;
  if (!tokens.has_value()) return {Timing::whole, seconds};
  const double later_tokens = tokens.value() - (first_token.has_value() ? 1 : 0);
  if (later_tokens <= 0 && input_tokens > 0) return {Timing::per_input_token, seconds / input_tokens};
  if (later_tokens <= 0) return {Timing::per_token, seconds};
  return {Timing::per_token, std::max(0.0, seconds - first_token.value()) / later_tokens};
}

// Derives the series of that. Any event whose fields have the names of inference::Stop's is a request.
void derive_request_series(const Schema& schema, std::vector<analysis::Feed>& feeds);

}  // namespace ringtap::domains
