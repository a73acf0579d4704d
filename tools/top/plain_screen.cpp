// `top` where there is no FTXUI: the plain frame, drawn again and again.
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include <boost/algorithm/string/replace.hpp>

#include "top/screen.hpp"

namespace ringtap::top {
namespace {

volatile std::sig_atomic_t is_told_to_end = 0;

// The alternate screen, and keys as they are pressed. It is given back however the command ends.
class Terminal {
 public:
  Terminal() : has_keys_{tcgetattr(STDIN_FILENO, &before_) == 0} {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP})
      std::signal(signal, [](int /*signal*/) { is_told_to_end = 1; });
    termios raw = before_;
    raw.c_lflag &= ~tcflag_t{ICANON | ECHO};
    raw.c_cc[VMIN] = 1;
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    std::cout << "\x1b[?1049h\x1b[?25l";
  }
  ~Terminal() {
    std::cout << "\x1b[?25h\x1b[?1049l" << std::flush;
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  bool is_left_within(std::chrono::milliseconds time) const noexcept {
    pollfd keys{has_keys_ ? STDIN_FILENO : -1, POLLIN, 0};
    char key = 0;
    const bool has_input = poll(&keys, 1, static_cast<int>(time.count())) > 0;
    return is_told_to_end != 0 || (has_input && (::read(STDIN_FILENO, &key, 1) <= 0 || key == 'q'));
  }

 private:
  termios before_{};
  bool has_keys_;
};

}  // namespace

void show(const std::function<Frame()>& next_frame, std::chrono::milliseconds interval) {
  Frame frame = next_frame();
  const Terminal terminal;
  for (;; frame = next_frame()) {
    const auto [width, height] = terminal_size();
    // A line is cleared before it is written: at the last column, that would take its last character.
    const std::string text = plain_text(frame, width, std::max<std::size_t>(height, 2) - 1);
    std::cout << "\x1b[H\x1b[K" << boost::replace_all_copy(text, "\n", "\n\x1b[K") << "\x1b[Jq: quit"
              << std::flush;
    if (terminal.is_left_within(interval)) return;
  }
}

}  // namespace ringtap::top
