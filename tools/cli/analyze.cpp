#include "cli/analyze.hpp"

#include <algorithm>

#include <ringtap/events/user.hpp>

#include "core/encode.hpp"
#include "monitor/pipeline.hpp"
#include "table/input_error.hpp"
#include "table/table_reader.hpp"

namespace ringtap::cli {

Analysis analyze_table(const std::filesystem::path& path, const Options& options,
                       std::optional<char> decimal_mark) {
  core::Catalogue catalogue;
  monitor::Pipeline pipeline{catalogue, options, simd::kernels()};
  pipeline.keep_anomalies(most_anomalies);
  std::vector<Series> series;  // by column
  std::uint64_t events = 0;

  std::vector<std::string> notes = table::read_table(path, decimal_mark, [&](const table::Cell& cell) {
    series.resize(std::max(series.size(), cell.column + 1));
    if (!series[cell.column].has_value())
      series[cell.column] = detail::Codec<Series>::from_id(catalogue.add_series(cell.series));
    auto encoded = core::EncodedEvent::of(
        detail::value_event,
        user::Value{series[cell.column], cell.value, cell.step ? Int{*cell.step} : Int{}});
    encoded.front().time = static_cast<std::uint64_t>(cell.time.value_or(0));
    pipeline.feed(encoded.records());
    ++events;
  });
  if (events == 0) throw table::InputError{"there is no column of numbers, apart from the step and the time"};

  Snapshot snapshot = pipeline.snapshot().finish();
  snapshot.events = {events, events, 0};
  return {std::move(snapshot), std::move(notes)};
}

}  // namespace ringtap::cli
