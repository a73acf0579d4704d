// What else can make a timing's series look slow. Its own detector knows neither the load nor the routes.
#pragma once

#include <vector>

#include "explain/request_log.hpp"

namespace ringtap::domains {

// Whether the last requests may take `seconds` only because more of them overlap.
bool may_be_load(const std::vector<const explain::EndedRequest*>& requests, explain::Timing timing,
                 double seconds);

// Whether those of the last `extent` requests that took over `seconds` are of routes that always do: at most
// `ratio` times as slow as those routes were before.
bool may_be_routes(const std::vector<const explain::EndedRequest*>& requests, explain::Timing timing,
                   std::size_t extent, double seconds, double ratio);

// Whether as many of the last `extent` requests could take over `seconds` by luck, as a cache's misses do.
bool may_be_chance(const std::vector<const explain::EndedRequest*>& requests, explain::Timing timing,
                   std::size_t extent, double seconds);

}  // namespace ringtap::domains
