// Quill as a subject: its TSC clock, its x86 tuning, a preallocated queue that blocks, no pattern, and a sink
// that only counts. It logs four numbers; or, as a last argument says, one number or text.
#include <string>

// Clang 22 rejects the consteval checks of the fmt in Quill 7, which this turns off.
#ifdef __clang__
#pragma push_macro("__cpp_lib_is_constant_evaluated")
#undef __cpp_lib_is_constant_evaluated
#include <quill/bundled/fmt/base.h>
#pragma pop_macro("__cpp_lib_is_constant_evaluated")
#endif

#include <quill/Backend.h>
#include <quill/Frontend.h>
#include <quill/LogMacros.h>
#include <quill/Logger.h>
#include <quill/sinks/Sink.h>

#include "harness.hpp"
#include "text.hpp"

namespace {

using namespace ringtap;

// Its default queue grows without bound, which would count as throughput.
struct Bounded : quill::FrontendOptions {
  static constexpr quill::QueueType queue_type = quill::QueueType::BoundedBlocking;
  static constexpr std::uint32_t initial_queue_capacity = 1U << 20U;  // as ringtap's ring
};

using Frontend = quill::FrontendImpl<Bounded>;

// The parameters of a sink's two functions differ between versions, so they are taken from the base class.
struct Exposed : quill::Sink {
  using quill::Sink::flush_sink;
  using quill::Sink::write_log;
};

template <class Write, class Flush>
struct Counting;

template <class... Record, class... Reason>
struct Counting<void (quill::Sink::*)(Record...), void (quill::Sink::*)(Reason...)> : quill::Sink {
  void write_log(Record... /*record*/) override { perf::note_delivery(); }
  void flush_sink(Reason... /*reason*/) override {}
};

using CountingSink = Counting<decltype(&Exposed::write_log), decltype(&Exposed::flush_sink)>;

enum class Message { four_numbers, one_number, text };

template <Message message>
class Quill {
 public:
  explicit Quill(const perf::Setup& /*setup*/) {
    quill::BackendOptions options;
    options.check_printable_char = {};
    quill::Backend::start(options);
  }

  static void prepare_thread() { Frontend::preallocate(); }

  void emit(std::int64_t step, double x) {
    if constexpr (message == Message::four_numbers) {
      LOG_INFO(logger_, "step {}, epoch {}, loss {}, grad_norm {}", step, 1, x, x);
    } else if constexpr (message == Message::one_number) {
      LOG_INFO(logger_, "value {}", x);
    } else {
      LOG_INFO(logger_, "{}", std::string_view{perf::message_text});
    }
  }

  void finish() { logger_->flush_log(); }
  static std::uint64_t handled() { return perf::deliveries; }

 private:
  quill::LoggerImpl<Bounded>* logger_ = Frontend::create_or_get_logger(
      "bench", Frontend::create_or_get_sink<CountingSink>("counter"), quill::PatternFormatterOptions{""});
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view message = argv[argc - 1];
  const auto run = message == "value"  ? perf::run<Quill<Message::one_number>>
                   : message == "text" ? perf::run<Quill<Message::text>>
                                       : perf::run<Quill<Message::four_numbers>>;
  return run(argc, argv);
}
