#include "cli/keyboard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <thread>
#include <utility>

namespace ringtap::cli {

int Keyboard::follow_modes() noexcept {
  termios wanted{};
  const bool wants_keys = pseudo_ >= 0 && tcgetattr(pseudo_, &wanted) == 0 && (wanted.c_lflag & ICANON) == 0;
  if (!wants_keys) release();
  if (!wants_keys || real_ >= 0) return real_;

  const int real = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (real < 0) return -1;
  if (tcgetpgrp(real) != getpgrp() ||
      tcgetattr(real, &usual_) != 0) {  // in the background, it is the shell's
    close(real);
    return -1;
  }
  termios modes = usual_;
  modes.c_iflag = wanted.c_iflag;
  modes.c_lflag = wanted.c_lflag;
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  tcsetattr(real, TCSANOW, &modes);
  return real_ = real;
}

// Curses sets the modes through its output, but waits on its input, which is the real terminal. So it gets a
// moment to take the keys itself.
void Keyboard::pass_keys_on() const noexcept {
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  std::array<char, 256> keys{};
  const ssize_t size = ::read(real_, keys.data(), keys.size());
  [[maybe_unused]] const ssize_t passed =
      size > 0 ? write(pseudo_, keys.data(), static_cast<std::size_t>(size)) : 0;
}

void Keyboard::release() noexcept {
  if (real_ < 0) return;
  if (tcgetpgrp(real_) == getpgrp()) tcsetattr(real_, TCSANOW, &usual_);
  close(std::exchange(real_, -1));
}

}  // namespace ringtap::cli
