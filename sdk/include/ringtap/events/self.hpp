// The events that ringtap raises itself, in the category `ringtap`. They go straight to the handlers,
// and are no part of Monitor::counts().
#pragma once

#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace self {

/// A handler threw for the 1st, 10th, 100th... time. It stays attached.
struct HandlerFailure {
  Text handler{};
  Text event{};
  Text reason{};

  static constexpr auto schema() {
    return describe("ringtap.handler_failure", field::attribute<&HandlerFailure::handler>("handler"),
                    field::attribute<&HandlerFailure::event>("event"),
                    field::attribute<&HandlerFailure::reason>("reason"))
        .logged(LogLevel::error, "handler {handler} failed on {event}: {reason}");
  }
};

/// An anomaly, as the logger and generic handlers see it. Monitor::on_anomaly() gives the whole of it.
struct AnomalyRaised {
  Text series{};
  Text kind{};
  Text severity{};
  Int step{};
  Real value{};
  Text message{};

  static constexpr auto schema() {
    return describe("ringtap.anomaly", field::attribute<&AnomalyRaised::series>("series"),
                    field::attribute<&AnomalyRaised::kind>("kind"),
                    field::attribute<&AnomalyRaised::severity>("severity"),
                    field::step<&AnomalyRaised::step>(), field::attribute<&AnomalyRaised::value>("value"),
                    field::attribute<&AnomalyRaised::message>("message"))
        .logged(LogLevel::warning, "{severity} {kind}: {message}");
  }
};

}  // namespace self
}  // namespace RINGTAP_ABI
}  // namespace ringtap
