// The handlers' summaries as named figures, from which the report and the JSON are both written.
#pragma once

#include <span>
#include <variant>

#include <ringtap/snapshot.hpp>

namespace ringtap::render {

struct Figure {
  // How a number reads.
  enum class Style : std::uint8_t { plain, seconds, share, time };

  using Value =
      std::variant<std::monostate, bool, std::uint64_t, std::int64_t, double, std::string, Statistics>;

  const char* key;
  Value value;
  Style style = Style::plain;

  // One of its numbers, for people.
  std::string format(double number) const;
};

using Figures = std::vector<Figure>;

// One summary.
struct SummaryFigures {
  std::string experiment;
  const char* subject_key;  // "model"; null if it is of the whole experiment
  std::string subject;
  Figures figures;
  // "stages", "failure_reasons", or what `is_whole` adds.
  std::vector<std::pair<const char*, std::vector<Figures>>> lists{};
  std::optional<Labels> config{};  // of a training run, if `is_whole`

  // Empty if it has no such list.
  std::span<const Figures> list(std::string_view key) const noexcept;
};

// All the summaries of one kind.
struct SummaryGroup {
  const char* key;
  const char* title;
  std::vector<SummaryFigures> summaries;
};

// Its count, min, mean, p50, p99 and max, and what it has done lately. `none` stands for a missing one.
std::vector<std::string> series_cells(const SeriesSummary& series, const char* none);

// When its incident began and ended, as a sentence. Empty for one that does not last.
std::string extent_of(const Anomaly& anomaly);

// One for each kind, also if it has no summaries. The reports leave out the long lists that `is_whole` adds.
std::vector<SummaryGroup> summary_groups(const Snapshot& snapshot, bool is_whole = false);

}  // namespace ringtap::render
