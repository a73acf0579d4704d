// Stands in for NVIDIA's library: a busy card, and one that tells only its memory, as under MIG.
#include <array>
#include <cstdint>
#include <cstring>

namespace {

constexpr int success = 0;
constexpr int not_supported = 3;
constexpr int wrong_version = 25;

std::array<int, 2> cards;

int tell(const int* card, unsigned* out, unsigned value) {
  if (card != cards.data()) return not_supported;
  *out = value;
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return success; }
int nvmlShutdown() { return success; }
int nvmlDeviceGetCount_v2(unsigned* count) { return tell(cards.data(), count, cards.size()); }
int nvmlDeviceGetPowerUsage(const int* card, unsigned* milliwatts) { return tell(card, milliwatts, 350'000); }
int nvmlDeviceGetEnforcedPowerLimit(const int* card, unsigned* milliwatts) {
  return tell(card, milliwatts, 700'000);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, int** card) {
  *card = &cards.at(index);
  return success;
}

// The two rise and fall together, in no pattern.
int nvmlDeviceGetUtilizationRates(const int* card, unsigned* gpu_and_memory) {
  static unsigned state = 1;
  state = state * 1'664'525 + 1'013'904'223;
  const unsigned swing = state >> 29U;
  return tell(card, gpu_and_memory, 92 + swing) | tell(card, gpu_and_memory + 1, 30 + 2 * swing);
}

int nvmlDeviceGetMemoryInfo_v2(const int* /*card*/, unsigned* memory) {
  constexpr std::array<std::uint64_t, 4> total_reserved_free_used{80'000, 1000, 59'000, 20'000};
  if (*memory != 0x02000028) return wrong_version;
  std::memcpy(memory + 2, total_reserved_free_used.data(), sizeof total_reserved_free_used);
  return success;
}
}
// NOLINTEND(readability-identifier-naming)
