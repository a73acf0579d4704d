// An instrumented program, for the tests of the command. It does what its arguments say, in their order.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <limits>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <ringtap/ringtap.hpp>

namespace {

using namespace ringtap;
using namespace std::chrono_literals;

struct Request {
  Flag cached{};
  Text note{};
  Label model{};
  Duration wait{};
  Int size{};

  static constexpr auto schema() {
    return describe("shop.request", field::attribute<&Request::cached>("cached"),
                    field::attribute<&Request::note>("note"), field::label<&Request::model>("model"),
                    field::measurement<&Request::wait>("wait"),
                    field::measurement<&Request::size>("size", "bytes"));
  }
};

// A first fall, and a spike at step 700.
void emit_steps(int count) {
  for (int step = 0; step != count; ++step)
    RINGTAP_EMIT(
        training::Step{.step = step, .loss = step == 700 ? 9 : (step == 0 ? 3 : 2) + step % 8 / 64.0});
}

void emit_every_type() {
  const ExperimentScope scope{"trial"};
  RINGTAP_EMIT(Request{true, std::string(100, 'n'), Label{"small"}, 1500us, -7});
  RINGTAP_EMIT(Request{.size = 0});
  Series{"depth", {{"queue", "a"}}}.record(0.1, 3);
  RINGTAP_VALUE("odd", std::numeric_limits<double>::quiet_NaN());
  RINGTAP_VALUE("odd", -std::numeric_limits<double>::infinity());
}

// Wherever a program can put text of its own.
void emit_name(const std::string& name) {
  const ExperimentScope scope{name};
  Series{name, {{name, name}}}.record(1);
  RINGTAP_EMIT(Request{.note = name, .model = Label{name}, .size = 1});
}

// Each holds a ring until all have one.
void emit_from_threads(int count) {
  emit_steps(100);
  if (count > 1) std::thread{emit_from_threads, count - 1}.join();
}

// What does not fit its ring is dropped.
void emit_from_a_handler(Monitor& monitor, int count) {
  const auto handler = monitor.attach<training::Start>([count](const training::Start&) {
    for (int i = 0; i != count; ++i) RINGTAP_SAMPLE("burst", i);
  });
  RINGTAP_EMIT(training::Start{});
}

// "mm bf16 2x3;3x4 50", with microseconds last.
void emit_operator(const std::string& call) {
  std::string name;
  std::string dtype;
  std::string shapes;
  int microseconds = 0;
  std::istringstream{call} >> name >> dtype >> shapes >> microseconds;
  RINGTAP_EMIT(op::Invoke{Label{name}, Label{dtype}, shapes, microseconds * 1us});
}

// Steps that take time, beside a series that rises evenly. The step's own argument takes longer still.
void emit_paced_steps(int count) {
  int computed = 0;
  const auto slow_loss = [&](int step) {
    ++computed;
    std::this_thread::sleep_for(1ms);
    return 2 + step % 8 / 64.0;
  };
  RINGTAP_EMIT(training::Start{});
  for (int step = 0; step != count; ++step) {
    std::this_thread::sleep_for(100us);
    RINGTAP_EMIT(training::Step{.step = step, .loss = slow_loss(step)});
    RINGTAP_VALUE("seen", step);
  }
  RINGTAP_EMIT(training::Stop{});
  std::printf("computed %d\n", computed);
}

// Four at a time, on each of two threads.
void serve(std::size_t count) {
  const auto work = [count] {
    std::array<inference::Span, 4> requests;
    for (std::size_t next = 0; next != count / 2; ++next) {
      requests.at(next % requests.size()) = inference::Span{{}};
      for (inference::Span& request : requests) request.add_tokens(1);
      std::this_thread::sleep_for(200us);
    }
  };
  std::thread other{work};
  work();
  other.join();
}

// The parent goes on once the child has ended.
void fork_and_wait() {
  std::fflush(stdout);
  if (const pid_t child = fork(); child > 0) waitpid(child, nullptr, 0);
}

void wait_for_input() {
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

void hang_in(const std::string& scope) {
  std::atomic<detail::NameId> site{0};
  const detail::ScopeTimer timer{site, scope.c_str()};
  wait_for_input();
}

}  // namespace

int main(int argc, char** argv) try {
  Monitor monitor;
  for (const std::string& argument : std::vector<std::string>{argv + 1, argv + argc}) {
    const std::string action = argument.substr(0, argument.find('='));
    const std::string value = argument.substr(argument.find('=') + 1);
    if (action == "steps") emit_steps(std::stoi(value));
    if (action == "paced") emit_paced_steps(std::stoi(value));
    if (action == "serve") serve(std::stoul(value));
    if (action == "fork") fork_and_wait();
    if (action == "disable") monitor.set_enabled(value, false);
    if (action == "types") emit_every_type();
    if (action == "name") emit_name(value);
    if (action == "threads") emit_from_threads(std::stoi(value));
    if (action == "burst") emit_from_a_handler(monitor, std::stoi(value));
    if (action == "op") emit_operator(value);
    if (action == "detach") monitor.detach_builtins();
    if (action == "flush") std::puts(std::string{to_string(monitor.flush())}.c_str());
    if (action == "wait") wait_for_input();
    if (action == "hang") hang_in(value);
    if (action == "abort") std::raise(SIGKILL);
    if (action == "exit") return std::stoi(value);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
