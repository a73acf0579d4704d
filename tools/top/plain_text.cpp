#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/format.hpp"
#include "top/screen.hpp"

namespace ringtap::top {
namespace {

constexpr std::size_t curves_in_a_full_frame = 12;
constexpr std::size_t name_columns = 30;
constexpr std::size_t value_columns = 12;

// Each bar shows the end of its stretch that is further from the one before, and so a spike either way.
std::string bars_of(const Curve& curve, std::size_t width) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::vector<Range> columns = curve.columns(width);
  const Range range = range_of(columns);
  std::string line;
  double usual = columns.empty() ? 0 : columns.front().low;
  for (const auto [low, high] : columns) {
    const double value = high - usual >= usual - low ? high : low;
    line += bars.at(static_cast<std::size_t>(std::lround(height_in(range, value) * (bars.size() - 1))));
    usual = std::clamp(usual, low, high);
  }
  return line;
}

}  // namespace

std::string plain_text(const Frame& frame, std::size_t width, std::size_t height) {
  std::vector<std::string> lines{fit(frame.title().text, width), ""};
  const std::size_t curves = std::min({frame.curves().size(), curves_in_a_full_frame, height / 6});
  const std::size_t name_width = std::min(name_columns, width / 2);
  for (const Curve* curve : std::span{frame.curves()}.first(curves)) {
    const std::string start = fit(name_of(*curve), name_width, true) + ' ' +
                              fit(value_of(*curve, curve->last), value_columns, true);
    lines.push_back(
        fit(start + bars_of(*curve, width - std::min(width, name_width + value_columns + 1)), width));
  }
  if (curves != 0) lines.emplace_back();

  if (const StepTimes& times = frame.step_times(); std::ranges::max(times.parts) > 0) {
    lines.push_back("a step takes " + core::format_seconds(times.whole) + ':');
    for (std::size_t i = 0; i != part_names.size(); ++i) {
      const std::string part = std::string{" "} + part_names.at(i) + ' ' +
                               core::format_percent(times.parts.at(i) / times.whole) +
                               (i + 1 != part_names.size() ? "," : "");
      if (lines.back().size() + part.size() > width) lines.emplace_back(" ");
      lines.back() += part;
    }
    lines.emplace_back();
  }
  for (Line& line : frame.body(width, std::max<std::size_t>(height / 5, 1)))
    lines.push_back(std::move(line.text));
  while (lines.size() > height || lines.back().empty()) lines.pop_back();

  std::string text;
  for (const std::string& line : lines) text.append(line) += '\n';
  return text;
}

std::pair<std::size_t, std::size_t> terminal_size() noexcept {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {80, 24};
  return {size.ws_col, size.ws_row};
}

}  // namespace ringtap::top
