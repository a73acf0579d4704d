#include "export/origin.hpp"

namespace ringtap::exporters {

Origin Origin::of_this_process(const Options& options) {
  namespace key = recording::key;
  const recording::Properties properties = recording::describe_process(options, {});
  const auto text = [&](const char* name) { return std::string{recording::text_of(properties, name)}; };
  const auto number = [&](const char* name) { return recording::number_of(properties, name).value_or(0); };
  return {text(key::program),
          text(key::host),
          static_cast<std::int64_t>(number(key::pid)),
          options.name,
          text(key::rank),
          number(key::local_rank),
          std::chrono::system_clock::now()};
}

}  // namespace ringtap::exporters
