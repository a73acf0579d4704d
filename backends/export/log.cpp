#include "export/log.hpp"

#include <ringtap/events/self.hpp>

#include "core/console.hpp"
#include "core/encode.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::exporters {
namespace {

// `zscore` can raise thousands a second, and would bury everything else.
constexpr std::uint64_t anomalies_per_second = 10;

// Nothing for a field that is not set. In a wording, a flag is its name if true, and otherwise unset.
std::optional<std::string> field_text(const Event& event, const FieldSchema& field, bool in_wording) {
  const FieldValue value = event.field(field.name);
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* number = std::get_if<double>(&value)) return core::format_decimals(*number);
  if (const auto* duration = std::get_if<std::chrono::nanoseconds>(&value)) {
    return core::format_seconds(std::chrono::duration<double>{*duration}.count());
  }
  if (const auto* flag = std::get_if<bool>(&value)) {
    if (!in_wording) return *flag ? "true" : "false";
    return *flag ? std::optional{std::string{field.name}} : std::nullopt;
  }
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return std::nullopt;
  if (field.type != FieldType::series)
    return in_wording ? core::printable(*text) : '"' + core::printable(*text) + '"';
  Labels labels = event.labels();
  if (!event.experiment().empty()) labels.erase("experiment");  // the line begins with it
  return core::display_name(*text, labels);
}

// Replaces each {field}, and returns whether all were set. Other braces are plain text.
bool fill_in(std::string_view wording, const Event& event, std::string& out) {
  bool complete = true;
  for (std::size_t open = 0; (open = wording.find('{')) != std::string_view::npos;) {
    out.append(wording.substr(0, open));
    const std::string_view name = wording.substr(open + 1, wording.find('}', open) - open - 1);
    const auto* field = std::find_if(event.schema().begin(), event.schema().end(),
                                     [&](const FieldSchema& each) { return each.name == name; });
    if (field == event.schema().end()) {
      out += '{';
      wording.remove_prefix(open + 1);
      continue;
    }
    const auto text = field_text(event, *field, true);
    complete &= text.has_value();
    out += text.value_or("?");
    wording.remove_prefix(std::min(open + name.size() + 2, wording.size()));
  }
  out.append(wording);
  return complete;
}

class LogBackend final : public Backend {
 public:
  explicit LogBackend(const core::Catalogue& catalogue) : catalogue_{catalogue} {}

  void write(std::span<const core::Record> records) override {
    core::for_each_event(records, [&](const core::Record& record) {
      const Event event = core::EventAccess::view(record, catalogue_);
      time_ = event.time();
      if (time_ >= second_ends_) {
        flush();
        second_ends_ = time_ + std::chrono::seconds{1};
        anomalies_logged_ = 0;
      }
      if (event.as<self::AnomalyRaised>() && ++anomalies_logged_ > anomalies_per_second) {
        ++anomalies_held_back_;
      } else {
        console_.write(time_, event.schema().level, log_line(event));
      }
    });
  }

  void lost(std::uint64_t events) override {
    console_.write(
        time_, LogLevel::warning,
        core::count_of(events, "event was", "events were") + " not logged: the log could not keep up");
  }

  void flush() override {
    if (anomalies_held_back_ == 0) return;
    console_.write(
        time_, LogLevel::warning,
        core::count_of(std::exchange(anomalies_held_back_, 0), "more anomaly was", "more anomalies were") +
            " not logged: the log takes " + std::to_string(anomalies_per_second) + " a second");
  }

 private:
  const core::Catalogue& catalogue_;
  core::Console console_;
  Time time_;  // of the last event
  Time second_ends_;
  std::uint64_t anomalies_logged_ = 0;
  std::uint64_t anomalies_held_back_ = 0;
};

}  // namespace

std::string log_line(const Event& event) {
  std::string line = event.experiment().empty() ? "" : '[' + core::printable(event.experiment()) + "] ";
  std::string_view wording = event.schema().wording;
  if (wording.empty()) {
    line.append(event.name());
    for (const FieldSchema& field : event.schema()) {
      if (const auto text = field_text(event, field, false))
        line.append(" ").append(field.name).append("=").append(*text);
    }
    return line;
  }
  for (;;) {
    const std::size_t open = wording.find('[');
    const std::size_t close = wording.find(']', open);
    if (close == std::string_view::npos) break;
    fill_in(wording.substr(0, open), event, line);
    const std::string_view inside = wording.substr(open + 1, close - open - 1);
    if (inside.find('{') == std::string_view::npos) {
      line.append(wording.substr(open, close - open + 1));
    } else if (std::string part; fill_in(inside, event, part)) {
      line += part;
    }
    wording.remove_prefix(close + 1);
  }
  fill_in(wording, event, line);
  return line;
}

std::unique_ptr<Backend> make_log_backend(const core::Catalogue& catalogue) {
  return std::make_unique<LogBackend>(catalogue);
}

}  // namespace ringtap::exporters
