// What `ringtap overhead -- COMMAND` says of the timings that the command's processes have left.
#pragma once

#include "monitor/trial_file.hpp"
#include "render/json.hpp"

namespace ringtap::cli {

// Throws std::runtime_error, with the cause and the cure, if too little was timed.
render::Json trial_report(const monitor::TrialFile& file);

std::string trial_text(const render::Json& report);

}  // namespace ringtap::cli
