// The operator model, against work, times and coverage that are worked out here.
#include <cmath>
#include <random>

#include <rapidcheck.h>

#include "support/support.hpp"

namespace ringtap::op {
namespace {

using std::to_string;
using testing::HasSubstr;
using testing::ThrowsMessage;

Call call(const char* op, const std::string& shapes) { return {op, "bf16", shapes}; }

Call matmul(std::int64_t m, std::int64_t k, std::int64_t n) {
  return call("matmul", to_string(m) + 'x' + to_string(k) + ';' + to_string(k) + 'x' + to_string(n));
}

// A flop takes 1 ns, and a byte 1 ns in memory or 10 on the link.
Device round_device() { return {"round", {{"bf16", 0.002}, {"fp32", 0.001}}, 2, 0.2, 4, 0.5, 0.5, 0.5, 1}; }

Model model_of(const std::vector<Measurement>& measurements, std::size_t history = 1000) {
  return {std::make_shared<Table>(measurements), std::make_shared<Roofline>(round_device()), history};
}

TEST(Operators, TheirWorkIsKnown) {
  const auto work = [](const char* op, const char* shapes) {
    return std::pair{call(op, shapes).flops(), call(op, shapes).bytes() / 2};
  };
  EXPECT_EQ(work("matmul", "2x3;3x5"), std::pair(2.0 * 2 * 3 * 5, 6.0 + 15 + 10));
  EXPECT_EQ(work("matmul", "7x2x3;3x5"), std::pair(7 * 60.0, 42.0 + 15 + 70));
  EXPECT_EQ(work("bmm", "7x2x3;7x3x5"), std::pair(7 * 60.0, 7 * 31.0));
  EXPECT_EQ(work("matmul", "4x1x2x3;7x3x5").first, 28 * 60);
  EXPECT_EQ(work("matmul", "3;3"), std::pair(6.0, 7.0));
  EXPECT_EQ(work("linear", "2x3;5x3;5"), std::pair(70.0, 36.0));
  EXPECT_EQ(work("linear", "2x3;3x5;5"), work("addmm", "5;2x3;3x5"));
  EXPECT_EQ(work("conv2d", "2x4x8x8;6x4x3x3"), std::pair(2.0 * (2 * 6 * 64) * (4 * 9), 512.0 + 216 + 768));
  EXPECT_EQ(work("conv2d", "2x4x8x8;6x2x3x3;6;2x6x4x4").first,
            2 * (2 * 6 * 16) * (2 * 9));  // groups and stride
  EXPECT_EQ(work("conv_transpose2d", "2x4x8x8;4x6x3x3;2x6x16x16").first, 2 * (2 * 4 * 64) * (6 * 9));
  EXPECT_EQ(work("full_attention", "2x4x16x8;2x4x16x8;2x4x16x8"),
            std::pair(4.0 * 8 * 16 * 16 * 8, 4 * 1024.0));
  EXPECT_EQ(work("attention", "2x4x16x8;2x4x16x8;2x4x16x8").first, 2 * 8 * 16 * 16 * 8);
  EXPECT_EQ(work("attention", "2x4x1x8;2x1x16x8;2x1x16x8").first,
            4 * 8 * 16 * 8);  // decoding, with shared keys
  EXPECT_EQ(work("embedding", "50000x8;2x3"), std::pair(0.0, 6.0 + 2 * 48));
  EXPECT_EQ(work("index_select", "50000x8;6"), work("embedding", "50000x8;2x3"));
  EXPECT_EQ(work("unsqueeze_", "4x8"), std::pair(0.0, 0.0));
  EXPECT_EQ(work("my_kernel", "4x8;8"), std::pair(0.0, 32.0 + 8 + 32));
  EXPECT_EQ(work("matmul", "2x3;4x5"), std::pair(0.0, 6.0 + 20 + 20));
  EXPECT_EQ(work("transpose", "4x8"), std::pair(0.0, 0.0));
}

TEST(Operators, EverySpellingIsOneCall) {
  for (const auto& [op, dtype, shapes] : {std::tuple{" MatMul ", "BF16", "2X3 ; 3 x 5"},
                                          {"aten::mm", "torch.bfloat16", "[[2, 3], [3, 5], []]"},
                                          {"aten.mm.default", "bfloat16", "(2,3); (3,5,)"},
                                          {"gemm", "bf16", "2×3|3*5;"}}) {
    const Call read{op, dtype, shapes};
    EXPECT_EQ(read.op() + read.dtype() + read.shapes(), "matmulbf162x3;3x5") << shapes;
  }
  for (const auto& [spelling, name] : {std::pair{"float", "fp32"},
                                       {"half", "fp16"},
                                       {"f64", "fp64"},
                                       {"uint8", "int8"},
                                       {"float8_e4m3fn", "fp8"},
                                       {"long", "int64"},
                                       {"bool", "bool"}})
    EXPECT_EQ((Call{"add", spelling, "1"}.dtype()), name);
  for (const char* bad :
       {"", "2x", "x2", "2xx3", "0x3", "-1x3", "2.5", "2,3", "[2,3", "[2]x", "9999999999x9999999999"})
    EXPECT_THROW(call("add", bad), std::invalid_argument) << bad;
  EXPECT_THAT([] { Call("add", "bf17", "1"); }, ThrowsMessage<std::invalid_argument>(HasSubstr("fp32")));
  EXPECT_THROW(call(" ", "1"), std::invalid_argument);
}

TEST(Roofline, TakesTheLongerOfComputeAndMemoryAndAddsTheLaunch) {
  const Roofline roofline{round_device()};
  const auto expect = [&](const Call& of, double nanoseconds, Bound bound) {
    EXPECT_NEAR(roofline.estimate(of).latency_us, 1 + nanoseconds / 1000, 1e-9) << of.op();
    EXPECT_EQ(roofline.estimate(of).bound, bound) << of.op();
  };
  expect(matmul(100, 100, 100), 2e6, Bound::compute);
  expect(matmul(1, 100, 100), 2 * 10'200, Bound::memory);
  expect({"matmul", "fp8", "100x100;100x100"}, 2e6, Bound::compute);   // as the next wider
  expect({"matmul", "fp64", "100x100;100x100"}, 4e6, Bound::compute);  // as the slowest
  expect(call("unheard_of", "1"), 4, Bound::memory);
  expect(call("all_reduce", "1000"), 2000 * 10 * 1.5, Bound::communication);
  expect(call("all_gather", "1000"), 2000 * 10 * 3, Bound::communication);
  expect(call("reduce_scatter", "1000"), 2000 * 10 * 0.75, Bound::communication);
  EXPECT_EQ(roofline.estimate(call("view", "1000x1000")).latency_us, 0);
  EXPECT_THROW(Roofline{Device{}}, std::invalid_argument);
}

TEST(OperatorTable, APowerLawIsExactWithinTheGridAndNothingIsExtrapolated) {
  const auto law = [](auto m, auto k, auto n) {
    return 50 * std::pow(m, 0.7) * std::pow(k, 0.9) * std::pow(n, 1.1);
  };
  std::vector<Measurement> grid;
  for (const int m : {4, 32, 300})
    for (const int k : {16, 64, 100, 512})
      for (const int n : {8, 256}) grid.push_back({matmul(m, k, n), law(m, k, n)});
  const Table table{grid};
  EXPECT_TRUE(rc::check([&](std::uint64_t seed) {
    std::mt19937 random{static_cast<unsigned>(seed)};
    const auto up_to = [&](int most) { return std::uniform_int_distribution{1, most}(random); };
    const auto [m, k, n] = std::array{up_to(330), up_to(560), up_to(280)};
    const Lookup lookup = table.look_up(matmul(m, k, n));
    RC_ASSERT(lookup.is_hit() == (m >= 4 && m <= 300 && k >= 16 && k <= 512 && n >= 8 && n <= 256));
    if (lookup.is_hit()) RC_ASSERT(std::abs(lookup.latency_us / law(m, k, n) - 1) < 1e-9);
    if (!lookup.is_hit()) RC_ASSERT(lookup.miss_reason == MissReason::out_of_range);
  }));
  EXPECT_EQ(table.look_up(call("matmul", "2x16x64;64x8")).source, Source::measured);
  EXPECT_GT(table.look_up(matmul(33, 64, 8)).confidence, table.look_up(matmul(100, 64, 8)).confidence);
  EXPECT_LT(table.look_up(matmul(33, 64, 8)).confidence, 1);
}

TEST(OperatorTable, ARaggedGridAnswersOnlyBetweenItsShapesAlsoWhereSizesMoveTogether) {
  const Table table{{{matmul(10, 100, 50), 100},
                     {matmul(10, 400, 50), 400},
                     {matmul(99, 200, 7), 1},
                     {matmul(16, 8, 16), 10},
                     {matmul(64, 8, 64), 160}}};
  EXPECT_NEAR(table.look_up(matmul(10, 300, 50)).latency_us, 300,
              1e-9);  // past a nearer K that cannot answer
  EXPECT_NEAR(table.look_up(matmul(10, 200, 50)).latency_us, 200, 1e-9);
  EXPECT_NEAR(table.look_up(matmul(32, 8, 32)).latency_us, 40, 1e-9);
  EXPECT_EQ(table.look_up(matmul(16, 8, 64)).miss_reason, MissReason::out_of_range);
  EXPECT_EQ(table.look_up(matmul(50, 300, 50)).miss_reason, MissReason::out_of_range);
}

TEST(OperatorTable, TokensCountInWholeBlocksOnlyOnAnAccelerator) {
  const auto attention = [](int tokens) {
    const std::string shape = "8x32x" + to_string(tokens) + "x128;";
    return call("attention", shape + shape + shape);
  };
  const auto at = [&](double microseconds, int tokens) {
    return Table{{{attention(256), microseconds}, {attention(512), 4 * microseconds}}}
               .look_up(attention(tokens))
               .latency_us /
           microseconds;
  };
  EXPECT_NEAR(at(1e5, 320), 1.25 * 1.25, 1e-9);
  EXPECT_EQ(at(25, 320), at(25, 384));
  EXPECT_NEAR(at(25, 320), 1.5 * 1.5, 1e-9);
  EXPECT_NEAR(at(25, 500), 4, 1e-9);
}

TEST(OperatorTable, EachMissHasItsReasonAndRepeatsGiveTheirMedian) {
  const Table table{
      {{matmul(8, 8, 8), 100}, {matmul(8, 8, 8), 3}, {matmul(8, 8, 8), 2}, {call("add", "8;8"), 1}}};
  EXPECT_EQ(table.look_up(matmul(8, 8, 8)).latency_us, 3);
  EXPECT_EQ(table.look_up(call("softmax", "8")).miss_reason, MissReason::unmapped);
  EXPECT_EQ(table.look_up({"add", "fp32", "8;8"}).miss_reason, MissReason::dtype_mismatch);
  EXPECT_EQ(table.look_up(call("add", "8;8;8")).miss_reason, MissReason::input_count_mismatch);
  EXPECT_EQ(table.look_up(call("matmul", "2x8x8;2x8x8")).miss_reason, MissReason::shape_mismatch);
  EXPECT_EQ(table.look_up(call("matmul", "8x8;7x8")).miss_reason, MissReason::shape_mismatch);
  const Table batched{{{call("bmm", "4x2x3;4x3x5"), 1}}};
  EXPECT_EQ(batched.look_up(call("matmul", "2x3;4x3x5")).source, Source::interpolated);
  EXPECT_EQ(table.look_up(matmul(9, 8, 8)).details, "M: 9; measured: 8");
  for (const double bad : {0.0, -1.0, std::nan("")})
    EXPECT_THROW((Table{{{matmul(8, 8, 8), bad}}}), std::invalid_argument);
}

TEST(OperatorModel, LinearIsMatmulPlusAddAndWhatIsMissingIsFilledIn) {
  const Call linear = call("linear", "2x5x20;30x20;30");
  const Measurement product{matmul(10, 20, 30), 40};
  const Measurement sum{call("add", "10x30;10x30"), 7};
  const auto predict = [&](const std::vector<Measurement>& table) {
    const Prediction prediction = model_of(table).predict(linear);
    return std::tuple{prediction.lookup.source, std::round(prediction.latency_us * 100) / 100,
                      prediction.confidence};
  };
  EXPECT_EQ(predict({product, sum}), std::tuple(Source::measured, 47, 1));
  EXPECT_EQ(predict({product}), std::tuple(Source::partial, 42.26, 0.5));  // 1,260 bytes, and a launch
  EXPECT_EQ(predict({sum}), std::tuple(Source::partial, 20, 0.5));         // 12,000 flops, and a launch
  EXPECT_EQ(predict({}), std::tuple(Source::analytic, 13.3, 0));
  EXPECT_EQ(predict({product, sum, {linear, 41}}), std::tuple(Source::measured, 41, 1));
}

TEST(OperatorModel, CoverageEqualsACaseWorkedOutByHand) {
  Model model = model_of({{matmul(10, 20, 30), 40}, {matmul(40, 20, 30), 160}, {call("relu", "500"), 2}});
  //                                                       analytic µs
  model.predict(matmul(10, 20, 30), 3);             // measured       13
  model.predict(matmul(20, 20, 30), 2);             // interpolated   25
  model.predict(matmul(80, 20, 30));                // out of range   97
  model.predict(call("relu", "500"), 4);            // measured       3
  model.predict(call("linear", "10x20;30x20;30"));  // partial        13.3
  model.predict(call("view", "10x30"), 5);          // costs nothing  0
  const Coverage coverage = model.coverage();
  EXPECT_DOUBLE_EQ(coverage.m1, 9.0 / 16);
  EXPECT_DOUBLE_EQ(coverage.m2, 1.0 / 4);
  EXPECT_DOUBLE_EQ(coverage.m3, 1.0 / 3);
  EXPECT_DOUBLE_EQ(coverage.m4, 3.0 / 5);
  EXPECT_NEAR(coverage.m5, (39 + 50 + 12) / (39 + 50 + 97 + 12 + 13.3), 1e-12);

  const Prediction beyond = model.records().at(2);
  EXPECT_EQ(std::tuple(beyond.lookup.source, beyond.lookup.miss_reason),
            std::tuple(Source::analytic, MissReason::out_of_range));
  EXPECT_NEAR(beyond.latency_us, 97, 1e-9);
}

TEST(OperatorModel, RecordsAreBoundedAndASampleKeepsTheCoverageFair) {
  constexpr int shapes = 80'000;
  Model model = model_of({{call("relu", "1"), 1}, {call("relu", to_string(shapes / 4)), 2}}, 10);
  for (int size = 1; size <= shapes; ++size) model.predict(call("relu", to_string(size)));
  EXPECT_EQ(model.records().size(), 10);
  EXPECT_EQ(model.records().back().call.shapes(), to_string(shapes));
  EXPECT_EQ(model.coverage().m1, 0.25);
  EXPECT_NEAR(model.coverage().m4, 0.25, 0.01);
}

TEST(OperatorModel, ItsSourceAndItsFallbackCanBeYourOwn) {
  struct OnlyRelu : DataSource {
    Lookup look_up(const Call& of) const override {
      return of.op() == "relu" ? Lookup{Source::measured, 5, 1} : Lookup{};
    }
  };
  struct Flat : Fallback {
    Estimate estimate(const Call& /*call*/) const override { return {9, Bound::communication}; }
  };
  Model model{std::make_shared<OnlyRelu>(), std::make_shared<Flat>()};
  EXPECT_EQ(model.predict(call("relu", "1")).latency_us, 5);
  const Prediction other = model.predict(call("gelu", "1"));
  EXPECT_EQ(std::tuple(other.latency_us, other.analytic.bound, other.lookup.miss_reason),
            std::tuple(9, Bound::communication, MissReason::unmapped));
  EXPECT_THROW((Model{nullptr, nullptr}), std::invalid_argument);
}

}  // namespace
}  // namespace ringtap::op
