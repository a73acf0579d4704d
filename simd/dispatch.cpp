// Choosing the instruction set. xsimd 8's own detection misreads AVX, so the compiler's is used.
#include <strings.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "simd/kernels.hpp"

namespace ringtap::simd {

// kernels.cpp, compiled once for each.
#if defined(__x86_64__)
extern const Kernels avx512_kernels;
extern const Kernels avx2_kernels;
extern const Kernels sse2_kernels;
#else
extern const Kernels neon_kernels;
#endif

std::vector<const Kernels*> supported_kernels() {
#if defined(__x86_64__)
  __builtin_cpu_init();  // a Monitor can be made before libgcc's own constructor has run
  std::vector<const Kernels*> supported;
  if (__builtin_cpu_supports("avx512f")) supported.push_back(&avx512_kernels);
  if (__builtin_cpu_supports("avx2")) supported.push_back(&avx2_kernels);
  supported.push_back(&sse2_kernels);
  return supported;
#else
  return {&neon_kernels};
#endif
}

const Kernels& choose_kernels(std::string_view name) {
  const std::string wanted{name};
  std::string choices;
  for (const Kernels* candidate : supported_kernels()) {
    if (wanted.empty() || strcasecmp(wanted.c_str(), candidate->name) == 0) return *candidate;
    choices += (choices.empty() ? "" : ", ") + std::string{candidate->name};
  }
  throw std::invalid_argument{"ringtap: RINGTAP_SIMD is \"" + wanted + "\", but this CPU offers " + choices};
}

// A static with a guard would hang the child of a fork() that came while another thread was choosing.
const Kernels& kernels() {
  static constinit std::atomic<const Kernels*> chosen{nullptr};
  if (chosen == nullptr) {
    const char* forced = std::getenv("RINGTAP_SIMD");  // NOLINT(concurrency-mt-unsafe)
    chosen = &choose_kernels(forced != nullptr ? forced : "");
  }
  return *chosen;
}

}  // namespace ringtap::simd
