// A process as a server: its open requests, and the watches of its models.
#pragma once

#include <ringtap/events/inference.hpp>

#include "domains/answer_watch.hpp"
#include "domains/builtin.hpp"
#include "domains/model_watch.hpp"
#include "domains/pause_watch.hpp"

namespace ringtap::domains {

class Server {
 public:
  struct Model {
    ModelWatch watch;
    AnswerWatch answers;
    std::vector<OpenRequest*> open{};  // gathered as a second closes
  };

  // What a request had reported with inference::Tokens before this event, and over how long.
  struct Streamed {
    std::uint64_t tokens = 0;
    std::int64_t nanoseconds = 0;
  };

  explicit Server(const Context& context) noexcept;

  // Null past a cap. Such a model's series keep their own detectors, and the calls below take the null.
  Model* add_model(Labels labels);

  void add_start(Model* model, const inference::Start& start, std::int64_t time);
  void add_first_token(Model* model, Int span, std::int64_t time);
  // Returns the request's progress since its last report; nothing if its start was not seen.
  Streamed add_tokens(Model* model, Int span, std::uint64_t count, std::int64_t time);
  Streamed add_stop(Model* model, const inference::Stop& stop, std::int64_t time);
  void add_failure(Model* model, const inference::Exception& failure, std::int64_t time);

  // Events until `time` may have been missed, so a request that seems open may have ended.
  void doubt(std::int64_t time) noexcept;

  // That time does not count as a wait.
  void excuse(core::Pause pause) noexcept;

  // As a Builtin's.
  bool close_second(std::int64_t time, std::vector<explain::Fault>& faults);
  bool review(explain::Fault& fault, std::uint64_t order, const analysis::Origin& origin) const;
  void explain_limit(explain::Fault& fault) const;
  void add_exemplars(std::vector<analysis::Exemplar>& exemplars) const;

 private:
  struct Open : OpenRequest {
    Model* model;
    std::int64_t reported;  // until when its time has been counted with its tokens
  };

  using OpenRequests = std::unordered_map<std::int64_t, Open>;

  OpenRequests::iterator reopen(std::int64_t span);
  Open* find(Int span) noexcept;
  void note_progress(std::int64_t time);
  Streamed end(Model* model, Int span, const RequestEnd& request);
  const Model* model_of(const Anomaly& anomaly) const noexcept;
  bool follows_load(const explain::Fault& fault, std::uint64_t order, const analysis::Origin& origin) const;

  const core::Catalogue& catalogue_;
  analysis::SeriesTable& table_;
  const std::chrono::nanoseconds stall_floor_;
  std::deque<Model> models_;
  PauseWatch pauses_;

  OpenRequests open_;
  std::vector<OpenRequests::node_type> spare_;  // of ended ones, so that a start need not allocate
  std::array<std::int64_t, 32> early_ends_{};   // of spans whose start has not come: circular
  std::size_t early_end_count_ = 0;
  std::int64_t doubted_until_ = 0;
  std::int64_t silent_since_ = 0;
  bool warned_of_open_ = false;
};

}  // namespace ringtap::domains
