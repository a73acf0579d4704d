// Event lines, as the processes of a job.
//
// Their processes are interleaved, and a replay takes one after another. So the first is analysed as it is
// read, and the others wait in a backlog.
#include <algorithm>
#include <set>

#include "core/format.hpp"
#include "job/analysis.hpp"
#include "job/backlog.hpp"
#include "job/event_reader.hpp"
#include "job/line_export.hpp"
#include "job/tick_maker.hpp"

namespace ringtap::job {
namespace {

using importing::EventLine;
using importing::LineProcess;

// The lines as a recording would have them, and an account of each process.
class LineSource final : public EventSource {
 public:
  explicit LineSource(UserFile file) : file_{std::move(file)}, reader_{file_.input.value(), catalogue_} {
    reader_.declare(detail::EventType<recording::Settings>::schema);
    reader_.declare(detail::EventType<recording::Gap>::schema);
    reader_.declare(detail::EventType<IdleProcess>::schema);
  }

  std::optional<EventLine> next_line() {
    const std::optional<EventLine> line = reader_.next();
    if (!line) return line;
    accounts_.resize(processes().size());
    recording::StreamAccount& account = accounts_[line->process];
    const Event event = core::EventAccess::view(line->event, catalogue_);
    if (event.schema().category() != "ringtap") {
      ++account.read;
      return line;
    }
    recording::mark_as_own(line->event);
    if (const auto gap = event.as<recording::Gap>()) count_gap(*gap, account);
    return line;
  }

  std::optional<Event> next() override {
    if (const std::optional<EventLine> line = next_line())
      return core::EventAccess::view(line->event, catalogue_, &processes()[line->process].stored);
    notes = notes_on_lines();
    for (std::size_t process = 0; process != processes().size(); ++process)
      std::ranges::copy(account_of(process).notes, std::back_inserter(notes));
    return std::nullopt;
  }

  const core::Catalogue& catalogue() const noexcept { return catalogue_; }
  std::deque<LineProcess>& processes() noexcept { return reader_.processes(); }

  // These are complete at the end.
  std::uint64_t bad_lines() const noexcept { return reader_.bad_lines(); }

  std::vector<std::string> notes_on_lines() {
    std::vector<std::string> all = reader_.notes();
    if (catalogue_.has_warnings())
      all.emplace_back(
          "it has more distinct names or tags than are kept, and further ones count as \"(other)\"");
    return all;
  }

  recording::StreamAccount account_of(std::size_t index) {
    const LineProcess& process = processes()[index];
    recording::StreamAccount account =
        index < accounts_.size() ? accounts_[index] : recording::StreamAccount{};
    const auto* ending = std::ranges::find(recording::ending_names, process.ending);
    if (ending != recording::ending_names.end())
      account.ending = static_cast<recording::Ending>(ending - recording::ending_names.begin());
    account.notes = process.notes;

    const Properties& properties = process.stored.properties;
    const std::string whose =
        properties.contains(config::key::stream) ? config::process_name(properties) + ": " : "";
    if (account.notes.empty() && account.all_lost() != 0)
      account.notes.push_back(whose + core::count_of(account.all_lost(), "event is", "events are") +
                              " missing");
    if (process.order && process.ending.empty())
      account.notes.push_back(whose + "its last line is not here, so later events may be missing");
    return account;
  }

 private:
  static void count_gap(const recording::Gap& gap, recording::StreamAccount& account) {
    const auto* cause = std::ranges::find(recording::loss_names, gap.cause.value());
    std::uint64_t& lost = account.lost[cause != recording::loss_names.end()
                                           ? static_cast<std::size_t>(cause - recording::loss_names.begin())
                                           : 0];
    const auto events = static_cast<std::uint64_t>(std::max<std::int64_t>(gap.events.value(), 0));
    lost = std::min(lost + events, config::number_limit / recording::loss_names.size());
  }

  UserFile file_;
  core::Catalogue catalogue_;
  importing::EventLineReader reader_;
  std::vector<recording::StreamAccount> accounts_;
};

class LineReplay {
 public:
  LineReplay(UserFile file, const AnalyzeOptions& options,
             const std::optional<domains::OperatorSource>& operators)
      : lines_{std::move(file)}, replay_{options, operators, {}} {}

  Snapshot run() && {
    read_all();
    if (first_) end(*first_);
    for (const std::size_t process : waiting()) {
      TickMaker ticks = begin(process);
      backlog_.take(process, [&](std::span<const core::Record> records) { ticks.feed(records); });
      end(process);
    }
    Snapshot snapshot = std::move(replay_).finish();
    const std::vector<std::string> notes = lines_.notes_on_lines();
    snapshot.notes.insert(snapshot.notes.begin(), notes.begin(), notes.end());
    snapshot.events.emitted += lines_.bad_lines();
    snapshot.events.dropped += lines_.bad_lines();
    snapshot.has_gaps = snapshot.has_gaps || lines_.bad_lines() != 0;
    return snapshot;
  }

 private:
  static constexpr std::size_t batch_records = 4000;

  void read_all() {
    std::optional<TickMaker> ticks;
    std::vector<core::Record> batch;
    while (const std::optional<EventLine> line = lines_.next_line()) {
      if (is_finding(line->event)) continue;
      met_.insert(line->process);
      if (!first_ && lines_.processes()[line->process].order.value_or(0) == 0) {
        first_ = line->process;
        ticks.emplace(begin(line->process));
      }
      if (!ticks || line->process != first_) {
        backlog_.add(line->process, line->records);
        continue;
      }
      batch.insert(batch.end(), line->records.begin(), line->records.end());
      if (batch.size() < batch_records) continue;
      ticks->feed(batch);
      batch.clear();
    }
    if (ticks) ticks->feed(batch);
  }

  std::vector<std::size_t> waiting() {
    std::vector<std::size_t> all{met_.begin(), met_.end()};
    std::erase_if(all, [&](std::size_t each) { return each == first_; });
    std::ranges::stable_sort(all, {}, [&](std::size_t each) { return lines_.processes()[each].order; });
    return all;
  }

  TickMaker begin(std::size_t index) {
    const LineProcess& process = lines_.processes()[index];
    return {replay_, replay_.begin(process.stored.properties, lines_.catalogue()), process.order.has_value()};
  }

  void end(std::size_t process) { replay_.end(lines_.account_of(process), met_.size() == 1); }

  LineSource lines_;
  Replay replay_;
  Backlog backlog_;
  std::set<std::size_t> met_;  // the processes that have more than findings
  std::optional<std::size_t> first_;
};

}  // namespace

Snapshot analyze_lines(UserFile file, const AnalyzeOptions& options,
                       const std::optional<domains::OperatorSource>& operators) {
  return LineReplay{std::move(file), options, operators}.run();
}

std::unique_ptr<EventSource> line_events(UserFile file) {
  return std::make_unique<LineSource>(std::move(file));
}

}  // namespace ringtap::job
