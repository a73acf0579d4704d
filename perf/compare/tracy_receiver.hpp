// The other end of Tracy's connection, as conda-forge has the client alone. It decompresses each frame and
// counts the events in it. Tracy's own server also builds a timeline of them, so this is the lighter load.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>
#include <stdexcept>

#include <common/TracyProtocol.hpp>
#include <common/TracyQueue.hpp>
#include <common/tracy_lz4.hpp>
#include <tracy/Tracy.hpp>

#include "harness.hpp"

namespace ringtap::perf {

class TracyReceiver {
 public:
  TracyReceiver() {
    const sockaddr_in address = own_listener();
    const std::uint32_t version = tracy::ProtocolVersion;
    tracy::HandshakeStatus status{};
    tracy::WelcomeMessage welcome{};
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        !write_all(tracy::HandshakeShibboleth) || !write_all(version) || !read_all(&status, sizeof status) ||
        status != tracy::HandshakeWelcome || !read_all(&welcome, sizeof welcome)) {
      throw std::runtime_error{"Tracy refused the connection"};
    }
    thread_ = std::thread{[this] {
      receive();
      is_connected_ = false;
    }};
  }

  // At exit, Tracy waits for the connection to end.
  ~TracyReceiver() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }
  TracyReceiver(const TracyReceiver&) = delete;
  TracyReceiver& operator=(const TracyReceiver&) = delete;

  // Waits for a mark that follows this thread's events.
  void finish() {
    const std::uint64_t marks = marks_;
    TracyMessageL("mark");
    while (marks_ == marks && is_connected_) std::this_thread::sleep_for(std::chrono::microseconds{100});
  }

  // Of all threads. Tracy sends a frame when it is full, or when no queue has more: so a mark that comes with
  // no event comes after all.
  std::uint64_t events() {
    for (std::uint64_t before = deliveries;; before = deliveries) {
      finish();
      if (deliveries == before) return before;
    }
  }

 private:
  // Tracy takes the first free port of twenty. Those before it are other programs', so none is tried.
  static sockaddr_in own_listener() {
    constexpr int most_descriptors = 256;
    for (int milliseconds = 0; milliseconds != 5000; ++milliseconds) {
      for (int each = 0; each != most_descriptors; ++each) {
        int listens = 0;
        sockaddr_in address{};
        socklen_t size = sizeof listens;
        if (getsockopt(each, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || listens == 0) continue;
        size = sizeof address;
        getsockname(each, reinterpret_cast<sockaddr*>(&address), &size);
        if (address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK))
          return address;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    throw std::runtime_error{"Tracy does not listen on loopback"};
  }

  template <class T>
  bool write_all(const T& value) const {
    return send(socket_, &value, sizeof value, MSG_NOSIGNAL) == static_cast<ssize_t>(sizeof value);
  }

  bool read_all(void* to, std::size_t size) const {
    return recv(socket_, to, size, MSG_WAITALL) == static_cast<ssize_t>(size);
  }

  // A frame refers back to those before it, so they lie in a ring of the same shape as the client's.
  void receive() {
    constexpr int frame_bytes = tracy::TargetFrameSize;
    std::vector<char> packed(tracy::LZ4Size);
    std::vector<char> frames(3 * frame_bytes);
    tracy::LZ4_streamDecode_t stream{};
    int offset = 0;
    for (tracy::lz4sz_t size = 0;
         read_all(&size, sizeof size) && size <= packed.size() && read_all(packed.data(), size);) {
      char* frame = frames.data() + offset;
      const int length = tracy::LZ4_decompress_safe_continue(&stream, packed.data(), frame,
                                                             static_cast<int>(size), frame_bytes);
      if (length < 0 || !count(frame, frame + length)) return;
      offset = offset + length > 2 * frame_bytes ? 0 : offset + length;
    }
  }

  // False for what it cannot read. Strings of other kinds come only in answer to queries, and it sends none.
  bool count(const char* item, const char* end) {
    using Type = tracy::QueueType;
    std::uint64_t events = 0;
    std::uint64_t marks = 0;
    while (item < end) {
      const auto type = static_cast<Type>(*item);
      if (type >= Type::StringData) return false;
      item += tracy::QueueDataSize[static_cast<std::size_t>(type)];
      if (type == Type::SingleStringData || type == Type::SecondStringData) {
        std::uint16_t length = 0;
        std::memcpy(&length, item, sizeof length);
        item += sizeof length + length;
      }
      events += type == Type::PlotDataDouble || type == Type::ZoneBegin || type == Type::ZoneEnd ||
                type == Type::Message;
      marks += type == Type::MessageLiteral;
    }
    note_delivery(events);
    marks_ += marks;
    return item == end;
  }

  const int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::atomic<std::uint64_t> marks_{0};
  std::atomic<bool> is_connected_{true};
  std::thread thread_;
};

}  // namespace ringtap::perf
