// Compressing a body, with zlib.
#pragma once

#include <zlib.h>

#include <memory>
#include <string>
#include <string_view>

namespace ringtap::net {

inline std::string gzipped(std::string_view bytes) {
  constexpr int window_with_gzip_header = 15 + 16;
  constexpr int default_memory_level = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc{};
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owned{&stream, deflateEnd};
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  out.shrink_to_fit();  // a slow reader may keep it for a while
  return out;
}

}  // namespace ringtap::net
