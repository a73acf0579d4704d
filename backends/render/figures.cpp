#include "render/figures.hpp"

#include <algorithm>
#include <cmath>

#include <date/date.h>

#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::render {
namespace {

constexpr auto seconds = Figure::Style::seconds;
constexpr auto share = Figure::Style::share;

template <class T>
Figure::Value if_any(const std::optional<T>& value) {
  return value ? Figure::Value{*value} : Figure::Value{};
}

Figure::Value unix_seconds(const std::optional<Time>& time) {
  return time ? Figure::Value{core::seconds_of(*time)} : Figure::Value{};
}

std::string status_text(ExperimentStatus status) { return std::string{to_string(status)}; }

Figures figures_of(const TrainingSummary& s) {
  return {{"status", status_text(s.status)},
          {"failure", s.failure},
          {"steps", s.steps},
          {"rollbacks", s.rollbacks},
          {"skipped_steps", s.skipped_steps},
          {"highest_epoch", if_any(s.highest_epoch)},
          {"final_loss", if_any(s.final_loss)},
          {"best_loss", if_any(s.best_loss)},
          {"best_step", if_any(s.best_step)},
          {"checkpoints", s.checkpoints},
          {"steps_per_second", s.steps_per_second},
          {"tokens_per_second", s.tokens_per_second}};
}

Figures figures_of(const InferenceSummary& s) {
  return {{"requests", s.requests},
          {"failures", s.failures},
          {"cancellations", s.cancellations},
          {"in_flight", s.in_flight},
          {"total_time", s.total_seconds, seconds},
          {"mean_time", s.mean_seconds, seconds},
          {"tokens", s.tokens},
          {"input_tokens", s.input_tokens},
          {"mean_tokens", s.mean_tokens},
          {"tokens_per_second", s.tokens_per_second},
          {"wall_tokens_per_second", s.wall_tokens_per_second},
          {"cached", s.is_cached},
          {"cache_hits", s.cache_hits},
          {"loads", s.loads},
          {"latency", s.latency, seconds},
          {"time_to_first_token", s.time_to_first_token, seconds},
          {"time_per_output_token", s.time_per_output_token, seconds}};
}

Figures figures_of(const ModelCacheSummary& s) {
  return {{"models_cached", s.models_cached},
          {"hits", s.hits},
          {"loads", s.loads},
          {"evictions", s.evictions},
          {"hit_rate", s.hit_rate, share},
          {"load_time", s.load_time, seconds}};
}

Figures figures_of(const HedgingSummary& s) {
  return {{"requests", s.requests},
          {"attempts", s.attempts},
          {"hedged", s.hedged},
          {"backup_wins", s.backup_wins},
          {"hedge_rate", s.hedge_rate, share},
          {"win_rate", s.win_rate, share},
          {"effectiveness", s.effectiveness, share},
          {"extra_load", s.extra_load, share},
          {"extra_cost", s.extra_cost, share},
          {"latency", s.latency, seconds}};
}

Figures figures_of(const CallSummary& s) {
  return {{"calls", s.calls}, {"failures", s.failures}, {"latency", s.latency, seconds}};
}

Figures figures_of(const VoteSummary& s) {
  return {{"votes", s.votes},
          {"mean_models", s.mean_models},
          {"latency", s.latency, seconds},
          {"consensus", s.consensus}};
}

Figures figures_of(const CustomLossSummary& s) {
  return {{"computations", s.computations},
          {"failures", s.failures},
          {"regularizer_share", s.regularizer_share, share},
          {"latency", s.latency, seconds}};
}

Figures figures_of(const RegularizerSummary& s) {
  return {{"computations", s.computations}, {"failures", s.failures},
          {"weight", if_any(s.weight)},     {"value", s.value},
          {"contribution", s.contribution}, {"latency", s.latency, seconds}};
}

Figures figures_of(const StageSummary& s) {
  return {{"stage", s.name},
          {"status", status_text(s.status)},
          {"duration", if_any(s.seconds), seconds},
          {"result", s.result},
          {"started", unix_seconds(s.started), Figure::Style::time},
          {"ended", unix_seconds(s.ended), Figure::Style::time}};
}

Figures figures_of(const TimelineEntry& s) {
  return {{"time", unix_seconds(s.time)}, {"stage", s.stage}, {"status", status_text(s.status)}};
}

Figures figures_of(const StepSummary& s) {
  return {{"step", s.step},
          {"epoch", if_any(s.epoch)},
          {"loss", if_any(s.loss)},
          {"grad_norm", if_any(s.grad_norm)},
          {"learning_rate", if_any(s.learning_rate)},
          {"tokens", if_any(s.tokens)}};
}

Figures figures_of(const CheckpointSummary& s) {
  return {{"step", if_any(s.step)},
          {"loss", if_any(s.loss)},
          {"accuracy", if_any(s.accuracy)},
          {"val_loss", if_any(s.val_loss)}};
}

Figures figures_of(const FailureReason& s) { return {{"reason", s.reason}, {"count", s.count}}; }

template <class Item>
std::vector<Figures> list_of(const std::vector<Item>& items, std::vector<Figures> list = {}) {
  for (const Item& item : items) list.push_back(figures_of(item));
  return list;
}

Figures figures_of(const ExperimentSummary& s) {
  return {{"status", status_text(s.status)}, {"stages_finished", s.stages_finished}};
}

double total_time_of(const OperatorSummary& s) {
  return s.latency.count != 0 ? s.latency.mean * static_cast<double>(s.latency.count) : 0;
}

Figures figures_of(const OperatorSummary& s) {
  return {{"dtype", s.dtype},
          {"shapes", s.shapes},
          {"calls", s.calls},
          {"total_time", total_time_of(s), seconds},
          {"predicted", if_any(s.predicted), seconds},
          {"latency", s.latency, seconds}};
}

// A model has hundreds, and a report shows the first few.
std::vector<OperatorSummary> costliest_first(std::vector<OperatorSummary> operators) {
  std::ranges::stable_sort(operators, std::greater{}, total_time_of);
  return operators;
}

template <class Summary>
SummaryGroup group_of(const char* key, const char* title, const std::vector<Summary>& summaries,
                      const char* subject_key = nullptr, std::string Summary::*subject = nullptr) {
  SummaryGroup group{key, title, {}};
  for (const Summary& s : summaries)
    group.summaries.push_back({s.experiment, subject_key, subject ? s.*subject : "", figures_of(s)});
  return group;
}

}  // namespace

std::string Figure::format(double number) const {
  return style == seconds ? core::format_seconds(number)
         : style == share ? core::format_percent(number)
                          : core::format_number(number);
}

std::vector<std::string> series_cells(const SeriesSummary& series, const char* none) {
  const Statistics& all = series.total;
  std::vector cells{core::format_count(all.count)};
  for (const double value : {all.min, all.mean, all.p50, all.p99, all.max})
    cells.push_back(std::isfinite(value) ? core::printable(core::format_value(value, series.unit)) : none);
  cells.emplace_back(all.count > 1 ? to_string(series.direction) : none);
  if (series.is_count && series.total.count != 0)
    cells.back() =
        "total " + core::format_number(series.total.mean * static_cast<double>(series.total.count));
  if (series.is_too_short) cells.back() += ", too short to judge";
  if (series.nonfinite != 0) cells.back() += ", " + core::format_count(series.nonfinite) + " not finite";
  return cells;
}

std::span<const Figures> SummaryFigures::list(std::string_view key) const noexcept {
  const auto found = std::ranges::find_if(lists, [&](const auto& each) { return each.first == key; });
  return found != lists.end() ? std::span{found->second} : std::span<const Figures>{};
}

std::string extent_of(const Anomaly& anomaly) {
  if (!anomaly.began && !anomaly.ended) return "";
  const auto clock = [](Time time, const char* format) {
    return date::format(std::locale::classic(), format, std::chrono::floor<std::chrono::seconds>(time)) +
           " UTC";
  };
  const Time began = anomaly.began.value_or(anomaly.time.value_or(anomaly.ended.value_or(Time{})));
  const std::string start = "Began at about " + clock(began, "%F %T");
  if (!anomaly.ended) return start + ", and was not seen to end.";
  return start + ", and ended " + core::format_seconds(core::seconds_of(*anomaly.ended - began)) +
         " later, at " + clock(*anomaly.ended, "%T") + '.';
}

std::vector<SummaryGroup> summary_groups(const Snapshot& s, bool is_whole) {
  std::vector groups{
      group_of("training", "Training", s.training),
      group_of("experiments", "Experiment", s.experiments),
      group_of("custom_losses", "Custom loss", s.custom_losses),
      group_of("regularizers", "Regularizer", s.regularizers, "name", &RegularizerSummary::name),
      group_of("remote_calls", "Remote call", s.remote_calls, "name", &CallSummary::name),
      group_of("inference", "Inference", s.inference, "model", &InferenceSummary::model),
      group_of("model_caches", "Model cache", s.model_caches),
      group_of("hedging", "Hedging", s.hedging, "strategy", &HedgingSummary::strategy),
      group_of("ensemble_members", "Ensemble member", s.ensemble_members, "name", &CallSummary::name),
      group_of("votes", "Vote", s.votes, "strategy", &VoteSummary::strategy),
      group_of("operators", "Operator", costliest_first(s.operators), "op", &OperatorSummary::op)};
  for (std::size_t i = 0; is_whole && i != s.training.size(); ++i) {
    groups[0].summaries[i].lists = {{"recent_steps", list_of(s.training[i].recent_steps)},
                                    {"recent_checkpoints", list_of(s.training[i].recent_checkpoints)}};
    groups[0].summaries[i].config = s.training[i].config;
  }
  for (std::size_t i = 0; i != s.inference.size(); ++i)
    groups[5].summaries[i].lists = {{"failure_reasons", list_of(s.inference[i].failure_reasons)}};
  for (std::size_t i = 0; i != s.experiments.size(); ++i) {
    const ExperimentSummary& each = s.experiments[i];
    auto& lists = groups[1].summaries[i].lists;
    lists = {{"stages", list_of(each.active, list_of(each.finished))}};
    if (!is_whole) continue;
    lists.insert(lists.end(), {{"active", list_of(each.active)},
                               {"finished", list_of(each.finished)},
                               {"timeline", list_of(each.timeline)}});
  }
  return groups;
}

}  // namespace ringtap::render
