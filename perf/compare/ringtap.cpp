// ringtap as a subject: a Monitor with the default options, but that it blocks. A last argument names the
// macro.
#include <ringtap/emit.hpp>
#include <ringtap/monitor.hpp>

#include "harness.hpp"
#include "text.hpp"

namespace {

using namespace ringtap;

Options blocking() {
  Options options = Options::from_environment();
  options.overflow = Overflow::block;
  return options;
}

class Monitored {
 public:
  explicit Monitored(const perf::Setup& setup) {
    if (setup.reacts) monitor_.attach({"training"}, [](const Event&) { perf::note_delivery(); }).release();
  }

  static void prepare_thread() { ringtap::prepare_thread(); }

  void finish() { monitor_.flush(); }
  std::uint64_t handled() const { return monitor_.counts().delivered; }

 protected:
  Monitor& monitor() { return monitor_; }

 private:
  Monitor monitor_{blocking()};
};

struct Emit : Monitored {
  using Monitored::Monitored;
  static void emit(std::int64_t step, double x) {
    RINGTAP_EMIT(training::Step{.step = step, .epoch = 1, .loss = x, .grad_norm = x});
  }
};

struct Off : Emit {
  static constexpr std::uint64_t events_per_emit = 0;
  explicit Off(const perf::Setup& setup) : Emit{setup} { monitor().set_enabled("training", false); }
};

struct Value : Monitored {
  explicit Value(const perf::Setup& setup) : Monitored{setup} {
    while (all.size() != setup.series) all.emplace_back("series_" + std::to_string(all.size()));
  }
  static void emit(std::int64_t /*step*/, double x) { RINGTAP_VALUE("value", x); }
  void record(std::size_t series, double x) const { all[series].record(x); }

  std::vector<Series> all;
};

struct Sample : Monitored {
  using Monitored::Monitored;
  static void emit(std::int64_t /*step*/, double x) { RINGTAP_SAMPLE("sample", x); }
};

struct Scope : Monitored {
  using Monitored::Monitored;
  static void emit(std::int64_t /*step*/, double /*x*/) { RINGTAP_SCOPE("scope"); }
};

struct Request : Monitored {
  static constexpr std::uint64_t events_per_emit = 2;
  using Monitored::Monitored;
  void emit(std::int64_t step, double /*x*/) const {
    inference::Span request{{.model = model}};
    request->tokens = 1 + step % 64;
  }

  Label model{"model"};
};

struct Tagged : Monitored {
  static constexpr std::uint64_t events_per_emit = 2;
  using Monitored::Monitored;
  void emit(std::int64_t step, double /*x*/) const {
    inference::Span request{{.model = model, .request_id = id, .tags = tags}};
    request->tokens = 1 + step % 64;
  }

  Label model{"model"};
  std::string id = "0abdc33d-d8aa-446a-90f3-760b0c7a2668";
  Tags tags{{"tenant", "acme"}, {"worker", "3"}};
};

// Not training::Exception: each of those is an anomaly, and a burst of them would wait for the consumer.
struct Note {
  Text text{};
  static constexpr auto schema() { return describe("bench.note", field::attribute<&Note::text>("text")); }
};

struct WithText : Monitored {
  using Monitored::Monitored;
  static void emit(std::int64_t /*step*/, double /*x*/) { RINGTAP_EMIT(Note{perf::message_text}); }
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view macro = argv[argc - 1];
  const auto run = macro == "off"       ? perf::run<Off>
                   : macro == "value"   ? perf::run<Value>
                   : macro == "sample"  ? perf::run<Sample>
                   : macro == "scope"   ? perf::run<Scope>
                   : macro == "request" ? perf::run<Request>
                   : macro == "tagged"  ? perf::run<Tagged>
                   : macro == "text"    ? perf::run<WithText>
                                        : perf::run<Emit>;
  return run(argc, argv);
}
