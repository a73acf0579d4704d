// An event as a line of text, of CSV or of JSON. docs/command.md specifies the last two.
#pragma once

#include <memory>
#include <ostream>

#include <ringtap/event.hpp>

#include "recording/properties.hpp"

namespace ringtap::cli {

enum class Format : std::uint8_t { text, csv, jsonl, perfetto };

class Printer {
 public:
  virtual ~Printer() = default;

  // One that must know its columns is first shown the schema of each event that it will get.
  virtual bool needs_survey() const noexcept { return false; }
  virtual void survey(const Schema& /*schema*/) {}

  virtual void begin() {}
  virtual void print(const Event& event, const recording::Properties& process) = 0;
  virtual void finish() {}
};

std::unique_ptr<Printer> make_printer(Format format, std::ostream& out);

}  // namespace ringtap::cli
