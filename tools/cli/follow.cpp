#include "cli/follow.hpp"

#include <pthread.h>

#include <csignal>
#include <iostream>

#include "cli/announcer.hpp"
#include "config/options.hpp"

namespace ringtap::cli {
namespace {

// While it lives, Ctrl-C and SIGTERM end the following, and not the process.
class Interruption {
 public:
  Interruption() noexcept {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, &before_);
  }
  ~Interruption() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  bool comes_before_next_poll() const noexcept {
    const timespec wait{0, std::chrono::nanoseconds{between_polls}.count()};
    return sigtimedwait(&signals_, nullptr, &wait) > 0;
  }

 private:
  sigset_t signals_{};
  sigset_t before_{};
};

}  // namespace

void follow(const std::string& path, const AnalyzeOptions& options, bool as_json) {
  const auto print = [&](const std::vector<Anomaly>& news) {
    for (const Anomaly& each : news) std::cout << (as_json ? to_json(each) + '\n' : lines_of(each));
    std::cout.flush();
  };
  Follower follower{path, options};
  Poster poster{config::resolve({}), path, path, Poster::For::all_processes};
  print(follower.poll());  // what is past is not posted
  poster.post({});

  const Interruption interruption;
  for (bool is_last = false; !is_last && !follower.is_over() && std::cout.good();) {
    is_last = interruption.comes_before_next_poll();
    const std::vector<Anomaly> news = follower.poll(is_last);
    poster.post(news);  // first: who posts is then settled by the time that anybody can act on the line
    print(news);
  }
}

}  // namespace ringtap::cli
