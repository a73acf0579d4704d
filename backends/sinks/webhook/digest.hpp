// The text of one message: a few anomalies with their evidence, or a few ends, and a count of the rest.
#pragma once

#include <vector>

#include "sinks/anomaly_queue.hpp"

namespace ringtap::sinks {

struct Digest {
  static constexpr std::size_t most_listed = 10;
  static constexpr std::size_t longest_line = 360;  // bytes

  Topic topic;
  std::vector<Anomaly> listed;
  std::uint64_t more = 0;
  std::size_t lines_of_evidence = 5;  // for each anomaly

  // Not yet escaped. `source` says which program it is about.
  std::string text(const std::string& source) const;

  // Leaves out a line of evidence, or else the last of the mildest. Returns false if only one anomaly is
  // left.
  bool shorten();
};

}  // namespace ringtap::sinks
