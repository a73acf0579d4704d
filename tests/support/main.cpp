#include <cstdlib>

#include <gmock/gmock.h>

int main(int argc, char** argv) {
  // Property tests are seeded. To explore, set RC_PARAMS to another seed and a larger max_success.
  setenv("RC_PARAMS", "seed=1 max_success=100", 0);  // NOLINT(concurrency-mt-unsafe)
  testing::InitGoogleMock(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  return RUN_ALL_TESTS();
}
