#include "monitor/resumption.hpp"

#include "job/attempts.hpp"

namespace ringtap::monitor {

void Resumption::poll(pipeline::Pipeline& pipeline, recording::Recorder& recorder, bool must_settle) {
  const std::optional<std::int64_t> step = pipeline.resumed_step();
  if (!step) return;
  if (!attempts_.valid()) {
    const auto promise = std::make_shared<std::promise<analysis::EarlierAttempts>>();
    attempts_ = promise->get_future();
    recorder.run_after_recovery(
        [promise, step](const Properties& process, const std::filesystem::path& shm_folder) {
          promise->set_value(job::read_earlier_attempts(process, shm_folder, *step));
        });
  }
  const bool waits = must_settle && !std::exchange(has_waited_, true);
  if (attempts_.wait_for(std::chrono::seconds{waits ? 1 : 0}) == std::future_status::ready)
    pipeline.set_earlier_attempts(attempts_.get());
}

}  // namespace ringtap::monitor
