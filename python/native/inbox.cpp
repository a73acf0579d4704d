#include "inbox.hpp"

#include <sys/eventfd.h>

#include <system_error>

#include "core/catalogue.hpp"
#include "monitor/bindings.hpp"

namespace ringtap::python {
namespace {

using detail::EventAccess;

constexpr std::size_t most_records = 262'144;  // some 50 MB
constexpr std::size_t most_anomalies = 16'384;
constexpr std::size_t letters_per_take = 256;

double seconds_of(std::chrono::nanoseconds time) { return std::chrono::duration<double>{time}.count(); }

nb::object to_python(const FieldValue& value) {
  return std::visit(
      []<class Value>(const Value& each) -> nb::object {
        if constexpr (std::is_same_v<Value, std::monostate>) {
          return nb::none();
        } else if constexpr (std::is_same_v<Value, std::string_view>) {
          return to_str(each);
        } else if constexpr (std::is_same_v<Value, std::chrono::nanoseconds>) {
          return nb::cast(seconds_of(each));
        } else {
          return nb::cast(each);
        }
      },
      value);
}

// The arguments of ringtap.Event.
nb::tuple to_python(const Event& event) {
  nb::dict fields;
  nb::dict labels;
  for (std::size_t index = 0; const FieldSchema& field : event.schema()) {
    if (const nb::object value = to_python(event.field(index++)); !value.is_none())
      fields[to_str(field.name)] = value;
    if (field.type != FieldType::series) continue;
    for (const auto& [key, value] : event.labels()) {
      if (key != "experiment" || value != event.experiment()) labels[to_str(key)] = to_str(value);
    }
  }
  return nb::make_tuple(to_str(event.name()), seconds_of(event.time().time_since_epoch()), fields, labels,
                        to_str(event.experiment()));
}

}  // namespace

Inbox::Inbox() : bell_{eventfd(0, EFD_CLOEXEC)} {
  if (bell_ < 0)
    throw std::system_error{errno, std::generic_category(), "ringtap: callbacks need a descriptor"};
}

Inbox::~Inbox() { close(bell_); }

void Inbox::put(std::uint64_t recipient, const Event& event) {
  const auto records = EventAccess::records(event);
  const std::lock_guard lock{mutex_};
  if (records_ + records.size() > most_records) {
    ++refused_;
    return;
  }
  catalogue_ = &EventAccess::catalogue(event);
  add({recipient, std::vector(records.begin(), records.end())});
  records_ += records.size();
}

void Inbox::put(std::uint64_t recipient, const Anomaly& anomaly) {
  std::string json = detail::to_json(anomaly);
  const std::lock_guard lock{mutex_};
  if (anomalies_ == most_anomalies) {
    ++refused_;
    return;
  }
  add({recipient, std::move(json)});
  ++anomalies_;
}

void Inbox::add(Letter letter) {
  letters_.push_back(std::move(letter));
  ++accepted_;
  if (letters_.size() == 1) eventfd_write(bell_, 1);
}

// No Python object is made under the lock: that could run any code, by the garbage collector.
nb::list Inbox::take() {
  std::vector<Letter> taken;
  std::unique_lock lock{mutex_};
  for (; !letters_.empty() && taken.size() != letters_per_take; letters_.pop_front()) {
    const auto* records = std::get_if<0>(&taken.emplace_back(std::move(letters_.front())).contents);
    records != nullptr ? records_ -= records->size() : --anomalies_;
  }
  const detail::Catalogue* const catalogue = catalogue_;
  lock.unlock();

  nb::list all;
  for (const auto& [recipient, contents] : taken) {
    const auto* records = std::get_if<0>(&contents);
    all.append(nb::make_tuple(recipient, records != nullptr
                                             ? to_python(EventAccess::view(records->front(), *catalogue))
                                             : to_str(std::get<1>(contents))));
  }
  return all;
}

std::uint64_t Inbox::accepted() const {
  const std::lock_guard lock{mutex_};
  return accepted_;
}

std::uint64_t Inbox::refused() const {
  const std::lock_guard lock{mutex_};
  return refused_;
}

}  // namespace ringtap::python
