#include "job/process_replay.hpp"

#include <sys/stat.h>

#include <ringtap/events/training.hpp>
#include <ringtap/operator_model.hpp>

#include "core/text.hpp"

namespace ringtap::job {
namespace {

namespace key = config::key;
using Fate = explain::RankState::Fate;

// The table that the process was judged by. A recording has only its path.
domains::OperatorSource operators_of(const Properties& properties, JobContext& job) {
  if (job.operators) return *job.operators;
  const std::string path{config::text_of(properties, key::operator_table)};
  const auto [place, is_new] = job.tables.try_emplace(path);
  if (!is_new || path.empty()) return place->second;
  try {
    const std::chrono::nanoseconds started{config::number_of(properties, key::started).value_or(0)};
    struct stat file {};  // its time of change also tells of a file that was moved here
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
        std::chrono::seconds{file.st_ctim.tv_sec} + std::chrono::nanoseconds{file.st_ctim.tv_nsec} > started)
      throw std::runtime_error{"it is not the one that the run read"};
    place->second = std::make_shared<op::Table>(op::Table::read(path));
  } catch (const std::runtime_error&) {
    job.notes.push_back("its table of operators, " + core::printable(path) +
                        ", is gone or has changed, so slow ones are not looked for; name one with --table");
  }
  return place->second;
}

// Nothing while it runs.
std::optional<domains::Ending> ending_of(recording::Ending stored, const Properties& properties) {
  using recording::Ending;
  if (stored == Ending::running) return std::nullopt;
  if (stored == Ending::closed) return domains::Ending::closed;
  if (stored == Ending::unknown) return domains::Ending::unknown;
  return properties.contains(key::parent) ? domains::Ending::left : domains::Ending::died;
}

}  // namespace

ProcessReplay::ProcessReplay(const Properties& properties, const core::Catalogue& catalogue, JobContext& job)
    : properties_{properties},
      job_{job},
      pipelines_{catalogue, properties, job.options, operators_of(properties, job)},
      feeder_{catalogue, properties, pipelines_} {
  pipeline::Pipeline& whole = pipelines_.whole();
  whole.set_earlier_attempts(job.memory.before(properties));
  whole.dispatcher().attach({.events = {"training.step", "training.parts"},
                             .handler = std::bind_front(&ProcessReplay::on_training, this)});
  const std::string rank{config::text_of(properties, key::rank)};
  if (rank.empty()) return;
  const Handler pace =
      job.stragglers.handler_for({rank, std::string{config::text_of(properties, key::host)}});
  whole.dispatcher().attach({.events = Stragglers::events(), .handler = [this, pace](const Event& event) {
                               if (pipelines_.period().covers(event.time())) pace(event);
                             }});
}

void ProcessReplay::on_training(const Event& event) {
  Int number;
  if (const auto step = event.as<training::Step>()) {
    number = step->step.value_or(step_.value_or(-1) + 1);
    if (step->loss.has_value()) loss_ = step->loss.value();
  } else if (const auto parts = event.as<training::Parts>()) {
    number = parts->step;
  }
  if (!number.has_value()) return;
  step_ = number.value();
  settle_attempt(step_);
}

// Each node counts its own restarts, so that count cannot tell the starts of a job apart. But all ranks of
// one start begin at the same step, and each has begun there equally often.
void ProcessReplay::settle_attempt(std::optional<std::int64_t> first_step) {
  if (!attempt_.empty()) return;
  const std::string start = std::string{config::text_of(properties_, key::run_id)} + ' ' +
                            (first_step ? std::to_string(*first_step) : "none");
  const std::string rank{config::text_of(properties_, key::rank)};
  attempt_ =
      start + ' ' + std::to_string(properties_.contains(key::parent) ? 0 : job_.starts[{start, rank}]++);
}

void ProcessReplay::end(const recording::StreamAccount& account) {
  settle_attempt(std::nullopt);
  const std::optional<domains::Ending> ending = ending_of(account.ending, properties_);
  if (ending == domains::Ending::closed) fate_ = Fate::ended;
  if (ending == domains::Ending::died) fate_ = Fate::died;
  if (ending) feeder_.end(*ending);
  job_.memory.add(properties_, pipelines_.whole().loss_traces());
}

std::optional<explain::RankState> ProcessReplay::state() {
  if (!properties_.contains(key::rank) || properties_.contains(key::parent)) return std::nullopt;
  pipeline::Pipeline& whole = pipelines_.whole();
  return explain::RankState{std::string{config::text_of(properties_, key::rank)},
                            std::string{config::text_of(properties_, key::host)},
                            attempt_,
                            fate_,
                            step_,
                            Time{std::chrono::nanoseconds{whole.last_seen()}},
                            whole.whereabouts().evidence(whole.last_seen())};
}

ProcessSummary ProcessReplay::summary(const recording::StreamAccount& account) {
  const auto [dropped, unrecorded, damaged, deleted] = account.lost;
  ProcessSummary process{properties_,  recording::ending_names[static_cast<std::size_t>(account.ending)],
                         account.read, dropped,
                         unrecorded,   damaged,
                         deleted};
  pipeline::Pipeline& whole = pipelines_.whole();
  if (whole.last_seen() != 0) process.last_seen = Time{std::chrono::nanoseconds{whole.last_seen()}};
  process.step = step_;
  process.loss = loss_;
  if (fate_ != Fate::ended) whole.whereabouts().summarise(process);
  return process;
}

}  // namespace ringtap::job
