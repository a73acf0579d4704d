// A recording's operators: their times as a table, and their calls as a workload to forecast.
#pragma once

#include "opmodel/forecast.hpp"

namespace ringtap::job {

// Both are of all processes, and throw as ringtap::analyze() does.

// It adds `notes` on what it leaves out.
op::Table profile(const std::string& directory, std::vector<std::string>& notes);

// `workload` is a CSV file or a recording. With no `table`, all is analytic.
opmodel::Forecast predict(const std::string& workload, const op::Device& device, const std::string& table,
                          std::optional<char> decimal_mark);

}  // namespace ringtap::job
