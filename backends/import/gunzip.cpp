#include "import/gunzip.hpp"

#include <zlib.h>

#include "import/input.hpp"

namespace ringtap::importing {

struct Gunzip::Stream : z_stream {
  void give(std::string_view packed) noexcept {
    next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    avail_in = static_cast<uInt>(packed.size());
  }
};

Gunzip::Gunzip(std::string_view start, std::size_t piece_bytes)
    : stream_{std::make_unique<Stream>()}, piece_(piece_bytes) {
  constexpr int with_gzip_header = 16;
  stream_->give(start);
  if (inflateInit2(stream_.get(), MAX_WBITS + with_gzip_header) != Z_OK) throw std::bad_alloc{};
}

Gunzip::~Gunzip() { inflateEnd(stream_.get()); }

std::string_view Gunzip::next(const Source& source) {
  Stream& stream = *stream_;
  stream.next_out = reinterpret_cast<Bytef*>(piece_.data());
  stream.avail_out = static_cast<uInt>(piece_.size());
  while (stream.avail_out != 0) {
    if (stream.avail_in == 0) stream.give(source());
    if (stream.avail_in == 0 && is_between_members_) break;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR)
      throw InputError{"the gzip is cut short; `zcat FILE | ringtap analyze -` reads what there is"};
    if (status != Z_OK && status != Z_STREAM_END)
      throw InputError{std::string{"the gzip is damaged: "} + (stream.msg != nullptr ? stream.msg : "")};
    is_between_members_ = status == Z_STREAM_END;
    if (is_between_members_) inflateReset(&stream);
  }
  return {piece_.data(), piece_.size() - stream.avail_out};
}

}  // namespace ringtap::importing
