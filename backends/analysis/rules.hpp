// Rules and limits as text, which the environment, the command line and recordings share.
//
//   reward=general    reward=zscore:3    cache_fill=ratio:0.8    payoff=role:reward
//   accuracy<0.5      request.duration:p99>200ms:critical
//
// All that parses or checks throws std::invalid_argument, which says what to write.
#pragma once

#include <string>
#include <vector>

#include <ringtap/options.hpp>

namespace ringtap::analysis {

SeriesRule parse_rule(std::string_view text);
Limit parse_limit(std::string_view text);
Severity parse_severity(std::string_view text);

// The inverse of parsing. A rule or a limit that sets two things gives two texts.
std::vector<std::string> spell(const SeriesRule& rule);
std::vector<std::string> spell(const Limit& limit);

void check(const SeriesRule& rule);
void check(const Limit& limit);

}  // namespace ringtap::analysis
