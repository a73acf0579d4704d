// Telling a person of anomalies, and of a death, through a webhook.
#pragma once

#include "export/origin.hpp"
#include "export/outlet.hpp"

namespace ringtap::exporters {

// These throw std::invalid_argument for a bad URL. No message has the URL in it.

std::unique_ptr<Outlet> make_webhook(const WebhookOptions& options, const Origin& origin);

void check_webhook(const WebhookOptions& options);

struct Death {
  std::string sentence;  // safe to print
  int status;
  int signal;  // 0: it exited
};

// Waits until the deadline at most. Returns what went wrong, or nothing.
std::string post_death(const WebhookOptions& options, const Origin& origin, const Death& death,
                       Clock::time_point deadline);

}  // namespace ringtap::exporters
