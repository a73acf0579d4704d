// Serving one page, with Boost.Beast, on one thread. No client can hold up another, or hold memory for long.
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>

#include <atomic>
#include <optional>
#include <system_error>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include "gzip.hpp"
#include "sinks/net/transport.hpp"

namespace ringtap::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds time_to_ask{5};
constexpr std::chrono::seconds time_to_read{30};  // Prometheus gives a scrape 10 unless told otherwise
constexpr std::chrono::milliseconds pause_when_full{100};
constexpr int most_connections = 64;
constexpr int most_pages = 8;  // on their way at once

// Of a body, made at a time. It stays in the cache, and between pieces other clients have their turn.
constexpr std::size_t piece_bytes = std::size_t{128} * 1024;

// A forked child that kept the socket would keep the port taken after its parent had gone.
std::atomic<int> listening_socket{-1};

void close_in_child() noexcept {
  if (const int socket = listening_socket.exchange(-1); socket >= 0) close(socket);
}

__attribute__((constructor)) void watch_forks() { pthread_atfork(nullptr, nullptr, close_in_child); }

struct Site {
  const PageSource* page = nullptr;
  int connections = 0;
  int pages = 0;
};

// One request and its answer.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(tcp::socket socket, Site& site) : socket_{std::move(socket)}, site_{site} {
    fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    ++site_.connections;
  }

  // To close it would not end a connection that a forked child shares.
  ~Exchange() {
    shutdown(socket_.native_handle(), SHUT_RDWR);
    --site_.connections;
    site_.pages -= body_ ? 1 : 0;
  }

  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  void begin() {
    allow(time_to_ask);
    http::async_read(socket_, buffer_, request_, [self = shared_from_this()](error_code error, std::size_t) {
      if (!error) self->answer();
    });
  }

 private:
  void allow(std::chrono::seconds time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled)
        shutdown(self->socket_.native_handle(), SHUT_RDWR);
    });
  }

  void answer() {
    const std::string_view target{request_.target().data(), request_.target().size()};
    const bool is_head = request_.method() == http::verb::head;
    const std::string_view path = target.substr(0, target.find('?'));
    if (path != "/metrics") {
      refuse(http::status::not_found, "ringtap serves /metrics\n");
    } else if (request_.method() != http::verb::get && !is_head) {
      refuse(http::status::method_not_allowed, "use GET\n");
      response_.set(http::field::allow, "GET, HEAD");
    } else if (site_.pages == most_pages) {
      refuse(http::status::service_unavailable, "too many scrapes are in progress\n");
    } else {
      give_page(target.substr(std::min(path.size() + 1, target.size())));
    }
    response_.keep_alive(false);
    if (!has_more_) {
      response_.content_length(piece_.size());
    } else if (!is_head && request_.version() >= 11) {  // in HTTP/1.0 a body ends with its connection
      response_.chunked(true);
    }
    if (is_head) {
      piece_.clear();
      has_more_ = false;
    }
    allow(time_to_read);
    send_piece();
  }

  // NOLINTBEGIN(misc-no-recursion): it only asks to be called later
  void send_piece() {
    response_.body() = {piece_.empty() ? nullptr : piece_.data(), piece_.size(), has_more_};
    http::async_write(socket_, serializer_, [self = shared_from_this()](error_code error, std::size_t) {
      if (error != http::error::need_buffer) return;
      self->make_piece();
      self->send_piece();
    });
  }
  // NOLINTEND(misc-no-recursion)

  // Only the last can be empty.
  void make_piece() {
    std::string& plain = gzip_ ? unzipped_ : piece_;
    piece_.clear();
    do {
      plain.clear();
      while (has_more_ && plain.size() < piece_bytes) has_more_ = body_(plain);
      if (gzip_) gzip_->add(plain, !has_more_, piece_);
    } while (has_more_ && piece_.empty());
  }

  void give_page(std::string_view query) {
    Page page = (*site_.page)(
        {std::string{query}, header(http::field::accept), header(http::field::accept_encoding)});
    response_.set(http::field::content_type, page.content_type);
    response_.set(http::field::vary, "Accept, Accept-Encoding");
    if (page.is_gzipped) {
      response_.set(http::field::content_encoding, "gzip");
      gzip_.emplace();
    }
    body_ = std::move(page.body);
    ++site_.pages;
    has_more_ = true;
    make_piece();
  }

  std::string header(http::field name) const {
    std::string joined;
    for (auto [line, end] = request_.equal_range(name); line != end; ++line)
      joined.append(joined.empty() ? "" : ",").append(line->value().data(), line->value().size());
    return joined;
  }

  void refuse(http::status status, const char* reason) {
    response_.set(http::field::content_type, "text/plain; charset=utf-8");
    response_.result(status);
    piece_ = reason;
  }

  tcp::socket socket_;
  Site& site_;
  asio::steady_timer timer_{socket_.get_executor()};
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;  // Beast takes 8 KiB of headers at most
  http::response<http::buffer_body> response_;
  http::response_serializer<http::buffer_body> serializer_{response_};
  BodyWriter body_;  // of a page
  std::optional<Gzip> gzip_;
  std::string unzipped_;
  std::string piece_;      // on its way
  bool has_more_ = false;  // after that
};

class BeastServer final : public Server {
 public:
  BeastServer(const std::string& host, std::uint16_t port, bool has_hosts_descriptors) {
    const tcp::endpoint endpoint{asio::ip::make_address(host), port};
    acceptor_.open(endpoint.protocol());
    socket_ = acceptor_.native_handle();
    fcntl(socket_, F_SETFD, FD_CLOEXEC);
    acceptor_.set_option(tcp::acceptor::reuse_address{true});
    acceptor_.bind(endpoint);
    acceptor_.listen();
    port_ = acceptor_.local_endpoint().port();
    if (has_hosts_descriptors) listening_socket = socket_;
  }

  ~BeastServer() override { stop(); }

  std::uint16_t port() const noexcept override { return port_; }

  void serve(const PageSource& page) noexcept override {
    site_.page = &page;
    while (!context_.stopped()) {
      try {
        if (!is_accepting_) accept();
        context_.run();
      } catch (const std::exception&) {  // out of memory: one client gets no answer
      }
    }
  }

  // On Linux, shutting a listening socket down ends its listening at once, whoever else has it open.
  void stop() noexcept override {
    int own = socket_;
    listening_socket.compare_exchange_strong(own, -1);
    shutdown(socket_, SHUT_RDWR);
    context_.stop();
  }

 private:
  // NOLINTBEGIN(misc-no-recursion): each only asks for the other to be called later
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      is_accepting_ = false;
      if (!error) std::make_shared<Exchange>(std::move(socket), site_)->begin();
      error || site_.connections >= most_connections ? pause() : accept();
    });
    is_accepting_ = true;
  }

  // Also when the host has no descriptor left, which would otherwise be a busy loop.
  void pause() {
    pause_.expires_after(pause_when_full);
    pause_.async_wait([this](error_code) {
      is_accepting_ = false;
      site_.connections >= most_connections ? pause() : accept();
    });
    is_accepting_ = true;
  }
  // NOLINTEND(misc-no-recursion)

  Site site_;  // first: the context holds exchanges until it dies
  asio::io_context context_{1};
  tcp::acceptor acceptor_{context_};
  asio::steady_timer pause_{context_};
  int socket_ = -1;
  std::uint16_t port_ = 0;
  bool is_accepting_ = false;
};

}  // namespace

std::unique_ptr<Server> listen(const std::string& host, std::uint16_t port, bool has_hosts_descriptors) try {
  return std::make_unique<BeastServer>(host, port, has_hosts_descriptors);
} catch (const boost::system::system_error& error) {
  throw std::system_error{error.code().value(), std::generic_category()};
}

}  // namespace ringtap::net
