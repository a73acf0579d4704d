#include "sinks/webhook/chat.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace ringtap::sinks {

// Discord's are /api[/v10]/webhooks/ID/TOKEN[/slack], and Google Chat's /v1/spaces/ID/messages.
Chat::Chat(std::string_view url) {
  const std::string_view path = url.substr(0, url.find('?'));
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  if (has("/v1/spaces/") && path.ends_with("/messages")) service_ = Service::google_chat;
  if (has("/api/webhooks/") || (has("/api/v") && has("/webhooks/") && has("discord")))
    service_ = path.ends_with("/slack") ? Service::discord_as_slack : Service::discord;
}

// Their limits are in characters, of which there are never more than bytes.
bool Chat::takes(const std::string& text) const {
  const bool is_discord = service_ == Service::discord || service_ == Service::discord_as_slack;
  return escaped(text).size() <= (is_discord ? 2000 : 4000);
}

render::Json Chat::body(const std::string& text) const {
  constexpr int suppress_embeds = 4;
  if (service_ == Service::google_chat) return {{"text", escaped(text)}};  // it refuses any other key
  if (service_ == Service::discord) {
    return {{"content", escaped(text)},
            {"allowed_mentions", {{"parse", render::Json::array()}}},
            {"flags", suppress_embeds}};
  }
  return {{"text", escaped(text)}, {"mrkdwn", false}, {"unfurl_links", false}, {"unfurl_media", false}};
}

// All take <...> for a mention or a link, and some a bare @channel too. A zero-width space breaks either.
std::string Chat::escaped(std::string text) const {
  const auto replace = [&](std::initializer_list<std::pair<const char*, const char*>> pairs) {
    for (const auto& [special, harmless] : pairs) boost::replace_all(text, special, harmless);
  };
  if (service_ == Service::discord) {
    replace(
        {{"\\", "\\\\"}, {"*", "\\*"}, {"_", "\\_"}, {"~", "\\~"}, {"`", "\\`"}, {"|", "\\|"}, {"[", "\\["}});
  }
  if (service_ == Service::discord || service_ == Service::google_chat) {
    replace({{"<", "<\u200b"}});
  } else {
    replace({{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  }
  replace({{"@", "@\u200b"}});
  return text;
}

}  // namespace ringtap::sinks
