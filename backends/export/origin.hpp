// Which process this is, for those who hear from many.
#pragma once

#include <string>

#include "recording/properties.hpp"

namespace ringtap::exporters {

struct Origin {
  std::string program;
  std::string host;
  std::int64_t pid = 0;
  std::string run;   // Options::name
  std::string rank;  // empty with no launcher
  std::uint64_t local_rank = 0;
  Time started;

  static Origin of_this_process(const Options& options);
};

}  // namespace ringtap::exporters
