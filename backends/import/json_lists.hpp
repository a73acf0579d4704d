// JSON that has a list for each column, as Keras's history has. Its rows lie across the file, so it is held.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace ringtap::importing {

// Keys of nested objects are joined with dots. Numbers are as they were written, and null is empty.
struct JsonRecord {
  std::uint64_t line = 0;
  std::vector<std::pair<std::string, std::string>> fields;
};

class JsonLists {
 public:
  // Appends to the list of that name. Throws InputError past a limit.
  void add(const std::string& name, std::string_view item, std::uint64_t line);

  bool has(const std::string& name) const { return places_.contains(name); }

  // Whether one is a step, a time or a training curve. Otherwise they may be of requests, in any order.
  bool show_a_course() const;

  // Lists of one length are one table. The longest come first.
  std::vector<std::size_t> lengths() const;
  void visit_rows(std::size_t length, const std::function<void(JsonRecord&)>& visit) const;

 private:
  struct List {
    std::string name;
    std::uint64_t line;
    std::string items{};  // each ends in a NUL
    std::size_t length = 0;
  };

  std::vector<List> lists_;
  std::map<std::string, std::size_t> places_;
  std::size_t bytes_ = 0;
};

}  // namespace ringtap::importing
