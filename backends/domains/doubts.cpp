#include "domains/doubts.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "detect/numbers.hpp"

namespace ringtap::domains {
namespace {

using explain::EndedRequest;
using explain::Timing;

// The load is ruled out only if no more requests overlap than before; and where their number varies, only by
// a gross slowdown.
constexpr double steady_overlap = 0.15;       // its standard deviation, as a share of its mean
constexpr double gross_young_slowdown = 1.5;  // times all earlier requests, but for one in so many
constexpr std::ptrdiff_t requests_per_slow_one = 25;
constexpr std::ptrdiff_t present_requests = 16;
constexpr double most_overlap_growth = 1.15;

constexpr double least_surprise = 9;  // a log-likelihood: once in 8,000

}  // namespace

bool may_be_load(const std::vector<const EndedRequest*>& requests, Timing timing, double seconds) {
  const auto present = requests.end() - std::min(present_requests, std::ssize(requests) / 2);
  const auto mean = [](auto first, auto last, double power) {
    double sum = 0;
    for (auto each = first; each != last; ++each) sum += std::pow((*each)->in_flight, power);
    return sum / std::max(1.0, static_cast<double>(last - first));
  };
  const double usual = mean(requests.begin(), present, 1);
  const bool varies =
      mean(requests.begin(), present, 2) > (1 + steady_overlap * steady_overlap) * usual * usual;
  const auto nearly_as_slow = std::count_if(requests.begin(), present, [&](const EndedRequest* request) {
    return gross_young_slowdown * request->seconds(timing) > seconds;
  });
  return mean(present, requests.end(), 1) > most_overlap_growth * usual + 0.5 ||
         (varies && requests_per_slow_one * nearly_as_slow > present - requests.begin());
}

bool may_be_routes(const std::vector<const EndedRequest*>& requests, Timing timing, std::size_t extent,
                   double seconds, double ratio) {
  struct Route {
    std::vector<double> earlier;
    std::vector<double> slow;
  };
  std::map<std::uint64_t, Route> routes;
  const std::size_t present = requests.size() - std::min(extent, requests.size() / 2);
  for (std::size_t i = 0; i != requests.size(); ++i) {
    const double own = requests[i]->seconds(timing);
    if (!(*requests[i])[timing]) continue;
    Route& route = routes[requests[i]->route];
    if (i < present) route.earlier.push_back(own);
    if (i >= present && own > seconds) route.slow.push_back(own);
  }
  std::size_t slow = 0;
  std::ptrdiff_t slower_than_before = 0;
  for (auto& [hash, route] : routes) {
    slow += route.slow.size();
    if (route.earlier.empty()) continue;
    const double bar = ratio * detect::median_of(route.earlier);
    slower_than_before += std::ranges::count_if(route.slow, [bar](double each) { return each > bar; });
  }
  return routes.size() > 1 && 2 * static_cast<std::size_t>(slower_than_before) <= slow;
}

bool may_be_chance(const std::vector<const EndedRequest*>& requests, Timing timing, std::size_t extent,
                   double seconds) {
  std::array<double, 2> all{};  // earlier, and now
  std::array<double, 2> slow{};
  const std::size_t present = requests.size() - std::min(extent, requests.size() / 2);
  for (std::size_t i = 0; i != requests.size(); ++i) {
    all[i < present ? 0 : 1] += (*requests[i])[timing] ? 1 : 0;
    slow[i < present ? 0 : 1] += requests[i]->seconds(timing) > seconds ? 1 : 0;
  }
  const double usual = (slow[0] + 0.5) / (all[0] + 1);
  return slow[1] <= usual * all[1] || all[1] * detect::surprise_of(slow[1] / all[1], usual) < least_surprise;
}

}  // namespace ringtap::domains
