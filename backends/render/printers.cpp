#include "render/printers.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include <date/date.h>

#include "config/properties.hpp"
#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "render/json.hpp"

namespace ringtap::render {
namespace {

namespace key = config::key;

// What the printers of one line for each event share.
class LinePrinter : public Printer {
 public:
  explicit LinePrinter(std::ostream& out) : out_{out} {}

 protected:
  std::ostream& out_;
  TimeFormatter times_;
};

class TextPrinter final : public LinePrinter {
 public:
  using LinePrinter::LinePrinter;

  void print(const Event& event) override {
    const Properties& process = event.process();
    std::string line = times_.format(event.time()).append("  ").append(config::text_of(process, key::pid));
    if (process.contains(key::rank)) line.append(" rank ").append(config::text_of(process, key::rank));
    line.append("  ");
    if (!event.schema().wording.empty()) line.append(event.name()).append(": ");
    out_ << core::printable(line + log_line(event)) << '\n';
  }
};

class CsvPrinter final : public LinePrinter {
 public:
  using LinePrinter::LinePrinter;

  bool needs_survey() const noexcept override { return true; }

  void survey(const Schema& schema) override {
    if (!surveyed_.insert(&schema).second) return;
    for (const FieldSchema& field : schema) {
      if (std::ranges::count(fields_, field.name) == 0) fields_.emplace_back(field.name);
    }
  }

  void begin() override {
    for (const std::string_view column : fixed_columns)
      out_ << (column == fixed_columns.front() ? "" : ",") << column;
    for (const std::string_view field : fields_)
      out_ << (std::ranges::count(fixed_columns, field) != 0 ? ",field." : ",") << field;
    out_ << '\n';
  }

  void print(const Event& event) override {
    const Properties& process = event.process();
    std::string labels;
    for (const auto& [name, value] : core::EventAccess::series_labels(event))
      labels.append(labels.empty() ? "" : ", ").append(name).append("=").append(value);
    std::string line = times_.format(event.time());
    for (const std::string_view text :
         {config::text_of(process, key::stream), config::text_of(process, key::rank), event.experiment(),
          event.name(), std::string_view{labels}})
      line += ',' + core::csv_cell(text);
    const Overloaded to_cell{
        [](std::monostate) { return std::string{}; },
        [](std::int64_t number) { return std::to_string(number); },
        [](double number) { return core::format_exactly(number); },
        [](std::chrono::nanoseconds duration) { return core::format_exactly(core::seconds_of(duration)); },
        [](bool flag) { return std::string{flag ? "true" : "false"}; },
        [](std::string_view text) { return core::csv_cell(text); }};
    for (const std::string_view field : fields_) line += ',' + std::visit(to_cell, event.field(field));
    out_ << line << '\n';
  }

 private:
  static constexpr std::array<std::string_view, 6> fixed_columns{"time",       "stream", "rank",
                                                                 "experiment", "event",  "labels"};

  std::unordered_set<const Schema*> surveyed_;
  std::vector<std::string> fields_;
};

}  // namespace

std::string TimeFormatter::format(Time time) {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  if (std::exchange(second_, second) != second) prefix_ = date::format("%FT%T.", second);
  const auto padded = std::chrono::seconds{1} + (time - second);
  return prefix_ + std::to_string(padded.count()).substr(1) + 'Z';
}

std::unique_ptr<Printer> make_printer(Format format, std::ostream& out) {
  switch (format) {
    case Format::csv: return std::make_unique<CsvPrinter>(out);
    case Format::perfetto: return make_perfetto_printer(out);
    case Format::text: break;
  }
  return std::make_unique<TextPrinter>(out);
}

}  // namespace ringtap::render
