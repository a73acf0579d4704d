// Prints the anomalies of a recording, of any number of ranks, or of a CSV or JSON file.
#include <iostream>

#include <ringtap/ringtap.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument{"usage: read_recording PATH"};
  const ringtap::Snapshot report = ringtap::analyze(argv[1]);
  for (const ringtap::Anomaly& anomaly : report.anomalies)
    std::cout << to_string(anomaly.severity) << ": " << anomaly.message << '\n';
  for (const std::string& note : report.notes) std::cerr << "note: " << note << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
