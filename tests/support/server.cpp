#include "support/server.hpp"

#include <cmath>
#include <deque>
#include <fstream>
#include <numbers>
#include <random>

namespace ringtap::test {
namespace {

using Seconds = std::chrono::duration<double>;

class Simulation {
 public:
  Simulation(const SimulatedServer& server, const std::vector<Arrival>& arrivals, Replay& replay)
      : server_{server},
        arrivals_{arrivals},
        replay_{replay},
        random_{server.seed},
        model_{replay.label("llm")} {}

  void run() {
    for (draw_arrival(); due_.time < server_.end;) {
      if (has(Scenario::frozen)) {
        pass(0.1);
        give_up(batch_);
        give_up(queue_);
        continue;
      }
      admit();
      if (batch_.empty() && queue_.empty()) pass(std::min(due_.time, next_gauge_) - now_);
      if (!batch_.empty()) decode();
    }
  }

 private:
  struct Request : Arrival {
    std::int64_t span;
    std::uint64_t tenant;
    std::uint64_t worker;
    double admitted = 0;
    double ready = 0;
    double first_token = 0;
    double done = 0;
  };

  bool has(Scenario scenario, double time) const {
    return server_.scenario == scenario && time >= server_.onset &&
           time < server_.onset + server_.fault_lasts;
  }
  bool has(Scenario scenario) const { return has(scenario, now_); }
  double uniform() { return std::uniform_real_distribution<>{}(random_); }
  double work(double seconds) {
    return seconds * server_.speed * std::lognormal_distribution<>{0, 0.05}(random_);
  }
  Series series(std::string_view name) {
    return detail::Codec<Series>::from_id(replay_.catalogue().add_series(name));
  }

  template <class E>
  void emit(const E& event, double time) {
    const auto stamp = [](double seconds) { return SimulatedServer::epoch + std::llround(seconds * 1e9); };
    for (; server_.tick_interval != 0 && next_tick_ < time; next_tick_ += server_.tick_interval)
      replay_.tick(stamp(next_tick_), true);
    replay_.emit(event, stamp(time));
  }

  void draw_arrival() {
    if (server_.scenario == Scenario::real_arrivals) {
      due_ = next_ != arrivals_.size() ? arrivals_[next_++] : Arrival{server_.end, 0, 0};
      return;
    }
    const double day = std::numbers::pi * due_.time / 86'400;
    const double rate = server_.rate * (has(Scenario::overload, due_.time) ? 1 + 2 * server_.strength : 1) *
                        (server_.scenario == Scenario::daily
                             ? 0.3 - 0.2 * std::cos(2 * day) + 0.7 * std::pow(std::sin(day), 8)
                             : 1);
    const double time = due_.time + std::exponential_distribution<>{rate}(random_);
    due_ = arrivals_[random_() % arrivals_.size()];
    due_.time = time;
  }

  // Requests arrive meanwhile.
  void pass(double seconds) {
    now_ += seconds;
    for (; due_.time <= now_ && due_.time < server_.end; draw_arrival()) {
      const Request request{due_, ++spans_, random_() % 20, random_() % 8};
      const bool hangs = has(Scenario::one_hangs, due_.time) && !std::exchange(has_hung_, true);
      const std::string id = hangs ? "req-hung" : "req-" + std::to_string(spans_);
      const std::string tenant = "tenant-" + std::to_string(request.tenant);
      const std::string worker = "worker-" + std::to_string(request.worker);
      emit(inference::Start{model_, spans_, id, replay_.tags({{"tenant", tenant}, {"worker", worker}})},
           due_.time);
      if (!hangs) queue_.push_back(request);
    }
    if (now_ < next_gauge_) return;
    next_gauge_ = now_ + 1;
    emit(user::Value{queue_depth_, queue_.size()}, now_);
  }

  void give_up(std::deque<Request>& requests) {
    for (; !requests.empty() && now_ - requests.front().time > 20; requests.pop_front()) {
      const Request& request = requests.front();
      emit(inference::Stop{.model = model_,
                           .duration = Seconds{now_ - request.time},
                           .cancelled = true,
                           .span = request.span},
           now_);
    }
  }

  void admit() {
    for (const double began = now_;
         !queue_.empty() && batch_.size() < 96 && now_ - began < 0.03 * server_.speed;) {
      Request request = queue_.front();
      queue_.pop_front();
      request.admitted = now_;
      pass(work(0.004 + 3e-5 * static_cast<double>(request.prompt)));
      const double waited = now_ - request.time;
      std::string reason = uniform() < 0.001 ? "invalid grammar" : "";
      if (has(Scenario::errors) && uniform() < 0.2 * server_.strength)
        reason = "CUDA out of memory: tried to allocate " + std::to_string(request.prompt) + " MiB";
      if (has(Scenario::tenant_fails) && request.tenant == 3) reason = "no such adapter";
      request.ready = now_ + (has(Scenario::first_token) ? 2 * server_.strength * waited : 0);
      reason.empty() ? batch_.push_back(request)
                     : emit(inference::Exception{model_, reason, Seconds{waited}, request.span}, now_);
    }
  }

  void decode() {
    const double step = work(0.012 + 0.00025 * static_cast<double>(batch_.size())) *
                        (has(Scenario::decode) ? 1 + server_.strength : 1);
    double pause = 0;
    if (now_ >= next_pause_) {
      next_pause_ = now_ + 10;
      pass(pause = has(Scenario::pauses) ? 0.3 * server_.strength : work(0.002));
      emit(user::Scope{gc_, Seconds{pause}}, now_);
    }
    pass(step);
    emit(user::Scope{decode_step_, Seconds{step + pause}}, now_);
    std::erase_if(batch_, [&](Request& request) { return advance(request); });
  }

  // Returns whether it is complete.
  bool advance(Request& request) {
    if (request.first_token == 0) {
      if (request.ready > now_) return false;
      request.first_token = now_ - request.time;
      emit(inference::FirstToken{model_, Seconds{request.first_token}, request.span}, now_);
    }
    request.done += has(Scenario::tenant) && request.tenant == 3   ? 1 / (1 + 2 * server_.strength)
                    : has(Scenario::worker) && request.worker == 5 ? 1 / (1 + server_.strength / 2)
                                                                   : 1;
    if (request.done < static_cast<double>(request.length)) return false;
    emit(inference::Stop{model_,
                         Seconds{now_ - request.time},
                         request.length,
                         request.prompt,
                         Seconds{request.first_token},
                         Seconds{request.admitted - request.time},
                         {},
                         request.span},
         now_);
    return true;
  }

  const SimulatedServer& server_;
  const std::vector<Arrival>& arrivals_;
  Replay& replay_;
  std::mt19937_64 random_;
  const Label model_;
  const Series queue_depth_ = series("queue_depth");
  const Series gc_ = series("gc");
  const Series decode_step_ = series("decode_step");

  Arrival due_{};
  std::size_t next_ = 0;
  std::deque<Request> queue_;
  std::deque<Request> batch_;
  double now_ = 0;
  double next_pause_ = 0;
  double next_gauge_ = 0;
  double next_tick_ = 0;
  std::int64_t spans_ = 0;
  bool has_hung_ = false;
};

}  // namespace

std::vector<Arrival> read_arrivals(const std::string& name) {
  std::ifstream file{data_folder().value_or("") / "inference" / name};
  std::vector<Arrival> arrivals;
  std::string line;
  std::optional<double> first;
  for (std::getline(file, line); std::getline(file, line);) {
    const bool has_date = line[4] == '-';  // or else milliseconds
    const double time = has_date ? 3600 * std::stod(line.substr(11, 2)) + 60 * std::stod(line.substr(14, 2)) +
                                       std::stod(line.substr(17, 10))
                                 : std::stod(line) / 1000;
    first = first.value_or(time);
    arrivals.push_back({time - *first, std::stoll(line.substr(line.find(',') + 1)),
                        std::max(1LL, std::stoll(line.substr(line.rfind(',') + 1)))});
  }
  return arrivals;
}

std::vector<Arrival> made_arrivals() {
  const std::vector<double> noise = gaussian(4000, 7);
  std::vector<Arrival> arrivals;
  for (std::size_t i = 0; i != noise.size(); i += 2) {
    arrivals.push_back({0, std::llround(std::min(800 * std::exp(0.8 * noise[i]), 8000.0)) + 1,
                        std::llround(std::min(150 * std::exp(0.8 * noise[i + 1]), 1000.0)) + 1});
  }
  return arrivals;
}

void SimulatedServer::run(const std::vector<Arrival>& arrivals, Replay& replay) const {
  Simulation{*this, arrivals, replay}.run();
}

}  // namespace ringtap::test
