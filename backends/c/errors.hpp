// Turning failures into error codes, and keeping each thread's last reason.
#pragma once

#include <cerrno>
#include <stdexcept>

#include <ringtap/ringtap.h>

namespace ringtap::c {

// Returns `code`. `reason` is static, so this neither locks nor allocates.
__attribute__((cold)) int fail(int code, const char* reason) noexcept;

// The same with a copy of the error's text.
__attribute__((cold)) int fail(int code, const std::exception& error) noexcept;

inline int refuse(const char* reason) noexcept { return fail(RINGTAP_BAD_ARGUMENT, reason); }

// Returns the code that `call` returns, or the one for what it throws. Keeps errno.
template <class Call>
int guarded(Call call) noexcept {
  const int saved_errno = errno;
  int code = RINGTAP_OK;
  try {
    code = call();
  } catch (const std::invalid_argument& error) {
    code = fail(RINGTAP_BAD_ARGUMENT, error);
  } catch (const std::exception& error) {
    code = fail(RINGTAP_SYSTEM_ERROR, error);
  }
  errno = saved_errno;
  return code;
}

}  // namespace ringtap::c
