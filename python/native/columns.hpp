// Events as the columns of a table, filled without the GIL. ringtap/_recording.py gives each its dtype.
#pragma once

#include <nanobind/ndarray.h>

#include <bit>
#include <unordered_map>

#include "event_copy.hpp"

namespace ringtap::python {

// It grows by realloc(), which moves a large block without copying it. Rows that are passed over are 0.
template <class T>
class Buffer {
 public:
  void set(std::size_t row, T value) {
    extend(row);
    data_.get()[size_++] = value;
  }

  // As a NumPy array, which takes the memory over.
  nb::object release(std::size_t rows) {
    extend(rows);
    const nb::capsule owner{data_.get(), [](void* data) noexcept { std::free(data); }};
    return nb::cast(nb::ndarray<nb::numpy, T>{data_.release(), {rows}, owner});
  }

 private:
  // Leaves room for one more.
  void extend(std::size_t rows) {
    if (rows >= capacity_) {
      capacity_ = 2 * rows + 1;
      T* const before = data_.release();
      T* const grown = static_cast<T*>(std::realloc(before, capacity_ * sizeof(T)));
      data_.reset(grown != nullptr ? grown : before);
      if (grown == nullptr) throw std::bad_alloc{};
    }
    for (; size_ < rows; ++size_) data_.get()[size_] = 0;
  }

  std::unique_ptr<T, void (*)(void*)> data_{nullptr, std::free};
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// Each cell is a code of one byte. Only a column that has numbers, or many texts, has eight more for each.
class Column {
 public:
  void set(std::size_t row, const FieldValue& value) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      if (last_text_ == nullptr || last_text_->first != *text)
        last_text_ = &*texts_.try_emplace(std::string{*text}, first_text + std::ssize(texts_)).first;
      const std::int64_t code = last_text_->second;
      code < wide ? codes_.set(row, static_cast<std::uint8_t>(code)) : set_number(row, wide, code);
    } else if (const auto* whole = std::get_if<std::int64_t>(&value)) {
      set_number(row, integer, *whole);
    } else if (const auto* number = std::get_if<double>(&value)) {
      set_number(row, real, std::bit_cast<std::int64_t>(*number));
    } else if (const auto* time = std::get_if<std::chrono::nanoseconds>(&value)) {
      set_number(row, real, std::bit_cast<std::int64_t>(core::seconds_of(*time)));
    } else if (const auto* flag = std::get_if<bool>(&value)) {
      codes_.set(row, *flag ? yes : no);
    }
  }

  // Its codes, its numbers or None, and its texts by their codes.
  nb::tuple release(std::size_t rows) {
    nb::dict texts;
    for (const auto& [text, code] : texts_) texts[nb::cast(code)] = to_str(text);
    return nb::make_tuple(codes_.release(rows), has_numbers_ ? numbers_.release(rows) : nb::none(), texts);
  }

 private:
  enum Code : std::uint8_t { missing, integer, real, no, yes, first_text, wide = 255 };  // wide: in numbers_

  void set_number(std::size_t row, Code code, std::int64_t bits) {
    codes_.set(row, code);
    numbers_.set(row, bits);
    has_numbers_ = true;
  }

  Buffer<std::uint8_t> codes_;
  Buffer<std::int64_t> numbers_;
  bool has_numbers_ = false;
  std::unordered_map<std::string, std::int64_t> texts_;
  const decltype(texts_)::value_type* last_text_ = nullptr;  // most cells repeat the one above
};

class Columns {
 public:
  void add(const Event& event) {
    if (const Properties& process = event.process(); std::exchange(process_, &process) != &process)
      origin_ = {property(process, config::key::stream), property(process, config::key::rank)};
    stream_.set(rows_, origin_.first);
    rank_.set(rows_, origin_.second);
    if (!event.experiment().empty()) experiment_.set(rows_, event.experiment());
    event_.set(rows_, event.name());
    for (const auto& [key, value] : EventAccess::series_labels(event))
      named("label." + key).set(rows_, std::string_view{value});
    for (const auto& [key, value] : event.tags()) named("tag." + key).set(rows_, std::string_view{value});

    auto& plan = plans_[&event.schema()];
    for (std::size_t index = 0; index != event.schema().field_count; ++index) {
      if (event.schema().fields[index].type == FieldType::tags) continue;
      const FieldValue value = event.field(index);
      if (std::holds_alternative<std::monostate>(value)) continue;
      if (plan[index] == nullptr)
        plan[index] = &named("field." + std::string{event.schema().fields[index].name});
      plan[index]->set(rows_, value);
    }
    const Time time = event.time() != Time{} ? event.time() : Time::min();  // which NumPy reads as NaT
    times_.set(rows_++, time.time_since_epoch().count());
  }

  // The times in Unix nanoseconds, and the other columns by name, in order of appearance.
  nb::tuple release() {
    nb::dict all;
    for (const std::string& name : names_) all[to_str(name)] = columns_.at(name).release(rows_);
    return nb::make_tuple(times_.release(rows_), all);
  }

 private:
  Column& named(const std::string& name) {
    const auto [place, is_new] = columns_.try_emplace(name);
    if (is_new) names_.push_back(name);
    return place->second;
  }

  std::unordered_map<std::string, Column> columns_;
  std::vector<std::string> names_;
  Buffer<std::int64_t> times_;
  Column& stream_ = named("stream");
  Column& rank_ = named("rank");
  Column& experiment_ = named("experiment");
  Column& event_ = named("event");
  std::unordered_map<const Schema*, std::array<Column*, detail::max_fields>> plans_;  // each field's column
  const Properties* process_ = nullptr;
  std::pair<FieldValue, FieldValue> origin_;  // its stream and its rank
  std::size_t rows_ = 0;
};

}  // namespace ringtap::python
