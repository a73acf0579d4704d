#include "monitor/run.hpp"

#include <filesystem>

#include <ringtap/operator_model.hpp>

#include "config/options.hpp"
#include "core/diagnostics.hpp"
#include "producer/runtime.hpp"

namespace ringtap::inline RINGTAP_ABI::detail {
namespace {

using core::Runtime;

// Guarded by the runtime's lock, and never destroyed.
std::weak_ptr<Run>& latest_run() {
  static auto* const run = new std::weak_ptr<Run>;
  return *run;
}

// Now, because the host may change its working directory. If that is gone, the first write says so.
void make_absolute(std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (!error) path = (absolute / "").parent_path();
}

}  // namespace

Run::Run(Options options) : options_{std::move(options)}, forks_at_birth_{Runtime::instance().forks()} {
  for (const config::Option& option : option_table()) {
    if (option.traits.is_path) make_absolute(*std::get<std::string*>(option.member(options_)));
  }
  if (!options_.operator_table.empty())
    operators_ = std::make_shared<op::Table>(op::Table::read(options_.operator_table));
  uses_network_ = monitor::prepare_network(options_);
}

// A child must never destroy its parent's engine, which would unmap what is by now someone else's memory.
// While the parent's consumer ran, the closure of that lost thread sees to it; this is for a stopped one.
Run::~Run() {
  if (owned_ && owned_->is_orphaned()) new (&owned_) std::shared_ptr<Engine>;
}

std::shared_ptr<Run> Run::begin(const Options& options) {
  Options resolved = config::resolve(options);
  Runtime& runtime = Runtime::instance();
  if (const auto previous = latest(); previous && previous->forks_at_birth_ != runtime.forks()) {
    if (Engine* inherited = previous->end()) inherited->stop(Monitor::default_timeout);
  }
  auto run = std::make_shared<Run>(std::move(resolved));
  runtime.locked([&] {
    run->start({});
    latest_run() = run;
  });
  return run;
}

std::shared_ptr<Run> Run::latest() {
  return Runtime::instance().locked([] { return latest_run().lock(); });
}

void Run::start(const recording::ParentRecording& parent) {
  owned_ = Engine::start(options_, operators_, parent, owned_ != nullptr, resume_latest);
  engine_.store(owned_.get());
}

Engine* Run::engine() const noexcept {
  Engine* engine = engine_.load();
  return engine->is_orphaned() ? nullptr : engine;
}

Engine* Run::engine_on_demand() {
  if (Engine* running = engine()) return running;
  Runtime& runtime = Runtime::instance();
  runtime.locked([&] {
    if (engine() != nullptr || has_ended()) return;
    options_.disabled_categories = runtime.disabled_categories();
    keep_to_child(options_);
    start(owned_->as_parent());
  });
  return engine();
}

Engine* Run::end() noexcept {
  Runtime& runtime = Runtime::instance();
  return runtime.locked([&] {
    if (!has_ended_.exchange(true) && engine() == nullptr) runtime.end_run();
    return engine();
  });
}

void Run::resume_latest() noexcept {
  try {
    if (const auto run = latest()) run->engine_on_demand();
  } catch (const std::exception&) {
    core::warn(
        "a forked process has no memory or no thread for a runtime of its own, so its events are ignored");
  }
}

}  // namespace ringtap::inline RINGTAP_ABI::detail
