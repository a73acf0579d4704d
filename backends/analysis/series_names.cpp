#include "analysis/series_names.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace ringtap::analysis {
namespace {

bool is_lower(char c) noexcept { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) noexcept { return c >= 'A' && c <= 'Z'; }

// As in "_train_learning_rate_". Digits are left out, but for one that makes a word of a letter, as in "f1".
std::string words_of(std::string_view name) {
  std::string words{'_'};
  char previous = '_';
  for (const char c : name) {
    const bool is_after_one_letter =
        words.size() >= 2 && words[words.size() - 2] == '_' && (is_lower(previous) || is_upper(previous));
    const bool is_letter = is_lower(c) || is_upper(c) || (c >= '0' && c <= '9' && is_after_one_letter);
    if ((!is_letter || (is_upper(c) && is_lower(previous))) && words.back() != '_') words += '_';
    if (is_letter) words += c;
    previous = c;
  }
  if (words.back() != '_') words += '_';
  words = core::lower_case(words);
  for (std::size_t at = 0; (at = words.find("loss_", at + 2)) != std::string::npos;) {  // as in "valloss"
    if (words[at - 1] != '_') words.insert(at, 1, '_');
  }
  return words;
}

}  // namespace

SeriesName::SeriesName(std::string_view name) {
  // Weights & Biases puts the run's name first, which may have any word in it.
  if (const std::size_t dash = name.rfind(" - "); dash != std::string_view::npos)
    name.remove_prefix(dash + 3);
  // The slash of "tokens/s" is no path's.
  std::size_t slash = name.find_last_of("/.");
  std::string spelt{name};
  if (const std::string end = words_of(name.substr(slash + 1));
      slash != std::string_view::npos && name[slash] == '/' &&
      (end == "_s_" || end == "_sec_" || end == "_second_")) {
    spelt.replace(slash, 1, " per ");
    slash = spelt.find_last_of("/.");
  }
  words_ = words_of(spelt);
  leaf_ = words_.size() - words_of(std::string_view{spelt}.substr(slash + 1)).size();
}

SeriesName SeriesName::leaf() const { return SeriesName{std::string_view{words_}.substr(leaf_)}; }

std::vector<std::string_view> SeriesName::words() const {
  std::vector<std::string_view> each;
  for (std::string_view rest = std::string_view{words_}.substr(1); !rest.empty();) {
    each.push_back(rest.substr(0, rest.find('_')));
    rest.remove_prefix(each.back().size() + 1);
  }
  return each;
}

bool SeriesName::has(std::string_view words) const {
  return words_.find(std::string{'_'}.append(words) + '_') != std::string::npos;
}

bool SeriesName::ends_with(std::string_view words) const {
  return words_.ends_with(std::string{'_'}.append(words) + '_');
}

bool SeriesName::starts_with(std::string_view words) const {
  return words_.starts_with(std::string{'_'}.append(words) + '_');
}

std::optional<double> SeriesName::seconds_per_unit(std::string_view unit) const {
  if (!unit.empty()) return seconds_in(unit);
  // Not "tokens_per_sec".
  for (const char* word : {"ns", "us", "ms"}) {
    if (ends_with(word) && !has(std::string{"per_"} + word)) return seconds_in(word);
  }
  const bool is_in_seconds =
      ends_with("time_s") || ends_with("latency_s") || ends_with("duration_s") ||
      ((ends_with("seconds") || ends_with("sec")) && !has("per") && !has("tokens") && !has("samples"));
  return is_in_seconds ? std::optional{1.0} : std::nullopt;
}

bool covers(std::string_view pattern, std::string_view name) {
  const std::string wanted = core::lower_case(pattern);
  const std::string given = core::lower_case(name);
  return core::glob_match(wanted, given) || core::glob_match(wanted, given.substr(0, given.find(" [")));
}

std::optional<double> seconds_in(std::string_view unit) noexcept {
  constexpr std::array units{std::pair{"ns", 1e-9}, std::pair{"us", 1e-6}, std::pair{"µs", 1e-6},
                             std::pair{"ms", 1e-3}, std::pair{"s", 1.0},   std::pair{"min", 60.0},
                             std::pair{"h", 3600.0}};
  const auto* found = std::ranges::find_if(units, [&](const auto& each) { return unit == each.first; });
  return found != units.end() ? std::optional{found->second} : std::nullopt;
}

}  // namespace ringtap::analysis
