#include "monitor/run.hpp"

#include <sys/mman.h>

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

// Null if there is no memory.
std::shared_ptr<std::atomic<std::uint64_t>> make_shared_counter() {
  using Counter = std::atomic<std::uint64_t>;
  void* memory = mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {new (memory) Counter{0}, [](Counter* counter) { munmap(counter, sizeof *counter); }};
}

// It may leave by _exit() before the thread that writes warnings has run.
void warn_of_no_output() {
  core::warn(
      "a forked process's events do not reach its parent, where they count as dropped; give the Monitor a "
      "directory or an exporter");
  core::wait_for_warnings(std::chrono::steady_clock::now() + std::chrono::milliseconds{100});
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

std::shared_ptr<Run> Run::begin(const Options& options, bool is_spawned_worker) {
  Options resolved = config::resolve(options);
  if (monitor::Trial::find()) monitor::Trial::fit(resolved);
  Runtime& runtime = Runtime::instance();
  if (const auto previous = latest(); previous && previous->forks_at_birth_ != runtime.forks()) {
    if (Engine* inherited = previous->end()) inherited->stop(Monitor::default_timeout);
  }
  auto run = std::make_shared<Run>(std::move(resolved));
  runtime.locked([&] {
    run->start({.recording = {.id = is_spawned_worker ? "unknown" : ""},
                .childrens_events = monitor::has_output(run->options_) ? nullptr : make_shared_counter()});
    latest_run() = run;
  });
  return run;
}

std::shared_ptr<Run> Run::latest() {
  return Runtime::instance().locked([] { return latest_run().lock(); });
}

bool Run::is_being_unwound() const noexcept {
  return std::uncaught_exceptions() > exceptions_at_birth_ && !has_ended() && engine() != nullptr;
}

void Run::start(const Inheritance& inherited) {
  owned_ = Engine::start(options_, operators_, inherited, resume_latest);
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
    const Inheritance inherited = owned_->as_parent();
    start(inherited);
    if (inherited.childrens_events) warn_of_no_output();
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
