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
  Text evidence{};

  static constexpr auto schema() {
    return describe("ringtap.anomaly", field::attribute<&AnomalyRaised::series>("series"),
                    field::attribute<&AnomalyRaised::kind>("kind"),
                    field::attribute<&AnomalyRaised::severity>("severity"),
                    field::step<&AnomalyRaised::step>(), field::attribute<&AnomalyRaised::value>("value"),
                    field::attribute<&AnomalyRaised::message>("message"),
                    field::attribute<&AnomalyRaised::evidence>("evidence"))
        .logged(LogLevel::warning, "{severity} {kind}: {message}");
  }
};

/// The incident that an anomaly began is over. Monitor::on_recovery() gives the whole of it.
struct Recovered {
  Text series{};
  Text kind{};
  Text severity{};  ///< the anomaly's
  Duration duration{};
  Text message{};

  static constexpr auto schema() {
    return describe("ringtap.recovery", field::attribute<&Recovered::series>("series"),
                    field::attribute<&Recovered::kind>("kind"),
                    field::attribute<&Recovered::severity>("severity"),
                    field::attribute<&Recovered::duration>("duration"),
                    field::attribute<&Recovered::message>("message"))
        .logged(LogLevel::warning, "resolved: {message}");
  }
};

}  // namespace self
}  // namespace RINGTAP_ABI
}  // namespace ringtap
