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
Pace pace_of(double seconds, std::optional<double> tokens, double input_tokens,
             std::optional<double> first_token) noexcept;

// Derives the series of that. Any event whose fields have the names of inference::Stop's is a request.
void derive_request_series(const Schema& schema, std::vector<analysis::Feed>& feeds);

}  // namespace ringtap::domains
