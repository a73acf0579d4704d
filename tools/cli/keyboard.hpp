// Keys for a program that wants them from the terminal that it writes to, as a pager does.
//
// Such a program turns that terminal's line editing off. For that long, the real terminal gets the modes of
// the pseudo-terminal, and keys that nobody else takes from the real one are passed on.
#pragma once

#include <termios.h>

namespace ringtap::cli {

class Keyboard {
 public:
  // `pseudo` is our end of the pseudo-terminal, or -1 if there is none.
  explicit Keyboard(int pseudo) noexcept : pseudo_{pseudo} {}
  ~Keyboard() { release(); }
  Keyboard(const Keyboard&) = delete;
  Keyboard& operator=(const Keyboard&) = delete;

  // Call it after each output, and now and then while it returns a descriptor to wait for keys on. Otherwise
  // it returns -1.
  int follow_modes() noexcept;

  // When that descriptor has some.
  void pass_keys_on() const noexcept;

 private:
  void release() noexcept;

  const int pseudo_;
  int real_ = -1;  // open only while its modes are changed
  termios usual_{};
};

}  // namespace ringtap::cli
