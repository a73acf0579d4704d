// The /metrics endpoint.
#pragma once

#include <ringtap/options.hpp>
#include <ringtap/sink.hpp>

#include "render/metric_families.hpp"

namespace ringtap::sinks {

// In version 0.0.4 of the text format. `buckets_per_octave` divides the sketch's 64.
std::string prometheus_text(render::MetricSet metrics, int buckets_per_octave);

// The processes of a server share one port. Whichever holds it answers for all, and another takes it over
// when that one ends. A port that an unrelated program has is waited for, with a warning.
class Endpoint : public Sink {
 public:
  using Sink::Sink;

  // Where this process's metrics are served, if they are. It waits for the first attempt to take the port.
  virtual std::optional<std::uint16_t> port() const = 0;

  // Likewise, but it neither waits nor locks, and so works in the child of a fork(). 0 if there is none.
  virtual std::uint16_t known_port() const noexcept = 0;
};

// `emitted` counts the events so far, without waiting. A forked child gives the port that its parent took,
// for options that ask for any. Throws std::invalid_argument for a host or a port that cannot be one.
std::shared_ptr<Endpoint> make_prometheus(const Options& options, const Properties& process,
                                          pipeline::MetricsSource source,
                                          std::function<std::uint64_t()> emitted, std::uint16_t parents_port);

}  // namespace ringtap::sinks
