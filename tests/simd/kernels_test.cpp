// Every kernel on every instruction set that this CPU has, against the scalar oracle and NIST.
#include "simd/kernels.hpp"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <random>
#include <span>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "simd/scalar.hpp"
#include "support/support.hpp"

namespace ringtap::simd {
namespace {

class EachInstructionSet : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      kernels_ = &choose_kernels(GetParam());
    } catch (const std::invalid_argument&) {
      GTEST_SKIP() << "this CPU has no " << GetParam();
    }
  }

  const Kernels* kernels_ = nullptr;
};

#if defined(__x86_64__)
const auto instruction_sets = testing::Values("sse2", "avx2", "avx512");
#else
const auto instruction_sets = testing::Values("neon");
#endif
INSTANTIATE_TEST_SUITE_P(Kernels, EachInstructionSet, instruction_sets,
                         [](const auto& each) { return each.param; });

std::size_t any_size(std::size_t least, std::size_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

// Values at any alignment, ending where their allocation ends so that AddressSanitizer sees an overrun:
// noise of any scale on any offset, with flat stretches and the odd huge value.
class AnyValues {
 public:
  explicit AnyValues(std::size_t size) : skipped_{any_size(0, 7)}, storage_(skipped_ + size) {
    std::mt19937_64 random{*rc::gen::arbitrary<std::uint64_t>()};
    const double scale = *rc::gen::element(1e-9, 1.0, 1e12);
    const double offset = *rc::gen::element(0.0, -3.0, 1e6);
    const double repeats = *rc::gen::element(0.0, 0.9, 1.0);
    const double freaks = *rc::gen::element(0.0, 0.005);
    double value = offset * scale;
    for (double& slot : storage_) {
      if (!std::bernoulli_distribution{repeats}(random))
        value = scale * (offset + std::normal_distribution{}(random));
      slot = std::bernoulli_distribution{freaks}(random) ? 1e30 : value;
    }
  }

  const double* data() const { return storage_.data() + skipped_; }

 private:
  std::size_t skipped_;
  std::vector<double> storage_;
};

// Calls visit(begin, end) for pieces that cover [first, size).
template <class Visit>
void in_any_pieces(std::size_t first, std::size_t size, Visit visit) {
  const std::size_t longest = *rc::gen::element<std::size_t>(1, 9, 130, 1000);
  for (std::size_t begin = first, end = 0; begin < size; begin = end) {
    end = std::min(size, begin + any_size(1, longest));
    visit(begin, end);
  }
}

bool close(double actual, double expected, double tolerance) {
  return actual == expected || std::abs(actual - expected) <= tolerance;
}

TEST_P(EachInstructionSet, MomentsEqualTheOracleHoweverTheBatchesAreCut) {
  EXPECT_TRUE(rc::check([&] {
    const std::size_t size = any_size(0, 700);
    const AnyValues values{size};
    Moments merged = kernels_->moments(values.data(), 0);
    in_any_pieces(0, size, [&](std::size_t begin, std::size_t end) {
      merged.merge(kernels_->moments(values.data() + begin, end - begin));
    });
    const Moments expected = scalar_oracle.moments(values.data(), size);
    RC_ASSERT(merged.count == size);
    RC_ASSERT(merged.min == expected.min);
    RC_ASSERT(merged.max == expected.max);
    RC_ASSERT(close(merged.m2, expected.m2, 1e-11 * expected.m2));
    if (size != 0)
      RC_ASSERT(close(merged.mean(), expected.mean(), 1e-14 * std::max(-expected.min, expected.max)));

    const Extremes range = kernels_->extremes(values.data(), size);
    RC_ASSERT(range.min == expected.min);
    RC_ASSERT(range.max == expected.max);
  }));
}

TEST_P(EachInstructionSet, RollingKernelsEqualTheOracleHoweverTheBatchesAreCut) {
  EXPECT_TRUE(rc::check([&] {
    const std::size_t size = any_size(2, 900);
    const std::size_t window = any_size(1, *rc::gen::element<std::size_t>(10, 600));
    const AnyValues values{size};
    in_any_pieces(1, size, [&](std::size_t begin, std::size_t end) {
      struct Results {
        std::vector<double> mean, variance, z, min, max;
      };
      const auto run = [&](const Kernels& kernels) {
        const std::vector<double> room(end - begin);
        Results results{room, room, room, room, room};
        const Rolling input{values.data(), begin, end, window};
        kernels.rolling_scores(input, results.mean.data(), results.variance.data(), results.z.data());
        kernels.rolling_extremes(input, results.min.data(), results.max.data());
        return results;
      };
      const Results actual = run(*kernels_);
      const Results expected = run(scalar_oracle);
      RC_ASSERT(actual.min == expected.min);
      RC_ASSERT(actual.max == expected.max);
      // The tolerances come from each window's own values: one that has left may leave no trace.
      for (std::size_t j = 0; j != end - begin; ++j) {
        RC_ASSERT(
            close(actual.mean[j], expected.mean[j], 1e-13 * std::max(-expected.min[j], expected.max[j])));
        RC_ASSERT(close(actual.variance[j], expected.variance[j], 1e-10 * expected.variance[j]));
        RC_ASSERT(close(actual.z[j], expected.z[j],
                        std::isinf(expected.z[j]) ? 0 : 1e-8 * (1 + std::abs(expected.z[j]))));
      }
    });
  }));
}

TEST_P(EachInstructionSet, FittedLineEqualsTheOracle) {
  EXPECT_TRUE(rc::check([&] {
    const std::size_t size = any_size(1, 500);
    const AnyValues x{size};
    const AnyValues y{size};
    const Moments of_x = scalar_oracle.moments(x.data(), size);
    const Moments of_y = scalar_oracle.moments(y.data(), size);
    const Line actual = kernels_->fit_line(x.data(), y.data(), size);
    if (of_x.m2 == 0 || of_y.m2 == 0) {
      RC_ASSERT(actual.slope == 0.0);
      RC_ASSERT(actual.r_squared == 0.0);
      return;
    }
    const Line expected = scalar_oracle.fit_line(x.data(), y.data(), size);
    const double steepest = std::sqrt(of_y.m2 / of_x.m2);
    RC_ASSERT(close(actual.slope, expected.slope, 1e-11 * steepest));
    RC_ASSERT(close(actual.intercept, expected.intercept,
                    1e-11 * (std::max(-of_y.min, of_y.max) + steepest * std::abs(of_x.mean()))));
    RC_ASSERT(close(actual.r_squared, expected.r_squared, 1e-11));
  }));
}

TEST_P(EachInstructionSet, CorrelationsEqualTheOracle) {
  EXPECT_TRUE(rc::check([&](std::uint64_t seed) {
    const auto size = *rc::gen::inRange<std::size_t>(1, 300);
    const std::vector<double> x = test::gaussian(size, seed);
    std::vector<double> y = test::gaussian(size, seed + 1, 100);
    const double coupling = *rc::gen::element(-3.0, 0.0, 0.5);
    for (std::size_t i = 0; i != size; ++i) y[i] += coupling * x[i];
    RC_ASSERT(std::abs(kernels_->correlation(x.data(), y.data(), size) -
                       scalar_oracle.correlation(x.data(), y.data(), size)) < 1e-10);

    std::vector<double> actual(*rc::gen::inRange<std::size_t>(0, size + 1));
    std::vector<double> expected = actual;
    kernels_->autocorrelation(x.data(), size, actual.size(), actual.data());
    scalar_oracle.autocorrelation(x.data(), size, actual.size(), expected.data());
    RC_ASSERT(testing::Value(actual, testing::Pointwise(testing::DoubleNear(1e-12), expected)));
  }));
  const std::array x{1.0, -1.0, 2.0, -2.0};
  const std::array y{1.0, 2.0, 3.0, 4.0};
  std::array<double, 3> lags{};
  kernels_->autocorrelation(x.data(), x.size(), lags.size(), lags.data());
  EXPECT_THAT(lags, testing::Pointwise(testing::DoubleEq(), {1.0, -0.7, 0.4}));
  EXPECT_NEAR(kernels_->correlation(x.data(), y.data(), x.size()), -3 / std::sqrt(50.0), 1e-15);
}

TEST_P(EachInstructionSet, BucketsEqualTheOracleForAnyNormalDouble) {
  EXPECT_TRUE(rc::check([&] {
    std::mt19937_64 random{*rc::gen::arbitrary<std::uint64_t>()};
    const std::size_t skipped = any_size(0, 7);
    std::vector<double> values(skipped + any_size(0, 300));
    for (double& value : values) {
      do value = __builtin_bit_cast(double, random());
      while (!std::isnormal(value));
    }
    const std::size_t size = values.size() - skipped;
    std::vector<std::int64_t> actual(size);
    std::vector<std::int64_t> expected(size);
    kernels_->bucket_indices(values.data() + skipped, size, actual.data());
    scalar_oracle.bucket_indices(values.data() + skipped, size, expected.data());
    RC_ASSERT(actual == expected);
  }));
}

TEST_P(EachInstructionSet, BucketsIncludeTheirUpperBound) {
  const auto bucket = [&](double value) {
    std::int64_t index = 0;
    kernels_->bucket_indices(&value, 1, &index);
    return index;
  };
  for (int exponent = -1022; exponent <= 1023; ++exponent) {
    const double power = std::ldexp(1.0, exponent);
    ASSERT_EQ(bucket(power), 64 * exponent - 1);
    ASSERT_EQ(bucket(std::nextafter(power, 2 * power)), 64 * exponent);
  }
  for (int i = 1; i != 64; ++i) {
    EXPECT_EQ(bucket(std::exp2(i / 64.0) * (1 - 1e-13)), i - 1);
    EXPECT_EQ(bucket(std::exp2(i / 64.0) * (1 + 1e-13)), i);
  }
  EXPECT_EQ(bucket(std::numeric_limits<double>::max()), 64 * 1024 - 1);
}

// NIST's Statistical Reference Datasets: certified values in the first 60 lines, then the data.
struct Certified {
  explicit Certified(const std::string& name) {
    std::ifstream file{*test::data_folder() / "nist" / (name + ".dat")};
    std::string line;
    for (int i = 0; i != 60 && std::getline(file, line); ++i) header += line + '\n';
    for (double value = 0; file >> value;) data.push_back(value);
  }

  double after(const std::string& label) const {
    return std::stod(header.substr(header.find(label) + label.size()));
  }

  std::string header;
  std::vector<double> data;
};

double digits(double actual, double certified) {
  return -std::log10(std::abs(actual - certified) / std::abs(certified));
}

TEST_P(EachInstructionSet, MeanAndDeviationMatchNist) {
  REQUIRE_TEST_DATA();
  for (const char* name :
       {"Lew", "Lottery", "Mavro", "Michelso", "NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4", "PiDigits"}) {
    const Certified set{name};
    for (const std::size_t batch : {1U, 7U, 128U}) {
      test::Replay replay{{}, *kernels_};
      for (std::size_t i = 0; i != set.data.size(); ++i) {
        replay.value("y", set.data[i]);
        if ((i + 1) % batch == 0) replay.tick(0, true);
      }
      const Statistics total = replay.snapshot().series.at(0).total;
      EXPECT_GE(digits(total.mean, set.after("ybar:")), 14) << name << " in batches of " << batch;
      EXPECT_GE(digits(total.stddev, set.after(" s:")), 8) << name << " in batches of " << batch;
    }
  }
}

TEST_P(EachInstructionSet, TrendMatchesNistNorris) {
  REQUIRE_TEST_DATA();
  const Certified set{"Norris"};
  std::array<std::vector<double>, 2> columns;  // y, x
  for (std::size_t i = 0; i != set.data.size(); ++i) columns[i % 2].push_back(set.data[i]);
  ASSERT_EQ(columns[1].size(), 36);
  const Line line = kernels_->fit_line(columns[1].data(), columns[0].data(), 36);
  EXPECT_GE(digits(line.slope, set.after(" B1  ")), 14);
  EXPECT_GE(digits(line.intercept, set.after(" B0  ")), 11);  // a small difference of two numbers near 420
  EXPECT_GE(digits(line.r_squared, set.after("R-Squared")), 14);
}

TEST(Kernels, TheWidestIsTheDefaultAndAnUnknownNameListsTheChoices) {
  EXPECT_EQ(&choose_kernels(""), supported_kernels().front());
  EXPECT_THAT([] { choose_kernels("mmx"); }, testing::ThrowsMessage<std::invalid_argument>(
                                                 testing::HasSubstr(supported_kernels().back()->name)));
}

}  // namespace
}  // namespace ringtap::simd
