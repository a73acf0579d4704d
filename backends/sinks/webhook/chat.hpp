// The body of a message to a chat service. Each takes its own keys, and has its own markup to keep out of.
#pragma once

#include <string>

#include "render/json.hpp"

namespace ringtap::sinks {

class Chat {
 public:
  // The service is known by the path of its webhooks. Any other is taken to imitate Slack.
  explicit Chat(std::string_view url);

  // Whether the service takes a message this long.
  bool takes(const std::string& text) const;

  // The text stays text: it mentions nobody, and makes no link.
  render::Json body(const std::string& text) const;

 private:
  enum class Service : std::uint8_t { slack, discord, discord_as_slack, google_chat };

  std::string escaped(std::string text) const;

  Service service_ = Service::slack;
};

}  // namespace ringtap::sinks
