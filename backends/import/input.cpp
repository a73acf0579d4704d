#include "import/input.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "import/row_reader.hpp"

namespace ringtap::importing {
namespace {

[[noreturn]] void fail() { throw InputError{std::generic_category().message(errno)}; }

}  // namespace

Input::Input(const std::filesystem::path& path, ProgressReport report)
    : report_{std::move(report)}, buffer_(3 * max_row_bytes) {
  std::FILE* const file = path == "-" ? stdin : std::fopen(path.c_str(), "rbe");
  if (file == nullptr) fail();
  file_.reset(file, [](std::FILE* each) { return each != stdin ? std::fclose(each) : 0; });
  struct stat status {};
  if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
    total_ = static_cast<std::uint64_t>(status.st_size);

  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  start_ = read();
  if (start_.starts_with(byte_order_mark)) start_.remove_prefix(byte_order_mark.size());
}

std::string_view Input::next() { return start_.empty() ? read() : std::exchange(start_, {}); }

std::string_view Input::read() {
  if (report_) report_(done_, total_);
  const std::size_t size = std::fread(buffer_.data(), 1, buffer_.size(), file_.get());
  if (std::ferror(file_.get()) != 0) fail();
  done_ += size;
  return {buffer_.data(), size};
}

}  // namespace ringtap::importing
