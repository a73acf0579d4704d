// Reading tables and workloads: CSV files with the columns op, dtype and shapes, as users save them.
#pragma once

#include <filesystem>

#include <ringtap/operator_model.hpp>

namespace ringtap::opmodel {

inline constexpr std::size_t max_rows = 250'000;  // at about 700 bytes each

struct WorkloadRow {
  op::Call call;
  std::uint64_t count = 1;
  std::uint64_t line = 0;  // 0 if it is from no file
};

// A `decimal_mark` settles what would otherwise be worked out. Both throw importing::InputError.
std::vector<op::Measurement> read_measurements(const std::filesystem::path& path,
                                               std::optional<char> decimal_mark = {});
std::vector<WorkloadRow> read_workload(const std::filesystem::path& path, std::vector<std::string>& notes);

// Throws std::invalid_argument if a table cannot hold it.
void check(const op::Measurement& measurement);

}  // namespace ringtap::opmodel
