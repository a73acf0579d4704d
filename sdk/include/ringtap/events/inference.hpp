// The events of an inference server: its requests, and its cache of models.
#pragma once

#include <ringtap/span.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace inference {

/// Only the start says whose request it is. The request's later events have the same `span`.
struct Start {
  Label model{};
  Int span{};
  Text request_id{};  ///< copied, and never interned
  Tags tags{};

  static constexpr auto schema() {
    return describe("inference.start", field::label<&Start::model>("model"),
                    field::attribute<&Start::span>("span"),
                    field::attribute<&Start::request_id>("request_id"),
                    field::attribute<&Start::tags>("tags"))
        .logged(LogLevel::debug, "request[ {request_id}][ to {model}] started[ with {tags}]");
  }
};

struct FirstToken {
  Label model{};
  Duration elapsed{};
  Int span{};

  static constexpr auto schema() {
    return describe("inference.first_token", field::label<&FirstToken::model>("model"),
                    field::measurement<&FirstToken::elapsed>("elapsed", "", Preset::none),
                    field::attribute<&FirstToken::span>("span"))
        .logged(LogLevel::debug, "first token[ of {model}][ after {elapsed}]");
  }
};

/// Tokens that a request has just made. Its stop counts them again, in its total.
struct Tokens {
  Label model{};
  Int count{};
  Int span{};

  static constexpr auto schema() {
    return describe("inference.tokens", field::label<&Tokens::model>("model"),
                    field::attribute<&Tokens::count>("count", "tokens"),
                    field::attribute<&Tokens::span>("span"))
        .logged(LogLevel::debug, "request[ to {model}] made[ {count}] more tokens");
  }
};

/// A request that was cancelled counts its tokens, and is neither a failure nor a completed latency.
struct Stop {
  Label model{};
  Duration duration{};
  Int tokens{};  ///< produced
  Int input_tokens{};
  Duration time_to_first_token{};
  Duration queue_time{};
  Flag cancelled{};
  Int span{};

  static constexpr auto schema() {
    return describe("inference.stop", field::label<&Stop::model>("model"),
                    field::measurement<&Stop::duration>("duration"),
                    field::measurement<&Stop::tokens>("tokens", "tokens", Preset::none),
                    field::measurement<&Stop::input_tokens>("input_tokens", "tokens", Preset::none),
                    field::measurement<&Stop::time_to_first_token>("time_to_first_token"),
                    field::measurement<&Stop::queue_time>("queue_time"),
                    field::attribute<&Stop::cancelled>("cancelled"), field::attribute<&Stop::span>("span"))
        .logged(LogLevel::info,
                "request[ to {model}][ took {duration}][, {tokens} tokens][, the first after "
                "{time_to_first_token}][ ({cancelled})]");
  }
};

struct Exception {
  Label model{};
  Text reason{};
  Duration duration{};
  Int span{};

  static constexpr auto schema() {
    return describe("inference.exception", field::label<&Exception::model>("model"),
                    field::attribute<&Exception::reason>("reason"),
                    field::measurement<&Exception::duration>("duration", "", Preset::none),
                    field::attribute<&Exception::span>("span"))
        .logged(LogLevel::error, "request[ to {model}] failed[ after {duration}][: {reason}]");
  }
};

struct ModelLoad {
  Label model{};
  Duration duration{};
  Label backend{};
  Label device{};
  Label precision{};

  static constexpr auto schema() {
    return describe("inference.model_load", field::label<&ModelLoad::model>("model"),
                    field::measurement<&ModelLoad::duration>("duration"),
                    field::attribute<&ModelLoad::backend>("backend"),
                    field::attribute<&ModelLoad::device>("device"),
                    field::attribute<&ModelLoad::precision>("precision"))
        .logged(LogLevel::info,
                "loaded model[ {model}][ in {duration}][ with {backend}][ on {device}][ as {precision}]");
  }
};

struct ModelHit {
  Label model{};

  static constexpr auto schema() {
    return describe("inference.model_hit", field::label<&ModelHit::model>("model"))
        .logged(LogLevel::debug, "model[ {model}] was in the cache");
  }
};

struct ModelEvict {
  Label model{};

  static constexpr auto schema() {
    return describe("inference.model_evict", field::label<&ModelEvict::model>("model"))
        .logged(LogLevel::info, "evicted model[ {model}]");
  }
};

struct CacheClear {
  static constexpr auto schema() {
    return describe("inference.cache_clear").logged(LogLevel::info, "cleared the cache of models");
  }
};

struct Request {
  using Start = inference::Start;
  using Stop = inference::Stop;

  static constexpr Stop stop_of(const Start& start) noexcept { return {start.model}; }
  static constexpr Stop completed(const Stop& stop) noexcept { return stop; }
  static constexpr Exception failure_of(const Stop& stop, Text reason) noexcept {
    return {stop.model, reason};
  }
};

/// One request: emits Start, and then Stop or Exception. See BasicSpan.
class RINGTAP_SWITCHED Span : public BasicSpan<Request> {
 public:
  RINGTAP_INLINE Span() noexcept = default;
  RINGTAP_INLINE explicit Span(Start start) noexcept : BasicSpan{start} {}
  RINGTAP_INLINE Span(Span&&) noexcept = default;
  RINGTAP_INLINE Span& operator=(Span&&) noexcept = default;
  RINGTAP_INLINE ~Span() = default;

  /// Emits FirstToken, and gives the stop its `time_to_first_token`. Only the first call counts.
  RINGTAP_INLINE void first_token() noexcept {
    if (RINGTAP_ENABLED && is_open() && lap().field == nullptr) first_token_at(detail::read_clock());
  }

  /// Emits Tokens, for `count` more that were just made. The first call is also first_token(). The stop's
  /// `tokens` is their sum, unless you set it. A count below 1 does nothing.
  RINGTAP_INLINE void add_tokens(Int count) noexcept {
    if (!RINGTAP_ENABLED || !is_open() || count.value() < 1) return;
    const std::uint64_t now = detail::read_clock();
    if (lap().field == nullptr) first_token_at(now);
    add_to_tally(&Stop::tokens, count.value());
    emit(Tokens{(*this)->model, count}, now, 0);
  }

  /// Ends it as cancelled: its client has left, or it is a hedge that lost.
  RINGTAP_INLINE void cancel() noexcept {
    (*this)->cancelled = true;
    stop();
  }

 private:
  RINGTAP_INLINE void first_token_at(std::uint64_t now) noexcept {
    constexpr std::uint8_t in_stop = detail::tick_slot<Stop>("time_to_first_token");
    constexpr std::uint8_t in_event = detail::tick_slot<FirstToken>("elapsed");
    lap() = {&Stop::time_to_first_token, ticks_until(now), in_stop};
    emit(FirstToken{(*this)->model, lap().ticks}, now, in_event);
  }
};

}  // namespace inference
}  // namespace RINGTAP_ABI
}  // namespace ringtap
