#include "import/input.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include <boost/locale/utf.hpp>

#include "core/text.hpp"
#include "import/gunzip.hpp"
#include "import/row_reader.hpp"

namespace ringtap::importing {
namespace {

[[noreturn]] void fail() { throw InputError{std::generic_category().message(errno)}; }

}  // namespace

void require_utf8(std::string_view text, std::uint64_t line) {
  namespace utf = boost::locale::utf;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, end)))
      throw InputError{line,
                       core::quote(text) + " is not UTF-8 (it may be Windows-1252); save the file in UTF-8"};
  }
}

Input::Input(std::filesystem::path path, ProgressReport report, std::optional<std::uint64_t> most_bytes)
    : path_{std::move(path)},
      report_{std::move(report)},
      most_bytes_{most_bytes.value_or(~std::uint64_t{0})},
      buffer_(3 * max_row_bytes) {
  std::FILE* file = path_ == "-" ? stdin : nullptr;
  while (file == nullptr && (file = std::fopen(path_.c_str(), "rbe")) == nullptr) {
    if (errno != EINTR) fail();
    if (report_) report_(0, 0);
  }
  file_.reset(file, [](std::FILE* each) { return each != stdin ? std::fclose(each) : 0; });
  struct stat status {};
  if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
    total_ = static_cast<std::uint64_t>(status.st_size);

  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  start_ = read_file();
  if (is_gzip(start_)) {
    gunzip_ = std::make_shared<Gunzip>(start_, buffer_.size());
    start_ = read();
  }
  is_all_in_start_ = start_.size() < buffer_.size();
  if (start_.starts_with(byte_order_mark)) start_.remove_prefix(byte_order_mark.size());
}

std::string_view Input::next() { return start_.empty() ? read() : std::exchange(start_, {}); }

std::optional<Input> Input::again() const {
  if (path_ == "-" || total_ == 0) return std::nullopt;
  return Input{path_, report_, most_bytes_};
}

std::string_view Input::read() {
  return gunzip_ ? gunzip_->next([this] { return read_file(); }) : read_file();
}

std::string_view Input::read_file() {
  std::size_t size = 0;
  for (;; std::clearerr(file_.get())) {  // a signal that the host handles interrupts the wait for a pipe
    if (report_) report_(done_, total_);
    size += std::fread(buffer_.data() + size, 1, std::min(buffer_.size(), most_bytes_ - done_) - size,
                       file_.get());
    if (std::ferror(file_.get()) == 0) break;
    if (errno != EINTR) fail();
  }
  done_ += size;
  return {buffer_.data(), size};
}

}  // namespace ringtap::importing
