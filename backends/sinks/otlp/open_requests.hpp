// The ids and tags of the requests that have started and not ended, by their spans.
#pragma once

#include <list>
#include <unordered_map>
#include <utility>

#include <ringtap/event.hpp>

namespace ringtap::sinks {

class OpenRequests {
 public:
  // Far more than a server has in flight. It is reached when ends are lost, and then the oldest is forgotten.
  static constexpr std::size_t most_requests = 32'768;

  // What a request's start said. It is empty if that is not known.
  struct Origin {
    std::string request_id{};
    const Labels* tags = nullptr;  // interned, and so never freed
  };

  // Give it each request's start and end, and any events between. They must be live.
  Origin follow(const Event& event);

  // Since the last call.
  std::uint64_t take_forgotten() noexcept { return std::exchange(forgotten_, 0); }

 private:
  struct Open {
    std::int64_t span;
    Origin origin;
  };

  void remember(std::int64_t span, const Origin& origin);
  void forget(std::int64_t span);

  std::list<Open> oldest_first_;
  std::unordered_map<std::int64_t, std::list<Open>::iterator> by_span_;
  std::uint64_t forgotten_ = 0;
};

}  // namespace ringtap::sinks
