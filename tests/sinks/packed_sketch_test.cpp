// The form in which exporters hold a sketch, against a plain map of its buckets.
#include "pipeline/packed_sketch.hpp"

#include <map>
#include <random>

#include <gmock/gmock.h>

namespace ringtap::pipeline {
namespace {

using analysis::Sketch;
using BucketMap = std::map<std::pair<Sketch::Sign, int>, std::uint64_t>;

// Its counts are of every width, and on either side of each width's end. They are added to `all` too.
PackedSketch any_packed_sketch(std::mt19937_64& random, BucketMap& all) {
  Sketch sketch;
  sketch.add_zeros(3);
  for (std::uint64_t left = random() % 60; left != 0; --left) {
    const Sketch::Sign sign = random() % 2 == 0 ? Sketch::positive : Sketch::negative;
    const int index = std::uniform_int_distribution{-600, 600}(random);
    const std::uint64_t count = (std::uint64_t{1} << (8 * (1 + random() % 5))) - random() % 2;
    sketch.add(sign, {index, count});
    all[{sign, index}] += count;
  }
  return PackedSketch{sketch};
}

void expect_buckets(const PackedSketch& sketch, const BucketMap& expected) {
  std::vector<BucketMap::value_type> found;
  for (const Sketch::Sign sign : {Sketch::positive, Sketch::negative}) {
    for (const auto& [index, count] : sketch.buckets(sign)) found.emplace_back(std::pair{sign, index}, count);
  }
  EXPECT_THAT(found, testing::ElementsAreArray(expected));
}

TEST(PackedSketch, KeepsCountsOfAnySizeThroughItsBytesAndAMerge) {
  std::mt19937_64 random{1};
  for (int round = 0; round != 100; ++round) {
    BucketMap expected;
    const PackedSketch first = any_packed_sketch(random, expected);
    expect_buckets(first, expected);
    PackedSketch sum = PackedSketch::from_bytes(first.bytes()).value_or(PackedSketch{});
    sum.merge(any_packed_sketch(random, expected));
    sum.merge({});
    expect_buckets(sum, expected);
    EXPECT_EQ(sum.zeros(), 6);
  }
}

TEST(PackedSketch, RefusesBytesThatEndWithinAPage) {
  Sketch sketch;
  sketch.add(Sketch::positive, {5, 1000});
  const std::string bytes = PackedSketch{sketch}.bytes();
  for (std::size_t size = 0; size <= bytes.size(); ++size) {
    const bool is_whole = size == 0 || size == sizeof(std::uint64_t) || size == bytes.size();
    EXPECT_EQ(PackedSketch::from_bytes(bytes.substr(0, size)).has_value(), is_whole) << size;
  }
}

}  // namespace
}  // namespace ringtap::pipeline
