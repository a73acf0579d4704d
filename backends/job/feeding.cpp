#include "job/feeding.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include "core/encode.hpp"

namespace ringtap::job {

ProcessFeeder::ProcessFeeder(const core::Catalogue& catalogue, const Properties& process,
                             PeriodPipelines& pipelines)
    : catalogue_{catalogue}, pipelines_{pipelines} {
  apply_settings(config::text_of(process, config::key::detached), "");
}

void ProcessFeeder::feed(std::span<const core::Record> records) {
  std::size_t start = 0;
  for (std::size_t at = 0; at != records.size();) {
    const core::Record& record = records[at];
    const std::size_t next = at + record.continuations + 1;
    if (record.event != detail::tick_event && recording::is_own(record)) {
      feed_plain(records.subspan(start, at - start));
      start = next;
      take_own(core::EventAccess::view(record, catalogue_));
    }
    at = next;
  }
  feed_plain(records.subspan(start));
}

void ProcessFeeder::feed_plain(std::span<const core::Record> records) {
  pipelines_.whole().feed(records);
  if (pipelines_.part() == nullptr) return;
  in_period_.clear();
  core::for_each_event(records, [&](const core::Record& record) {
    if (!pipelines_.reach(Time{std::chrono::nanoseconds{record.time}})) return;
    in_period_.insert(in_period_.end(), &record, &record + record.continuations + 1);
    read_in_period_ += record.event != detail::tick_event ? 1 : 0;
  });
  pipelines_.part()->feed(in_period_);
}

void ProcessFeeder::take_own(const Event& event) {
  pipelines_.whole().whereabouts().note(event);
  if (const auto settings = event.as<recording::Settings>())
    apply_settings(settings->detached.value(), settings->disabled.value());
  if (const auto gap = event.as<recording::Gap>(); gap && pipelines_.period().covers(event.time()))
    lost_in_period_ += static_cast<std::uint64_t>(std::max<std::int64_t>(gap->events.value(), 0));
}

void ProcessFeeder::apply_settings(std::string_view detached, std::string_view disabled) {
  for (pipeline::Pipeline* pipeline : {&pipelines_.whole(), pipelines_.part()}) {
    if (pipeline == nullptr) continue;
    std::vector<std::string> categories;
    pipeline->set_detached_builtins(boost::split(categories, detached, boost::is_any_of(",")));
    pipeline->set_disabled_categories(boost::split(categories, disabled, boost::is_any_of(",")));
  }
}

void ProcessFeeder::end(domains::Ending ending) {
  pipelines_.whole().end(ending);
  if (pipelines_.part() != nullptr && !pipelines_.has_passed_period()) pipelines_.part()->end(ending);
}

}  // namespace ringtap::job
