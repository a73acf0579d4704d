// A sink that appends each serious anomaly to a file as one line of JSON, for a log shipper to pick up.
#include <cmath>
#include <fstream>
#include <iostream>

#include <ringtap/ringtap.hpp>

class AnomalyFile final : public ringtap::Sink {
 public:
  explicit AnomalyFile(std::string path)
      : Sink{{.name = "anomaly_file", .anomalies = ringtap::Severity::high}}, path_{std::move(path)} {}

  // Anomalies are rare, so the file is opened for each one. That also survives log rotation.
  void on_anomaly(const ringtap::Anomaly& anomaly) override {
    std::ofstream file{path_, std::ios::app};
    file << ringtap::to_json(anomaly) << std::endl;
    if (!file) throw std::runtime_error{"cannot write " + path_};
  }

 private:
  std::string path_;
};

int main(int argc, char** argv) {
  ringtap::Monitor monitor;
  auto sink = monitor.attach_sink(std::make_shared<AnomalyFile>(argc > 1 ? argv[1] : "anomalies.jsonl"));

  for (int step = 0; step < 100; ++step) RINGTAP_VALUE("reward", step == 42 ? std::nan("") : 0.5, step);
  std::cout << to_string(monitor.flush()) << '\n';
}
