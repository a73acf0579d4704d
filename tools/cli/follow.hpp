// `ringtap analyze --follow`: a run's news as it comes, until the run is over or the user has had enough.
#pragma once

#include <ringtap/reader.hpp>

namespace ringtap::cli {

// As lines of text, or an object of JSON on each line.
void follow(const std::string& path, const AnalyzeOptions& options, bool as_json);

}  // namespace ringtap::cli
