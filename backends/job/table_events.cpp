// A user's file as events. The importers push and a reader pulls, so the importer runs on a thread of its
// own. The two take turns, a batch at a time, and never run at once.
#include <condition_variable>
#include <mutex>

#include <ringtap/events/user.hpp>

#include "core/encode.hpp"
#include "core/thread.hpp"
#include "job/analysis.hpp"
#include "job/event_reader.hpp"

namespace ringtap::job {
namespace {

class TableEvents final : public EventSource, importing::SampleReceiver {
 public:
  TableEvents(UserFile file, std::optional<char> decimal_mark)
      : file_{std::move(file)}, thread_{core::start_thread("ringtap-read", [this, decimal_mark] {
          import(decimal_mark);
        })} {
    await(Turn::reader);  // so that a file that is no table is refused at once
    if (error_ && batch_.empty()) {
      thread_.join();
      std::rethrow_exception(error_);
    }
  }

  ~TableEvents() override {
    is_abandoned_ = true;
    pass_to(Turn::importer);
    thread_.join();
  }

  std::optional<Event> next() override {
    if (taken_ == batch_.size() && !is_finished_) {
      taken_ = 0;
      batch_.clear();
      pass_to(Turn::importer);
      await(Turn::reader);
    }
    if (taken_ != batch_.size()) return core::EventAccess::view(batch_[taken_++], catalogue_, &process_);
    if (error_) std::rethrow_exception(error_);
    return std::nullopt;
  }

 private:
  enum class Turn : std::uint8_t { importer, reader };
  struct Abandoned {};

  static constexpr std::size_t batch_records = 16'384;

  void import(std::optional<char> decimal_mark) noexcept {
    try {
      notes = import_table(file_, decimal_mark, *this);
    } catch (...) {
      error_ = std::current_exception();
    }
    is_finished_ = true;
    pass_to(Turn::reader);
  }

  std::size_t add_series(core::SeriesKey key, const analysis::Declared& /*declared*/) override try {
    std::vector<detail::LabelText> labels;
    for (const auto& [name, value] : key.labels) labels.push_back({name, value});
    return catalogue_.add_series(key.name.empty() ? "value" : key.name, labels);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error{error.what()};
  }

  void restart_steps() override {}

  void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                  std::optional<std::int64_t> time, bool is_derived) override {
    if (is_derived) return;
    const user::Value event{detail::Codec<Series>::from_id(static_cast<core::NameId>(series)), value,
                            step ? Int{*step} : Int{}};
    batch_.push_back(core::EncodedEvent::of(detail::value_event, event).front());
    batch_.back().time = static_cast<std::uint64_t>(time.value_or(0));
    if (batch_.size() != batch_records) return;
    pass_to(Turn::reader);
    await(Turn::importer);
    if (is_abandoned_)
      throw Abandoned{};  // NOLINT(bugprone-std-exception-baseclass): no importer may catch it
  }

  void pass_to(Turn turn) {
    const std::lock_guard lock{mutex_};
    turn_ = turn;
    changed_.notify_one();
  }

  void await(Turn turn) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return turn_ == turn; });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Turn turn_ = Turn::importer;

  // For whoever has the turn.
  UserFile file_;
  core::Catalogue catalogue_;
  detail::StoredProcess process_{};
  std::vector<core::Record> batch_;
  std::size_t taken_ = 0;
  std::exception_ptr error_;
  bool is_finished_ = false;
  bool is_abandoned_ = false;

  std::thread thread_;  // last: it uses all of the above
};

}  // namespace

std::unique_ptr<EventSource> table_events(UserFile file, std::optional<char> decimal_mark) {
  return std::make_unique<TableEvents>(std::move(file), decimal_mark);
}

}  // namespace ringtap::job
