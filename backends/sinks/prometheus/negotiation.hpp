// Choosing a scrape's format and compression, from what its client accepts (RFC 9110, section 12).
#pragma once

#include "sinks/net/transport.hpp"
#include "sinks/prometheus/exposition.hpp"

namespace ringtap::sinks {

struct ScrapeFormat {
  const char* content_type;
  net::BodyWriter (*writer)(std::shared_ptr<const Exposition>);
};

inline constexpr ScrapeFormat plain_text_format{"text/plain; version=0.0.4; charset=utf-8", to_plain_text};

// The plain text, unless the client names another format and likes it better. The query "histograms=classic"
// rules protobuf out, from which Prometheus would keep only the native histograms.
const ScrapeFormat& format_for(const net::PageRequest& request);

bool accepts_gzip(const net::PageRequest& request);

}  // namespace ringtap::sinks
