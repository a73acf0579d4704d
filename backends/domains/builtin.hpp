// What a built-in handler is: it keeps the summaries of one category.
#pragma once

#include <memory>
#include <tuple>

#include <ringtap/snapshot.hpp>

#include "analysis/router.hpp"
#include "analysis/stall.hpp"

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace op {
class DataSource;
}
}  // namespace RINGTAP_ABI
}  // namespace ringtap

namespace ringtap::domains {

using OperatorSource = std::shared_ptr<const op::DataSource>;  // may be null

struct Context {
  const core::Catalogue& catalogue;
  analysis::SeriesTable& table;  // for series of its own
  analysis::Router& router;
  std::size_t history;
  std::size_t max_series;
  std::chrono::nanoseconds stall_floor;
};

class Builtin {
 public:
  virtual ~Builtin() = default;

  virtual std::string_view category() const noexcept = 0;
  virtual void handle(const Event& event) = 0;
  virtual void summarise(Snapshot& snapshot) const = 0;

  // Null unless the handler can tell when work is expected.
  virtual analysis::StallWatch* stall_watch() noexcept { return nullptr; }
};

std::unique_ptr<Builtin> make_training_handler(const Context& context);
std::unique_ptr<Builtin> make_inference_handler(const Context& context);
std::unique_ptr<Builtin> make_ensemble_handler(const Context& context);
std::unique_ptr<Builtin> make_harness_handler(const Context& context);
std::unique_ptr<Builtin> make_hedging_handler(const Context& context);
std::unique_ptr<Builtin> make_tinkex_handler(const Context& context, Builtin& training);
std::unique_ptr<Builtin> make_custom_loss_handler(const Context& context);
std::unique_ptr<Builtin> make_regularizer_handler(const Context& context);
std::unique_ptr<Builtin> make_operator_handler(const Context& context, OperatorSource source);

// An analysis::Router::Derive.
void derive_request_series(const Schema& schema, std::vector<analysis::Feed>& feeds);

// Calls visit(&Snapshot::list) for each kind of summary.
template <class Visit>
void for_each_summary_list(Visit visit) {
  std::apply([&](auto... list) { (visit(list), ...); },
             std::tuple{&Snapshot::training, &Snapshot::inference, &Snapshot::model_caches,
                        &Snapshot::hedging, &Snapshot::ensemble_members, &Snapshot::votes,
                        &Snapshot::experiments, &Snapshot::remote_calls, &Snapshot::custom_losses,
                        &Snapshot::regularizers, &Snapshot::operators});
}

}  // namespace ringtap::domains
