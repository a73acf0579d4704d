// Telling a person of anomalies, of their ends, and of a death, through a webhook.
#pragma once

#include <memory>

#include <ringtap/options.hpp>
#include <ringtap/sink.hpp>

namespace ringtap::sinks {

// Both read `webhook` and `name`, and throw std::invalid_argument for a bad URL. No message shows the URL.

// It is asked on the sink's thread, and an anomaly for which it is true is not posted.
using IsLeftToFollower = std::function<bool(const Anomaly&)>;
std::shared_ptr<Sink> make_webhook(const Options& options, IsLeftToFollower is_left = {});

struct Death {
  std::string sentence;  // safe to print
  int status;
  int signal;  // 0: it exited
};

// Waits until the deadline at most. Returns what went wrong, or nothing.
std::string post_death(const Options& options, const Properties& process, const Death& death,
                       std::chrono::steady_clock::time_point deadline);

}  // namespace ringtap::sinks
