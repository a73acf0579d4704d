// A thread that emits the machine's figures at intervals, as any other producer would.
#pragma once

#include "export/outlet.hpp"

namespace ringtap::sampling {

// It takes nothing, but lives and ends as an outlet does.
std::unique_ptr<exporters::Outlet> make_sampler(std::chrono::milliseconds interval);

}  // namespace ringtap::sampling
