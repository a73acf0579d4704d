// Which series or models a limit is about, and what to say of one that is about none.
#pragma once

#include <ringtap/options.hpp>
#include <ringtap/snapshot.hpp>

namespace ringtap::analysis {

// `name` is a series', or for a limit on requests, a model's. A rate may leave out the ".count" of a count.
bool covers(const Limit& limit, std::string_view name);

struct RunNames {
  std::vector<std::string> series;
  std::vector<std::string> models;
};

RunNames names_in(const Snapshot& snapshot);

struct Unmatched {
  std::string sentence;  // safe to print: `the limit for "los" matches no series; did you mean "loss"?`
  bool has_suggestion;   // so it is likely to be a slip, and no series that is still to come
};

// Nothing if the limit covers one of the names.
std::optional<Unmatched> unmatched(const Limit& limit, const RunNames& names);

}  // namespace ringtap::analysis
