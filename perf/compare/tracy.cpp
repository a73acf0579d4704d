// Tracy as a subject: a plot's value; or, as a last argument says, a zone or a message. Its own thread
// compresses the events, and sends them over loopback to tracy_receiver.hpp.
#include <cstdlib>

#include <tracy/Tracy.hpp>

#include "harness.hpp"
#include "text.hpp"
#include "tracy_receiver.hpp"

// The library comes built with its defaults, and starts before main(). So these two stand in for libc's.
#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// However this program is started, Tracy listens on loopback alone, and neither traces the system nor
// samples.
extern "C" char* getenv(const char* name) noexcept {
  static char on[] = "1";
  for (const std::string_view setting : {"TRACY_ONLY_LOCALHOST", "TRACY_ONLY_IPV4", "TRACY_NO_SYS_TRACE"})
    if (name == setting) return on;
  return secure_getenv(name);
}

// Tracy calls it only to announce itself to the local network, which no variable turns off.
extern "C" ssize_t sendto(int /*socket*/, const void* /*data*/, size_t size, int /*flags*/,
                          const sockaddr* /*to*/, socklen_t /*to_size*/) {
  return static_cast<ssize_t>(size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop

namespace {

using namespace ringtap;

class Profiled {
 public:
  explicit Profiled(const perf::Setup& /*setup*/) {}

  static void prepare_thread() { perf::keep(tracy::GetToken()); }

  void finish() { receiver_.finish(); }
  std::uint64_t handled() { return receiver_.events(); }

 private:
  perf::TracyReceiver receiver_;
};

struct Plot : Profiled {
  using Profiled::Profiled;
  static void emit(std::int64_t /*step*/, double x) { TracyPlot("value", x); }
};

struct Zone : Profiled {
  static constexpr std::uint64_t events_per_emit = 2;
  using Profiled::Profiled;
  static void emit(std::int64_t /*step*/, double /*x*/) { ZoneScopedN("scope"); }
};

struct Message : Profiled {
  using Profiled::Profiled;
  static void emit(std::int64_t /*step*/, double /*x*/) {
    TracyMessage(perf::message_text.data(), perf::message_text.size());
  }
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view macro = argv[argc - 1];
  const auto run = macro == "zone" ? perf::run<Zone> : macro == "text" ? perf::run<Message> : perf::run<Plot>;
  return run(argc, argv);
}
