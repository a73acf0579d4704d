// Compressing a body, with zlib.
#pragma once

#include <zlib.h>

#include <array>
#include <string>
#include <string_view>

namespace ringtap::net {

class Gzip {
 public:
  Gzip() {
    constexpr int window_with_gzip_header = 15 + 16;
    constexpr int default_memory_level = 8;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, default_memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc{};
  }

  ~Gzip() { deflateEnd(&stream_); }

  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

  // Appends what is ready to `out`, which before the last part may be nothing.
  void add(std::string_view part, bool is_last, std::string& out) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(part.data()));
    stream_.avail_in = static_cast<uInt>(part.size());
    std::array<char, std::size_t{16} * 1024> ready;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(ready.data());
      stream_.avail_out = static_cast<uInt>(ready.size());
      deflate(&stream_, is_last ? Z_FINISH : Z_NO_FLUSH);
      out.append(ready.data(), ready.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
  }

 private:
  z_stream stream_{};
};

inline std::string gzipped(std::string_view bytes) {
  std::string out;
  Gzip{}.add(bytes, true, out);
  return out;
}

}  // namespace ringtap::net
