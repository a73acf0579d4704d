#include "c/errors.hpp"

#include <pthread.h>

#include <cstdlib>
#include <cstring>

namespace ringtap::c {
namespace {

// Only a pointer, as a library that is loaded by dlopen() has little room for thread-local storage.
__thread const char* last_reason __attribute__((tls_model("initial-exec"))) = "";

// Owns each thread's copied text. A thread_local string would be gone before the functions of atexit() run.
pthread_key_t copy_key;
bool has_copy_key = false;

void free_copy(void* copy) {
  if (last_reason == copy) last_reason = "";
  std::free(copy);
}

// Frees the thread's earlier copy. Null if there is no room for a new one.
const char* copy_for_this_thread(const char* text) noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { has_copy_key = pthread_key_create(&copy_key, free_copy) == 0; });
  if (!has_copy_key) return nullptr;
  void* const earlier = pthread_getspecific(copy_key);
  char* const copy = strdup(text);
  const bool is_kept = pthread_setspecific(copy_key, copy) == 0;
  std::free(is_kept ? earlier : copy);
  return is_kept ? copy : nullptr;
}

}  // namespace

int fail(int code, const char* reason) noexcept {
  last_reason = reason;
  return code;
}

int fail(int code, const std::exception& error) noexcept {
  const char* const copy = copy_for_this_thread(error.what());
  return fail(code, copy != nullptr ? copy : "ringtap: there is no memory for the text of this error");
}

}  // namespace ringtap::c

const char* ringtap_last_error() { return ringtap::c::last_reason; }
