// Reading the scalars of TensorBoard's event files, as PyTorch, TensorFlow and ringtap write them.
#pragma once

#include <map>

#include "import/input.hpp"
#include "import/receiver.hpp"

namespace ringtap::importing {

bool is_event_file(std::string_view start) noexcept;

// Of a directory and all under it, by the folder relative to it, and in the order in which they were written.
std::map<std::string, std::vector<std::filesystem::path>> find_event_files(
    const std::filesystem::path& directory);

// For the files of one of TensorBoard's runs, which is one folder.
class EventFileReader {
 public:
  explicit EventFileReader(SampleReceiver& receiver) noexcept : receiver_{receiver} {}

  // Returns notes on all that it left out. Throws InputError.
  std::vector<std::string> read(Input& input);

 private:
  struct Tag {
    bool holds_scalars = false;  // only a tag's first tensor need say so
    std::optional<std::size_t> series{};
  };

  void read_event(std::string_view message);
  void read_value(std::string_view message, std::int64_t step, std::optional<std::int64_t> time);

  SampleReceiver& receiver_;
  std::map<std::string, Tag, std::less<>> tags_;
  std::uint64_t others_ = 0;  // values that are no scalars
  std::string first_other_;
};

}  // namespace ringtap::importing
