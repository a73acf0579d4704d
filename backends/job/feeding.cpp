#include "job/feeding.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

namespace ringtap::job {
namespace {

void apply_settings(std::string_view detached, std::string_view disabled, pipeline::Pipeline& pipeline) {
  std::vector<std::string> categories;
  pipeline.set_detached_builtins(boost::split(categories, detached, boost::is_any_of(",")));
  pipeline.set_disabled_categories(boost::split(categories, disabled, boost::is_any_of(",")));
}

// Of ringtap's own events only settings count: the pipeline raises the anomalies anew.
void feed(std::span<const recording::Record> records, const core::Catalogue& catalogue,
          pipeline::Pipeline& pipeline) {
  std::size_t start = 0;
  for (std::size_t at = 0; at != records.size();) {
    const recording::Record& record = records[at];
    const std::size_t next = at + record.continuations + 1;
    if (record.event != detail::tick_event && recording::is_own(record)) {
      pipeline.feed(records.subspan(start, at - start));
      start = next;
      if (const auto settings = core::EventAccess::view(record, catalogue).as<recording::Settings>())
        apply_settings(settings->detached.value(), settings->disabled.value(), pipeline);
    }
    at = next;
  }
  pipeline.feed(records.subspan(start));
}

}  // namespace

void feed_stream(recording::StreamReader& reader, const Properties& properties,
                 const core::Catalogue& catalogue, pipeline::Pipeline& pipeline,
                 const std::function<void()>& on_block) {
  apply_settings(config::text_of(properties, config::key::detached), "", pipeline);
  for (auto records = reader.next(); !records.empty(); records = reader.next()) {
    feed(records, catalogue, pipeline);
    on_block();
  }
}

}  // namespace ringtap::job
