// An instrumented program, for the tests of the exporters. It takes orders on standard input, a line each,
// and ends each answer with a line "done". Words are parted by tabs, and a name is in hexadecimal.
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <future>
#include <iostream>
#include <locale>
#include <sstream>
#include <thread>

#include <ringtap/ringtap.hpp>

namespace {

using namespace ringtap;
using namespace std::chrono_literals;
using Words = std::vector<std::string>;

double number(const std::string& word) {
  double value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value);
  return value;
}

std::chrono::nanoseconds seconds(const std::string& word) {
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>{number(word)});
}

std::string name(const std::string& hexadecimal) {
  std::string text;
  for (std::size_t at = 0; at < hexadecimal.size(); at += 2)
    text += static_cast<char>(std::stoi(hexadecimal.substr(at, 2), nullptr, 16));
  return text;
}

// values NAME [LABEL VALUE]... : NUMBER..., or the same after "counts"
void emit_values(const Words& words) {
  Labels labels;
  std::size_t at = 2;
  for (; words[at] != ":"; at += 2) labels.emplace(name(words[at]), name(words[at + 1]));
  const Series series{name(words[1]), labels};
  while (++at != words.size()) {
    if (words[0] == "counts") {
      series.count(number(words[at]));
    } else {
      series.record(number(words[at]));
    }
  }
}

// A first fall, and a spike at step 700.
void emit_steps(int count) {
  for (int step = 0; step != count; ++step)
    RINGTAP_EMIT(
        training::Step{.step = step, .loss = step == 700 ? 9 : (step == 0 ? 3 : 2) + step % 8 / 64.0});
}

void emit_requests(const Words& words) {
  const Label model{"small"};
  for (std::size_t at = 1; at != words.size(); ++at) {
    const auto duration = seconds(words[at]);
    RINGTAP_EMIT(inference::Stop{
        .model = model, .duration = duration, .tokens = 4, .time_to_first_token = duration / 4});
  }
}

// begin SPAN ID [COUNT]: requests of the tenant "acme", with spans from SPAN on.
void begin_requests(const Words& words) {
  const Tags tags{{"tenant", "acme"}};
  const std::string id = name(words[2]);
  const int first = std::stoi(words[1]);
  for (int span = first; span != first + (words.size() > 3 ? std::stoi(words[3]) : 1); ++span)
    RINGTAP_EMIT(inference::Start{.model = Label{"small"}, .span = span, .request_id = id, .tags = tags});
}

// finish SPAN SECONDS [cancelled]
void finish_request(const Words& words) {
  const auto duration = seconds(words[2]);
  RINGTAP_EMIT(inference::Stop{.model = Label{"small"},
                               .duration = duration,
                               .tokens = 4,
                               .time_to_first_token = duration / 4,
                               .cancelled = words.size() > 3,
                               .span = std::stoi(words[1])});
}

// fail SPAN REASON
void fail_request(const Words& words) {
  RINGTAP_EMIT(inference::Exception{
      .model = Label{"small"}, .reason = name(words[2]), .duration = 2s, .span = std::stoi(words[1])});
}

// stream ID
void stream_tokens(const Words& words) {
  inference::Span request{{.model = Label{"small"}, .request_id = name(words[1])}};
  for (int token = 0; token != 3; ++token) request.add_tokens(1);
}

void emit_scopes() {
  for (int step = 0; step != 200; ++step) {
    RINGTAP_SCOPE("step");
    { RINGTAP_SCOPE("forward"); }
    RINGTAP_SCOPE("backward");
    RINGTAP_SCOPE("kernel");
  }
}

void emit_scopes_on_two_threads() {
  const std::jthread other{emit_scopes};
  emit_scopes();
}

// Three at once, which end in the order in which they began.
void emit_spans() {
  std::array<inference::Span, 3> spans;
  for (inference::Span& span : spans) span = inference::Span{{.model = Label{"small"}}};
  spans[0].stop();
  spans[1].fail("out of memory");
}

void emit_stages() {
  for (const char* stage : {"load", "train"}) {
    const harness::Span span{{.stage = Label{stage}}};
    std::this_thread::sleep_for(2ms);
  }
}

class Host {
 public:
  ~Host() { resume_.set_value(); }

  void obey(const Words& words) {
    const std::string& order = words[0];
    if (order == "values" || order == "counts") emit_values(words);
    if (order == "steps") emit_steps(std::stoi(words[1]));
    if (order == "requests") emit_requests(words);
    if (order == "begin") begin_requests(words);
    if (order == "finish") finish_request(words);
    if (order == "fail") fail_request(words);
    if (order == "stream") stream_tokens(words);
    if (order == "failure") RINGTAP_EMIT(inference::Exception{.model = Label{"small"}, .duration = 2s});
    if (order == "scopes") emit_scopes();
    if (order == "threads") emit_scopes_on_two_threads();
    if (order == "spans") emit_spans();
    if (order == "stages") emit_stages();
    if (order == "open") open_ = inference::Span{{.model = Label{"hung"}}};
    if (order == "locale") std::locale::global(std::locale{""});
    if (order == "port") std::cout << std::to_string(monitor_.prometheus_port().value_or(0)) << '\n';
    if (order == "text") std::cout << monitor_.prometheus_text();
    if (order == "snapshot") std::cout << to_string(monitor_.snapshot());
    if (order == "flush") std::cout << to_string(monitor_.flush(seconds(words[1]))) << '\n';
    if (order == "stop") std::cout << to_string(monitor_.stop(seconds(words[1]))) << '\n';
    if (order == "stick") stick();
    if (order == "fork") fork_and_emit();
    if (order == "exit") std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is what is tested
    if (order == "die") std::raise(SIGKILL);
  }

 private:
  // Holds the consumer in a handler from now on.
  void stick() {
    std::promise<void> entered;
    monitor_
        .attach({"training.start"},
                [&, resumed = resume_.get_future().share()](const Event& /*event*/) {
                  entered.set_value();
                  resumed.wait();
                })
        .release();
    RINGTAP_EMIT(training::Start{});
    entered.get_future().wait();
  }

  // The child tells its pid, and stays until it is killed.
  void fork_and_emit() {
    if (fork() != 0) return;
    RINGTAP_VALUE("of_the_child", std::numeric_limits<double>::quiet_NaN());
    monitor_.flush();
    std::cerr << "child " + std::to_string(getpid()) + '\n';
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    pause();
  }

  Monitor monitor_;
  std::promise<void> resume_;
  inference::Span open_;
};

}  // namespace

int main() try {
  Host host;
  for (std::string line; std::getline(std::cin, line); std::cout << "done" << std::endl) {
    Words words;
    std::istringstream stream{line};
    for (std::string word; std::getline(stream, word, '\t');) words.push_back(word);
    host.obey(words);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
