// Posting, with libcurl.
#include <curl/curl.h>
#include <fcntl.h>
#include <strings.h>

#include <cstdlib>
#include <stdexcept>

#include "authorities.hpp"
#include "gzip.hpp"
#include "sinks/net/transport.hpp"

namespace ringtap::net {
namespace {

template <class T, auto release>
using Owned = std::unique_ptr<T, decltype([](T* handle) { release(handle); })>;

// Empty if it is no URL.
std::string part_of(const std::string& url, CURLUPart part) {
  const Owned<CURLU, curl_url_cleanup> parsed{curl_url()};
  char* text = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), part, &text, 0) != CURLUE_OK)
    return "";
  return Owned<char, curl_free>{text}.get();
}

// A proxy's own loopback is not the one that is meant, and it would see the headers.
bool is_loopback(const std::string& url) {
  const std::string host = part_of(url, CURLUPART_HOST);
  return strcasecmp(host.c_str(), "localhost") == 0 || host.ends_with(".localhost") || host == "[::1]" ||
         host == "0.0.0.0" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

// Of those that libcurl obeys for this URL, unless NO_PROXY lists its host.
const char* proxy_variable(const std::string& url) {
  const bool is_secure = part_of(url, CURLUPART_SCHEME) == "https";
  for (const char* name : {is_secure ? "https_proxy" : "http_proxy", is_secure ? "HTTPS_PROXY" : "all_proxy",
                           "all_proxy", "ALL_PROXY"}) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): as libcurl does
    if (value != nullptr && *value != '\0') return name;
  }
  return nullptr;
}

bool is_transient(CURLcode code) noexcept {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return true;
    default: return false;
  }
}

// To take less than was offered ends the transfer.
std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t size, std::string* body) noexcept {
  if (body->size() + size > Reply::most_bytes) return 0;
  body->append(bytes, size);  // within its capacity
  return size;
}

int close_on_exec(void* /*data*/, curl_socket_t socket, curlsocktype /*purpose*/) noexcept {
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  return CURL_SOCKOPT_OK;
}

class CurlClient final : public Client {
 public:
  explicit CurlClient(const Destination& destination) : is_gzipped_{destination.is_gzipped} {
    if (!easy_) throw std::bad_alloc{};
    if (is_gzipped_) add_header("Content-Encoding: gzip");
    if (is_loopback(destination.url)) {
      set(CURLOPT_PROXY, "");
    } else {
      proxy_variable_ = proxy_variable(destination.url);
    }
    add_header("Expect:");  // or a long body first waits for a "100 Continue"
    for (const std::string& header : destination.headers) add_header(header.c_str());
    set(CURLOPT_URL, destination.url.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "ringtap/" RINGTAP_VERSION);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(destination.timeout.count()));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_WRITEFUNCTION, take_body);
    set(CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    const Authorities usual = usual_authorities();
    trust(destination.authority.empty() ? usual : Authorities{.file = destination.authority}, CURLOPT_CAINFO,
          CURLOPT_CAPATH);
    trust(usual, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH);
    if (!destination.client_certificate.empty()) set(CURLOPT_SSLCERT, destination.client_certificate.c_str());
    if (!destination.client_key.empty()) set(CURLOPT_SSLKEY, destination.client_key.c_str());
    set(CURLOPT_KEYPASSWD, "");  // or OpenSSL would ask at the host's terminal
  }

  Reply post(std::string_view body, const std::function<bool()>& is_abandoned) override {
    if (!multi_) multi_.reset(curl_multi_init());
    if (!multi_) return {.error = "libcurl has no memory or no descriptor", .is_transient = true};
    const std::string packed = is_gzipped_ ? gzipped(body) : "";
    if (is_gzipped_) body = packed;
    Reply reply;
    reply.body.reserve(Reply::most_bytes);
    set(CURLOPT_WRITEDATA, &reply.body);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_POSTFIELDS, body.data());
    const CURLcode result = transfer(is_abandoned);

    // A status stands even if its body was cut short: the server has had the request.
    curl_off_t retry_after = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &retry_after);
    reply.retry_after = std::chrono::seconds{retry_after};
    if (reply.status < 200)
      reply = {.error = curl_easy_strerror(result), .is_transient = is_transient(result)};
    reply.proxy_variable = proxy_variable_;
    return reply;
  }

  void disconnect() noexcept override { multi_.reset(); }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  // With neither a file nor a folder, libcurl keeps those that it was built with.
  void trust(const Authorities& authorities, CURLoption file, CURLoption folder) {
    if (authorities.file.empty() && authorities.folder.empty()) return;
    set(file, authorities.file.empty() ? nullptr : authorities.file.c_str());
    set(folder, authorities.folder.empty() ? nullptr : authorities.folder.c_str());
  }

  void add_header(const char* header) {
    curl_slist* const list = curl_slist_append(headers_.get(), header);
    if (list == nullptr) throw std::bad_alloc{};
    if (!headers_) headers_.reset(list);
  }

  CURLcode transfer(const std::function<bool()>& is_abandoned) {
    constexpr int poll_milliseconds = 50;
    curl_multi_add_handle(multi_.get(), easy_.get());
    int running = 0;
    while (curl_multi_perform(multi_.get(), &running) == CURLM_OK && running != 0 && !is_abandoned())
      curl_multi_poll(multi_.get(), nullptr, 0, poll_milliseconds, nullptr);
    const CURLMsg* const done = curl_multi_info_read(multi_.get(), &running);
    const CURLcode result = done != nullptr ? done->data.result : CURLE_OPERATION_TIMEDOUT;
    curl_multi_remove_handle(multi_.get(), easy_.get());
    return result;
  }

  const bool is_gzipped_;
  const char* proxy_variable_ = nullptr;
  Owned<curl_slist, curl_slist_free_all> headers_;
  Owned<CURLM, curl_multi_cleanup> multi_;  // it holds all the descriptors
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
};

}  // namespace

std::unique_ptr<Client> connect(const Destination& destination) {
  if (const std::string scheme = part_of(destination.url, CURLUPART_SCHEME);
      scheme != "http" && scheme != "https")
    throw std::invalid_argument{"is no URL that starts with http:// or https://"};
  return std::make_unique<CurlClient>(destination);
}

}  // namespace ringtap::net

const ringtap::net::Transport* ringtap_transport() noexcept {
  static constexpr ringtap::net::Transport transport{ringtap::net::connect, ringtap::net::listen};
  static const bool has_started = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
  return has_started ? &transport : nullptr;
}
