// Fuzzes the reader of logs alone, which gives it many more inputs than a whole analysis would. It must also
// find the same samples however the text is cut into pieces, as a pipe cuts it.
#include <bit>
#include <cstdlib>

#include "import/log_reader.hpp"

namespace {

using namespace ringtap;

class Samples final : public importing::SampleReceiver {
 public:
  std::size_t add_series(core::SeriesKey key, const analysis::Declared& /*declared*/) override {
    names.push_back(std::move(key.name));
    return names.size() - 1;
  }
  void restart_steps() override {}
  void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                  std::optional<std::int64_t> /*time*/, bool /*is_derived*/) override {
    all.emplace_back(names.at(series), std::bit_cast<std::uint64_t>(value), step);
  }

  std::vector<std::string> names;
  std::vector<std::tuple<std::string, std::uint64_t, std::optional<std::int64_t>>> all;
};

auto samples_in(std::string_view bytes, std::size_t piece_bytes) {
  Samples samples;
  importing::LogText text;
  importing::LogReader reader{samples, bytes.size() % 8 == 0 ? ',' : '.'};
  const auto visit = [&](std::string_view line, std::uint64_t number) { reader.add(line, number); };
  for (std::size_t at = 0; at < bytes.size(); at += piece_bytes)
    text.add(bytes.substr(at, piece_bytes), visit);
  text.finish(visit);
  reader.finish();
  return std::move(samples.all);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const std::string_view bytes{reinterpret_cast<const char*>(data), size};
  if (samples_in(bytes, size) != samples_in(bytes, 1 + size % 7)) std::abort();
  return 0;
} catch (const importing::InputError&) {
  return 0;
}
