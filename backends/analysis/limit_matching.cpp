#include "analysis/limit_matching.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/rules.hpp"
#include "analysis/series_names.hpp"
#include "core/text.hpp"

namespace ringtap::analysis {
namespace {

constexpr std::string_view count_suffix = ".count";

// A slip is at most two edits, and at most one for every three letters.
constexpr std::size_t most_edits = 2;
constexpr std::size_t letters_per_edit = 3;

// Levenshtein's distance, with a swap of neighbours as one edit.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  std::vector<std::size_t> last = row;
  std::vector<std::size_t> before_last = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

// Whether `part` is the start or the end of `name` up to a dot or a slash, as "loss" is of "train/loss".
bool is_part_of(std::string_view part, std::string_view name) {
  const auto is_separator = [](char c) { return c == '.' || c == '/'; };
  return part.size() < name.size() &&
         ((name.starts_with(part) && is_separator(name[part.size()])) ||
          (name.ends_with(part) && is_separator(name[name.size() - part.size() - 1])));
}

// Null if none is near.
const std::string* nearest_name(std::string_view pattern, const std::vector<std::string>& names) {
  std::string wanted = core::lower_case(pattern);
  std::erase(wanted, '*');
  const std::size_t allowed = std::min(most_edits, wanted.size() / letters_per_edit);
  const std::string* nearest = nullptr;
  std::size_t fewest = allowed + 2;  // a name that it is a part of counts as just too many edits
  for (const std::string& name : names) {
    const std::string given = core::lower_case(name);
    const bool is_of_like_length =
        given.size() <= wanted.size() + allowed && wanted.size() <= given.size() + allowed;
    std::size_t edits = is_of_like_length ? edits_between(wanted, given) : fewest;
    if (edits > allowed) edits = is_part_of(wanted, given) ? allowed + 1 : fewest;
    if (edits >= fewest) continue;
    fewest = edits;
    nearest = &name;
  }
  return nearest;
}

}  // namespace

bool covers(const Limit& limit, std::string_view name) {
  if (limit.measure != Measure::rate) return covers(limit.series, name);
  // A count's rate is a series too, with a sample each second whatever is counted.
  if (name.ends_with(".rate") && limit.series.ends_with('*')) return false;
  return covers(limit.series, name) ||
         (name.ends_with(count_suffix) &&
          covers(limit.series, name.substr(0, name.size() - count_suffix.size())));
}

RunNames names_in(const Snapshot& snapshot) {
  RunNames names;
  for (const SeriesSummary& series : snapshot.series) names.series.push_back(series.name);
  for (const InferenceSummary& summary : snapshot.inference) names.models.push_back(summary.model);
  return names;
}

std::optional<Unmatched> unmatched(const Limit& limit, const RunNames& names) {
  const bool is_share = is_on_requests(limit);
  const std::vector<std::string>& candidates = is_share ? names.models : names.series;
  if (std::ranges::any_of(candidates, [&](const std::string& name) { return covers(limit, name); }))
    return std::nullopt;

  const std::string sentence = "the limit for " + core::quote(limit.series) +
                               (is_share ? " matches no model's requests" : " matches no series");
  if (const std::string* near = nearest_name(limit.series, candidates))
    return Unmatched{sentence + "; did you mean " + core::quote(*near) + '?', true};
  if (names.models.empty()) return Unmatched{sentence, false};
  if (is_share)
    return Unmatched{
        sentence + "; name a model, such as " + core::quote(candidates.front()) + ", or * for all", false};
  for (const std::string share : {"failures", "cancellations"}) {
    if (limit.series == share || is_part_of(share, limit.series))
      return Unmatched{(sentence + "; for a share of requests, write *:").append(share) + ">1%", true};
  }
  return Unmatched{sentence, false};
}

}  // namespace ringtap::analysis
