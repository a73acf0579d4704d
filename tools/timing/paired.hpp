// Measuring something beside its baseline. The two take turns in short slices, so that whatever else
// the machine does hits both alike, and the median of the slices' ratios is reported.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace ringtap::timing {

template <class Work>
double seconds_for(Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

class Pairs {
 public:
  // The seconds that one slice took, of the subject and of its baseline.
  void add(double subject, double baseline) {
    subjects_.push_back(subject);
    baselines_.push_back(baseline);
    ratios_.push_back(subject / baseline);
  }

  double subject() { return quantile(subjects_, 0.5); }
  double baseline() { return quantile(baselines_, 0.5); }
  double ratio(double share = 0.5) { return quantile(ratios_, share); }

 private:
  static double quantile(std::vector<double>& values, double share) {
    const auto place =
        values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
    std::nth_element(values.begin(), place, values.end());
    return *place;
  }

  std::vector<double> subjects_;
  std::vector<double> baselines_;
  std::vector<double> ratios_;
};

}  // namespace ringtap::timing
