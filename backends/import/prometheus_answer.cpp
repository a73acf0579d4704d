#include "import/prometheus_answer.hpp"

#include <cmath>

#include "import/json_sax.hpp"
#include "import/numbers.hpp"
#include "import/omissions.hpp"
#include "import/times.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {
namespace {

// {"data": {"result": [{"metric": {NAME: VALUE, ...}, "values": [[TIME, "VALUE"], ...]}, ...]}}
class AnswerReader final : public QuotedSax {
 public:
  // A query such as rate(...) drops the metric's name, and its series get `default_name`.
  AnswerReader(const JsonText& text, SampleReceiver& receiver, std::string default_name)
      : QuotedSax{text}, receiver_{receiver}, default_name_{std::move(default_name)} {}

  bool key(std::string& name) override {
    keys_.back() = core::shorten(name, detail::max_name_bytes);
    if (keys_.size() == in_result && name == "value")
      throw InputError{"this is the answer to an instant query; ask /api/v1/query_range"};
    if (keys_.size() == in_result && name == "histograms") histograms_.add(line(), key_.name);
    return true;
  }

  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  std::vector<std::string> notes() const {
    if (count_ == 0 && histograms_.count == 0) throw InputError{"Prometheus found no sample for this query"};
    std::vector<std::string> notes;
    if (undefined_.count != 0)
      notes.push_back("left out " + undefined_.describe("NaN", "NaNs") +
                      ", which a query gives where there was no traffic");
    if (histograms_.count != 0)
      notes.push_back("left out " + histograms_.describe("native histogram", "native histograms") +
                      "; ask for histogram_quantile()");
    return notes;
  }

 private:
  static constexpr std::size_t in_result = 4;  // the depth of "metric" and "values"

  bool open() {
    check_depth(keys_.size());
    keys_.emplace_back();
    time_.reset();
    if (keys_.size() == in_result) {
      key_ = {default_name_, {}};
      series_.reset();
    }
    return true;
  }

  bool close() {
    keys_.pop_back();
    return true;
  }

  bool add(std::string_view value) override {
    if (keys_.size() == 1 && keys_[0] == "error")
      throw InputError{"Prometheus answered with an error: " + core::quote(value)};
    if (keys_.size() == in_result + 1 && keys_[in_result - 1] == "metric") add_label(value);
    if (keys_.size() == in_result + 2 && keys_[in_result - 1] == "values") add_number(value);
    return true;
  }

  void add_label(std::string_view value) {
    constexpr std::size_t most_labels = 256;
    if (series_) throw InputError{line(), "a series has its samples before its labels"};
    if (key_.labels.size() == most_labels)
      throw InputError{line(), "a series has more labels than the limit of 256"};
    (keys_.back() == "__name__" ? key_.name : key_.labels[keys_.back()]) =
        core::shorten(value, detail::max_name_bytes);
  }

  void add_number(std::string_view text) {
    const std::optional<double> number = parse_number(text, '.');
    if (!number) throw InputError{line(), core::quote(text) + " is no number"};
    if (!time_) {
      time_ = number;
      return;
    }
    if (!series_) {
      check_new_series(key_, ++count_, line());
      series_ = receiver_.add_series(key_, {});
      must_be_finite_ = must_be_finite(key_.name);
    }
    if (std::isnan(*number) && !must_be_finite_) return undefined_.add(line(), key_.name);
    receiver_.add_sample(*series_, *number, std::nullopt, time_from_number(*time_), false);
  }

  SampleReceiver& receiver_;
  const std::string default_name_;
  std::vector<std::string> keys_;  // for each open object or list, its latest key
  core::SeriesKey key_;
  std::optional<std::size_t> series_;
  bool must_be_finite_ = false;
  std::optional<double> time_;
  std::size_t count_ = 0;
  Omissions undefined_;
  Omissions histograms_;
};

}  // namespace

bool is_prometheus_answer(std::string_view start) {
  constexpr std::size_t enough = 256;
  std::string top{start.substr(0, enough)};
  std::erase_if(top, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  const auto has = [&](std::string_view text) { return top.find(text) != std::string::npos; };
  return top.starts_with('{') && (has(R"("data":{"resultType":)") || has(R"("data":{"result":[{"metric":)") ||
                                  has(R"("status":"error","errorType":)"));
}

std::vector<std::string> read_prometheus_answer(Input& input, SampleReceiver& receiver) {
  JsonText text{input};
  const std::string name = input.path().filename();
  AnswerReader reader{text, receiver,
                      name == "-" || name.starts_with('.') ? "value" : name.substr(0, name.find('.'))};
  while (text.skip_blanks()) reader.parse_next(text);
  return reader.notes();
}

}  // namespace ringtap::importing
