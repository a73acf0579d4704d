// All that ringtap asks of a network: to post a body, and to serve a page.
//
// It is implemented in a library of its own, so that a program that exports nothing loads no TLS stack.
// That library has no threads and knows nothing of events.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ringtap::net {

// Where to post, and how. The URL and the headers may be secrets.
struct Destination {
  std::string url{};
  std::vector<std::string> headers{};  // "Name: value"
  std::chrono::milliseconds timeout = std::chrono::seconds{10};
  // Paths of PEM files. With no authority, the system's are trusted.
  std::string authority{};
  std::string client_certificate{};
  std::string client_key{};
  bool is_gzipped = false;  // the body, on its way
};

struct Reply {
  static constexpr std::size_t most_bytes = 64 * 1024;  // of the body; the rest is not read

  long status = 0;  // 0: there was no answer
  std::string body{};
  std::chrono::seconds retry_after{};
  std::string error{};                   // why there was none; it has no part of the destination
  bool is_transient = false;             // the connection failed or timed out, which a bad certificate is not
  const char* proxy_variable = nullptr;  // that may have sent the request through a proxy
};

// For one thread, which also destroys it or calls disconnect(). It opens nothing before its first post, keeps
// its connection, and follows no redirect. It uses the proxy that libcurl's variables name, but for loopback.
class Client {
 public:
  virtual ~Client() = default;

  // Asks `is_abandoned` some twenty times a second.
  virtual Reply post(std::string_view body, const std::function<bool()>& is_abandoned) = 0;
  virtual void disconnect() noexcept = 0;
};

// What a client has said of the page that it wants. A header's several lines are joined with commas.
struct PageRequest {
  std::string query;  // after the "?"
  std::string accept;
  std::string accept_encoding;
};

// Each call appends a little more of a body, and says whether to call again. So a body is never in memory
// whole.
using BodyWriter = std::function<bool(std::string& out)>;

struct Page {
  const char* content_type;
  BodyWriter body = [](std::string&) { return false; };
  bool is_gzipped = false;  // on its way
};

using PageSource = std::function<Page(const PageRequest&)>;

class Server {
 public:
  virtual ~Server() = default;

  virtual std::uint16_t port() const noexcept = 0;

  // Answers GET /metrics until stop().
  virtual void serve(const PageSource& page) noexcept = 0;

  // From any thread with the same descriptors. The port is free when it returns.
  virtual void stop() noexcept = 0;
};

struct Transport {
  // Throws std::invalid_argument, with no word of the URL, unless that is of http or https.
  std::unique_ptr<Client> (*connect)(const Destination& destination);

  // Throws std::system_error. A socket among the host's descriptors is closed in the child of a fork().
  std::unique_ptr<Server> (*listen)(const std::string& host, std::uint16_t port, bool has_hosts_descriptors);
};

std::unique_ptr<Client> connect(const Destination& destination);
std::unique_ptr<Server> listen(const std::string& host, std::uint16_t port, bool has_hosts_descriptors);

// Loads that library when it is first wanted. That takes the dynamic loader's lock, so it must not be under
// the runtime's. Throws std::runtime_error if this build has none, and std::system_error if a fork() has
// made it unusable.
const Transport& network();

}  // namespace ringtap::net

// The library's one symbol. Null if libcurl cannot start.
extern "C" __attribute__((visibility("default"))) const ringtap::net::Transport* ringtap_transport() noexcept;
