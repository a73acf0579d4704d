// `top` with FTXUI: curves in braille dots, colours, and keys to look around.
#include <algorithm>
#include <cmath>
#include <span>
#include <thread>

#include <ftxui/component/component.hpp>
#include <ftxui/component/loop.hpp>
#include <ftxui/component/screen_interactive.hpp>
#include <ftxui/dom/elements.hpp>

#include "core/format.hpp"
#include "top/screen.hpp"

namespace ringtap::top {
namespace {

namespace ui = ftxui;

constexpr std::size_t least_curve_width = 39;  // so 80 columns have two
constexpr std::chrono::milliseconds between_keys{40};

// The terminal's own sixteen, which suit its background and pass through any ssh.
constexpr std::array part_colours{ui::Color::Yellow,  ui::Color::Blue, ui::Color::Cyan,
                                  ui::Color::Magenta, ui::Color::Red,  ui::Color::GrayDark};

ui::Element element_of(const Line& line) {
  ui::Element text = ui::text(line.text);
  switch (line.tone) {
    case Line::Tone::quiet: return text | ui::dim;
    case Line::Tone::heading: return text | ui::bold;
    case Line::Tone::warning: return text | ui::color(ui::Color::Yellow);
    case Line::Tone::alarm: return text | ui::color(ui::Color::RedLight);
    case Line::Tone::plain: break;
  }
  return text;
}

// A character has two dots across, and four down.
ui::Element chart_of(const Curve& curve, std::size_t width, std::size_t rows) {
  const int across = 2 * static_cast<int>(width);
  const int down = 4 * static_cast<int>(rows);
  const std::vector<Range> columns = curve.columns(2 * width);
  const Range range = range_of(columns);
  const auto y_of = [&](double value) {
    return static_cast<int>(std::lround((1 - height_in(range, value)) * (down - 1)));
  };
  const auto x_of = [&](std::size_t i) {
    return static_cast<int>(i) * (across - 1) / std::max(static_cast<int>(columns.size()) - 1, 1);
  };
  ui::Canvas dots{across, down};
  for (std::size_t i = 0; i != columns.size(); ++i) {
    const auto [low, high] = columns[i];
    dots.DrawPointLine(x_of(i), y_of(low), x_of(i), y_of(high));
    if (i == 0) continue;
    const double from = std::clamp(low, columns[i - 1].low, columns[i - 1].high);
    dots.DrawPointLine(x_of(i - 1), y_of(from), x_of(i), y_of(std::clamp(from, low, high)));
  }
  const std::string last = ' ' + value_of(curve, curve.last);
  const std::string extent =
      columns.empty() ? "" : value_of(curve, range.low) + " to " + value_of(curve, range.high);
  return ui::vbox({ui::hbox({ui::text(fit(name_of(curve), width - std::min(width, last.size()))),
                             ui::text(last) | ui::bold}),
                   ui::canvas(std::move(dots)) | ui::color(ui::Color::Green),
                   ui::text(fit(extent, width)) | ui::dim}) |
         ui::size(ui::WIDTH, ui::EQUAL, static_cast<int>(width) + 1);
}

ui::Element parts_of(const StepTimes& times, std::size_t width) {
  const std::string start = "step " + core::format_seconds(times.whole) + ' ';
  const auto room = static_cast<double>(width - std::min(width, start.size()));
  ui::Elements bar{ui::text(start) | ui::bold};
  ui::Elements legend;
  double sum = 0;
  for (std::size_t i = 0; i != part_names.size(); ++i) {
    const double share = times.parts.at(i) / times.whole;
    const long from = std::lround(sum * room);
    std::string blocks;
    for (long block = from, to = std::lround(std::min(sum += share, 1.0) * room); block < to; ++block)
      blocks += "█";
    const ui::Decorator colour = ui::color(part_colours.at(i));
    bar.push_back(ui::text(blocks) | colour);
    legend.push_back(ui::text("■") | colour);
    legend.push_back(ui::text(std::string{" "} + part_names.at(i) + ' ' +
                              std::to_string(std::lround(100 * share)) + "% "));
  }
  return ui::vbox({ui::hbox(std::move(bar)), ui::hbox(std::move(legend))});
}

// What the user has chosen to see.
struct View {
  std::size_t first_curve = 0;
  std::size_t first_line = 0;
  bool has_all_ranks = false;

  ui::Element draw(const Frame& frame) {
    const auto [width, height] = terminal_size();
    ui::Elements rows{element_of({fit(frame.title().text, width), frame.title().tone}) | ui::bold};
    std::size_t used = 2;  // with the keys' line
    if (!frame.curves().empty() && height >= 16) {
      const std::size_t count = std::clamp<std::size_t>(width / least_curve_width, 1, frame.curves().size());
      first_curve = std::min(first_curve, frame.curves().size() - count);
      ui::Elements charts;
      for (const Curve* curve : std::span{frame.curves()}.subspan(first_curve, count))
        charts.push_back(chart_of(*curve, std::max<std::size_t>(width / count, 2) - 1, height / 6));
      rows.push_back(ui::hbox(std::move(charts)));
      used += height / 6 + 2;
    }
    if (std::ranges::max(frame.step_times().parts) > 0) {
      rows.push_back(parts_of(frame.step_times(), width));
      used += 2;
    }
    const std::vector<Line> body =
        frame.body(width, has_all_ranks ? std::string::npos : std::max<std::size_t>(height / 5, 1));
    const std::size_t room = std::min(height - std::min(height, used), body.size());
    first_line = std::min(first_line, body.size() - room);
    for (const Line& line : std::span{body}.subspan(first_line, room)) rows.push_back(element_of(line));
    const std::size_t below = body.size() - first_line - room;
    rows.push_back(ui::filler());
    rows.push_back(
        ui::text(fit("q: quit  ←→: curves  r: all ranks  ↑↓: scroll" +
                         (below != 0 ? " (" + core::count_of(below, "more line", "more lines") + ')' : ""),
                     width, true)) |
        ui::inverted);
    return ui::vbox(std::move(rows));
  }

  bool take(const ui::Event& key) {
    constexpr std::size_t page = 10;
    if (key == ui::Event::ArrowRight) ++first_curve;
    if (key == ui::Event::ArrowLeft && first_curve != 0) --first_curve;
    if (key == ui::Event::ArrowDown || key == ui::Event::PageDown)
      first_line += key == ui::Event::PageDown ? page : 1;
    if (key == ui::Event::ArrowUp || key == ui::Event::PageUp)
      first_line -= std::min(first_line, key == ui::Event::PageUp ? page : 1);
    if (key == ui::Event::Character('r')) has_all_ranks = !has_all_ranks;
    return false;
  }
};

}  // namespace

void show(const std::function<Frame()>& next_frame, std::chrono::milliseconds interval) {
  Frame frame = next_frame();
  View view;
  auto screen = ui::ScreenInteractive::Fullscreen();
  screen.TrackMouse(false);  // so that a message can be selected, and copied
  const ui::Component page =
      ui::Renderer([&] { return view.draw(frame); }) | ui::CatchEvent([&](const ui::Event& key) {
        if (key == ui::Event::Character('q')) screen.Exit();
        return view.take(key);
      });
  ui::Loop loop{&screen, page};
  for (auto due = std::chrono::steady_clock::now() + interval; !loop.HasQuitted();
       std::this_thread::sleep_for(between_keys)) {
    if (std::chrono::steady_clock::now() >= due) {
      frame = next_frame();
      due = std::chrono::steady_clock::now() + interval;
      screen.PostEvent(ui::Event::Custom);
    }
    loop.RunOnce();
  }
}

}  // namespace ringtap::top
