// The types of an event's fields. Each knows whether it was set, so a missing loss is never 0.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include <ringtap/detail/config.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

template <class T>
class Optional {
 public:
  /// False for a field that was left out, as in `Step{.step = 1}.loss`.
  constexpr bool has_value() const noexcept { return set_; }
  /// Zero, false or empty if the field was not set.
  constexpr T value() const noexcept { return value_; }
  constexpr T value_or(T fallback) const noexcept { return set_ ? value_ : fallback; }

 protected:
  constexpr Optional() noexcept = default;
  constexpr explicit Optional(T value) noexcept : value_{value}, set_{true} {}

 private:
  T value_{};
  bool set_ = false;
};

template <bool condition>
using If = std::enable_if_t<condition, int>;

}  // namespace detail

/// A signed 64-bit integer. Takes any integer type.
struct Int : detail::Optional<std::int64_t> {
  constexpr Int() noexcept = default;
  template <class T, detail::If<std::is_integral_v<T>> = 0>
  constexpr Int(T number) noexcept : Optional{static_cast<std::int64_t>(number)} {}
};

/// A double. Takes whatever converts to one, half-precision types included.
struct Real : detail::Optional<double> {
  constexpr Real() noexcept = default;
  template <class T, detail::If<std::is_convertible_v<const T&, double>> = 0>
  constexpr Real(const T& number) noexcept : Optional{static_cast<double>(number)} {}
};

/// Whole nanoseconds, never negative. Takes any std::chrono::duration, and no bare number.
struct Duration : detail::Optional<std::int64_t> {
  constexpr Duration() noexcept = default;
  // Matched by its members, so that this header does without <chrono>.
  template <class D, class Period = typename D::period, class = typename D::rep>
  constexpr Duration(const D& duration) noexcept : Optional{convert<Period>(duration.count())} {}

 private:
  template <class Period, class Count>
  static constexpr std::int64_t convert(Count count) noexcept {
    constexpr std::int64_t per_second = 1'000'000'000;
    constexpr double scale = static_cast<double>(per_second) * Period::num / Period::den;
    constexpr double longest = 9e18;  // just inside an int64_t: 285 years
    if constexpr (std::is_same_v<Count, std::int64_t> && Period::num == 1 && Period::den == per_second) {
      if (RINGTAP_LIKELY(static_cast<std::uint64_t>(count) <= static_cast<std::uint64_t>(longest)))
        return count;
    }
    const double nanoseconds = static_cast<double>(count) * scale;
    if (!(nanoseconds > 0)) return 0;
    if (nanoseconds > longest) return static_cast<std::int64_t>(longest);
    if constexpr (std::is_integral_v<Count> && per_second % Period::den == 0) {
      return static_cast<std::int64_t>(count) * (per_second / Period::den * Period::num);
    } else {
      return static_cast<std::int64_t>(nanoseconds + 0.5);  // NOLINT(bugprone-incorrect-roundings): positive
    }
  }
};

/// True or false.
struct Flag : detail::Optional<bool> {
  constexpr Flag() noexcept = default;
  template <class T, detail::If<std::is_same_v<T, bool>> = 0>
  constexpr Flag(T flag) noexcept : Optional{flag} {}
};

/// Free text, such as a failure's reason. It is a view: the emit copies the bytes. An event's texts
/// share about a kilobyte, and what is cut ends in "…". For names that recur, use a Label.
struct Text : detail::Optional<std::string_view> {
  constexpr Text() noexcept = default;
  constexpr Text(const char* text) noexcept : Text{text != nullptr ? Text{std::string_view{text}} : Text{}} {}
  template <class T, detail::If<std::is_class_v<T> && std::is_convertible_v<const T&, std::string_view>> = 0>
  constexpr Text(const T& text) noexcept : Optional{std::string_view{text}} {}

  /// A temporary string would be gone before the emit.
  template <class T, detail::If<std::is_class_v<T> && !std::is_trivially_destructible_v<T>> = 0>
  Text& operator=(T&& temporary) = delete;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
