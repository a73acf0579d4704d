#include "analysis/sketch.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/prefetch.hpp"

namespace ringtap::analysis {
namespace {

static_assert(1 << Sketch::scale == simd::buckets_per_octave);

template <class Page>
std::uint64_t total(const Page& page) noexcept {
  return std::accumulate(page.begin(), page.end(), std::uint64_t{0});
}

}  // namespace

void Sketch::add(std::span<const double> values, const simd::Kernels& kernels, simd::Extremes range) {
  constexpr std::size_t chunk = 128;
  std::array<std::int64_t, chunk> buckets;
  for (std::size_t begin = 0; begin < values.size(); begin += chunk) {
    const std::size_t size = std::min(chunk, values.size() - begin);
    kernels.bucket_indices(&values[begin], size, buckets.data());
    count_ += size;
    if (sides_[positive].try_count({buckets.data(), size}, range.min, range.max)) continue;
    for (std::size_t i = 0; i != size; ++i) {
      const double value = values[begin + i];
      Page* page = nullptr;
      if (std::abs(value) >= std::numeric_limits<double>::min()) {
        Side& side = sides_[value < 0 ? 1 : 0];
        const auto octave = static_cast<int>(buckets[i] >> scale);
        page = side.find(octave);
        if (page == nullptr) page = side.find_or_make(octave, zeros_);
      }
      ++(page != nullptr ? (*page)[static_cast<std::size_t>(buckets[i]) % page->size()] : zeros_);
    }
  }
}

void Sketch::add(Sign sign, Bucket bucket) {
  Page* page = sides_[sign].find_or_make(bucket.index >> scale, zeros_);
  (page != nullptr ? (*page)[static_cast<std::size_t>(bucket.index) % page->size()] : zeros_) += bucket.count;
  count_ += bucket.count;
}

void Sketch::merge(const Sketch& other) {
  for (std::size_t sign = 0; sign != sides_.size(); ++sign) {
    other.sides_[sign].for_each_page([&](int octave, const Page& from) {
      if (Page* to = sides_[sign].find_or_make(octave, zeros_)) {
        std::ranges::transform(from, *to, to->begin(), std::plus{});
      } else {
        zeros_ += total(from);
      }
    });
  }
  zeros_ += other.zeros_;
  count_ += other.count_;
}

double Sketch::value_at(std::uint64_t rank) const noexcept {
  const std::uint64_t negatives = sides_[1].count();
  if (rank <= negatives) return -sides_[1].magnitude_at(negatives - rank + 1);
  return rank <= negatives + zeros_ ? 0 : sides_[0].magnitude_at(rank - negatives - zeros_);
}

bool Sketch::Side::try_count(std::span<const std::int64_t> buckets, double least, double most) noexcept {
  std::array<Page*, 8> pages{};  // by the octave's low bits
  if (least < std::numeric_limits<double>::min() || buckets.size() < 2 * pages.size()) return false;
  // A power of two ends the octave below it, and rounding can take a value just over one there too.
  const int first = std::ilogb(least * (1 - 1e-9));
  const int last = std::ilogb(most);
  if (last - first >= std::ssize(pages)) return false;
  for (int octave = first; octave <= last; ++octave) {
    if ((pages[static_cast<std::size_t>(octave) % pages.size()] = find(octave)) == nullptr) return false;
  }
  for (const std::int64_t bucket : buckets) {
    const auto bits = static_cast<std::uint64_t>(bucket);
    ++(*pages[(bits >> scale) % pages.size()])[bits % simd::buckets_per_octave];
  }
  return true;
}

Sketch::Page* Sketch::Side::find_or_make(int octave, std::uint64_t& zeros) {
  if (Page* page = find(octave)) return page;
  const bool is_full = pages_.size() == max_octaves;
  const auto is_used = [](std::uint8_t entry) { return entry != 0; };
  const auto smallest = [&] { return std::find_if(directory_.begin(), directory_.end(), is_used); };
  if (is_full && octave < first_octave_ + (smallest() - directory_.begin())) return nullptr;

  if (directory_.empty()) first_octave_ = octave;
  if (octave < first_octave_) {
    directory_.insert(directory_.begin(), static_cast<std::size_t>(first_octave_ - octave), 0);
    first_octave_ = octave;
  }
  const auto entry = static_cast<std::size_t>(octave - first_octave_);
  directory_.resize(std::max(directory_.size(), entry + 1));
  if (is_full) {
    directory_[entry] = std::exchange(*smallest(), 0);
    zeros += total(std::exchange(pages_[directory_[entry] - 1U], {}));
  } else {
    pages_.emplace_back();
    directory_[entry] = static_cast<std::uint8_t>(pages_.size());
  }
  return find(octave);
}

void Sketch::Side::prefetch() const noexcept {
  constexpr std::size_t usual_pages = 3;
  analysis::prefetch(directory_.data(), directory_.size());
  analysis::prefetch(pages_.data(), std::min(pages_.size(), usual_pages) * sizeof(Page));
}

std::uint64_t Sketch::Side::count() const noexcept {
  std::uint64_t count = 0;
  for (const Page& page : pages_) count += total(page);
  return count;
}

double Sketch::Side::magnitude_at(std::uint64_t rank) const noexcept {
  double magnitude = 0;
  std::uint64_t seen = 0;
  for_each_page([&](int octave, const Page& page) {
    for (std::size_t bucket = 0; bucket != page.size() && seen < rank; ++bucket) {
      seen += page[bucket];
      if (seen >= rank)
        magnitude =
            std::ldexp(std::exp2((static_cast<double>(bucket) + 0.5) / simd::buckets_per_octave), octave);
    }
  });
  return magnitude;
}

}  // namespace ringtap::analysis
