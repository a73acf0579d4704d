// The server's HTTP interface. docs/serving.md lists it.
#pragma once

#include <httplib.h>

#include <ringtap/monitor.hpp>

#include "session.hpp"

namespace server {

void add_routes(httplib::Server& http, Session& session, const ringtap::Monitor& monitor);

}  // namespace server
