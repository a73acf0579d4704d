// A user's C++ extension. With a second C++ runtime in the wheel, the count of exceptions would go wrong.
#include <exception>
#include <iostream>
#include <stdexcept>

#include <ringtap/ringtap.hpp>

namespace {

struct InFlight {
  int& count;
  ~InFlight() { count = std::uncaught_exceptions(); }
};

}  // namespace

extern "C" void work() {
  RINGTAP_VALUE("from_cpp", 4);
  int in_flight = 0;
  try {
    const InFlight witness{in_flight};
    const ringtap::Monitor second;
  } catch (const std::logic_error&) {
    std::cout << "a second Monitor: logic_error, " << in_flight << " in flight, then "
              << std::uncaught_exceptions() << '\n';
  }
  try {
    static_cast<void>(ringtap::analyze("missing.csv"));
  } catch (const std::runtime_error&) {
    std::cout << "a missing file: runtime_error\n";
  }
  std::cout.flush();
}
