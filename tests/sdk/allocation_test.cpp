// A warm emit allocates nothing. This program replaces malloc to see that.
#include <array>
#include <charconv>
#include <chrono>
#include <string>

#include <gtest/gtest.h>

#include <ringtap/ringtap.h>
#include <ringtap/ringtap.hpp>

namespace {
thread_local std::size_t allocations = 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

RINGTAP_API void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
RINGTAP_API void* calloc(std::size_t count, std::size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
RINGTAP_API void* realloc(void* memory, std::size_t size) noexcept {
  return ++allocations, __libc_realloc(memory, size);
}
RINGTAP_API void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace ringtap {
namespace {

class Allocation : public testing::TestWithParam<Overflow> {};
INSTANTIATE_TEST_SUITE_P(, Allocation, testing::Values(Overflow::drop, Overflow::block),
                         [](const auto& each) { return each.param == Overflow::drop ? "drop" : "block"; });

TEST_P(Allocation, NoneInAWarmEmitOfAnyKindEvenWhenTheRingIsFull) {
  Monitor monitor{Options{.overflow = GetParam(), .ring_bytes = 4096}};
  const std::size_t at_first = allocations;
  const Series depth{"depth", {{"overflow", GetParam() == Overflow::drop ? "drop" : "block"}}};
  ASSERT_GT(allocations, at_first) << "the library's allocations are not being counted";
  const Experiment experiment{"warm"};
  Hedger hedger{monitor, "warm", {.budget = 1}};
  const std::string reason(900, 'x');

  const auto emit_each_kind = [&](int i) {
    const ExperimentScope scope{experiment};
    RINGTAP_SCOPE("scope");
    RINGTAP_EMIT(training::Step{.step = i, .loss = 1.0});
    RINGTAP_EMIT(training::Exception{reason});
    RINGTAP_VALUE("value", i);
    RINGTAP_SAMPLE("sample", i);
    depth.record(i);
    RINGTAP_COUNT("count", 1);
    depth.count(2);
    const Tags tags{{"tenant", "a name too long for a short string"}, {"worker", "3"}};
    inference::Span request{
        {.request_id = std::string_view{reason}.substr(0, i % 2 == 0 ? 8 : 80), .tags = tags}};
    request.first_token();
    request.add_tokens(1);
    hedger.begin();
    hedger.try_hedge();
    hedger.finish(1, hedger.delay());
  };
  emit_each_kind(0);
  const std::size_t when_warm = allocations;
  constexpr int rounds = 5000;
  for (int i = 1; i != rounds; ++i) emit_each_kind(i);
  EXPECT_EQ(allocations, when_warm);
  EXPECT_EQ(monitor.counts().emitted, 15 * rounds);
}

TEST_P(Allocation, NoneInAWarmEmitFromC) {
  Monitor monitor{Options{.overflow = GetParam(), .ring_bytes = 4096}};
  constexpr int names = 300;  // so that their table grows
  const auto emit_each_kind = [](int i) {
    std::array<char, 64> name{"a name too long for a short string "};
    std::to_chars(name.begin() + std::string_view{name.data()}.size(), name.end(), i);
    const ringtap_pair tag{"tenant", "a name too long for a short string"};
    ringtap_scope scope;
    ringtap_request request;
    ringtap_scope_begin(&scope, name.data());
    ringtap_value(name.data(), i);
    ringtap_count(name.data(), 1);
    ringtap_training_step(i, 1);
    ringtap_request_begin(&request, name.data(), name.data(), &tag, 1);
    ringtap_request_add_tokens(&request, 1);
    i % 2 == 0 ? ringtap_request_end(&request) : ringtap_request_fail(&request, name.data());
    ringtap_scope_end(&scope);
  };
  for (int i = 0; i != names; ++i) emit_each_kind(i);
  const std::size_t when_warm = allocations;
  for (int i = 0; i != names; ++i) emit_each_kind(i);
  EXPECT_EQ(allocations, when_warm);
  EXPECT_EQ(monitor.counts().emitted, 2 * 8 * names);
}

TEST(Tags, NoneIsAllocatedForValuesPastTheCap) {
  const auto make = [](int user) {
    std::array<char, 16> digits{};
    std::to_chars(digits.begin(), digits.end(), user);
    return Tags{{"user", digits.data()}, {"shard", user % 2 == 0 ? "even" : "odd"}};
  };
  for (int user = 0; user != 2000; ++user) make(user);
  const std::size_t when_full = allocations;
  for (int user = 2000; user != 100'000; ++user) make(user);
  EXPECT_EQ(allocations, when_full);
}

TEST(LossGuard, NeverAllocates) {
  LossGuard guard;
  const std::size_t at_first = allocations;
  int skips = 0;
  for (int step = 0; step != 2000; ++step)
    skips += guard.check(step == 900 ? 9 : 2 + step % 3 * 0.01).skip ? 1 : 0;
  EXPECT_EQ(allocations, at_first);
  EXPECT_EQ(skips, 1);
}

}  // namespace
}  // namespace ringtap
