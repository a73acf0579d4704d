// The event log: one readable line for each event, on standard error.
#pragma once

#include <memory>
#include <string>

#include "core/catalogue.hpp"
#include "export/backend_thread.hpp"

namespace ringtap::exporters {

// From the schema's wording, or else from its fields. Safe to print.
std::string log_line(const Event& event);

std::unique_ptr<Backend> make_log_backend(const core::Catalogue& catalogue);

}  // namespace ringtap::exporters
