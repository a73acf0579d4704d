#include <chrono>
#include <iostream>

#include <ringtap/ringtap.hpp>

struct BatchLoaded {
  ringtap::Label dataset{};
  ringtap::Duration wait{};
  ringtap::Int rows{};
  ringtap::Flag cached{};

  static constexpr auto schema() {
    namespace field = ringtap::field;
    return ringtap::describe("data.batch_loaded",  //
                             field::label<&BatchLoaded::dataset>("dataset"),
                             field::measurement<&BatchLoaded::wait>("wait"),
                             field::measurement<&BatchLoaded::rows>("rows", "rows", ringtap::Preset::none),
                             field::attribute<&BatchLoaded::cached>("cached"))
        .logged(ringtap::LogLevel::info, "loaded {rows} rows of {dataset} in {wait}[ ({cached})]");
  }
};

int main() {
  ringtap::Monitor monitor;
  auto log = monitor.attach_logger();
  std::int64_t rows = 0;
  auto counter = monitor.attach<BatchLoaded>([&](const BatchLoaded& batch) { rows += batch.rows.value(); });

  const ringtap::Label wiki{"wiki"};
  RINGTAP_EMIT(BatchLoaded{.dataset = wiki, .wait = std::chrono::milliseconds{12}, .rows = 512});
  RINGTAP_EMIT(
      BatchLoaded{.dataset = wiki, .wait = std::chrono::microseconds{80}, .rows = 512, .cached = true});

  const ringtap::Snapshot snapshot = monitor.snapshot();
  const auto* wait = snapshot.find("data.batch_loaded.wait", {{"dataset", "wiki"}});
  std::cout << rows << " rows; longest wait " << wait->total.max << " s\n";
}
