// Unpacking gzip as a stream.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace ringtap::importing {

inline bool is_gzip(std::string_view start) noexcept { return start.starts_with("\x1f\x8b"); }

class Gunzip {
 public:
  // Gives the next piece of the packed bytes, or an empty one at their end.
  using Source = std::function<std::string_view()>;

  // `start` is their first piece. Each piece that comes out, but for the last, has `piece_bytes`.
  Gunzip(std::string_view start, std::size_t piece_bytes);
  ~Gunzip();
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;

  // Empty at the end. A piece lasts until the next call. Throws InputError for damage, and for a cut.
  std::string_view next(const Source& source);

 private:
  struct Stream;

  std::unique_ptr<Stream> stream_;
  std::vector<char> piece_;
  bool is_between_members_ = false;  // `cat` joins several files into one
};

}  // namespace ringtap::importing
