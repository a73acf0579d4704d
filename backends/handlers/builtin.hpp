// What a built-in handler is: it keeps the summary of one category.
#pragma once

#include <ringtap/snapshot.hpp>

#include "analysis/router.hpp"
#include "analysis/stall.hpp"

namespace ringtap::handlers {

// What a handler needs to add series of its own, and to say that work goes on.
struct Context {
  analysis::SeriesTable& table;
  analysis::Router& router;
  analysis::StallWatch& stalls;
  std::size_t history;
};

class Builtin {
 public:
  virtual ~Builtin() = default;

  virtual std::string_view category() const noexcept = 0;
  virtual void handle(const Event& event) = 0;
  virtual void summarise(Snapshot& snapshot) const = 0;
};

}  // namespace ringtap::handlers
