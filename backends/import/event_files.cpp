#include "import/event_files.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <boost/crc.hpp>
#include <protozero/pbf_reader.hpp>

#include "core/format.hpp"
#include "core/text.hpp"
#include "import/tfevents.hpp"

namespace ringtap::importing {
namespace {

namespace fs = std::filesystem;
using protozero::pbf_reader;
using protozero::tag_and_type;
using Wire = protozero::pbf_wire_type;

// Longer ones hold a graph or an image, and are passed over unread.
constexpr std::uint64_t longest_record = std::uint64_t{16} << 20U;
constexpr std::size_t most_tags = 65'536;

// Of tensor.proto and types.proto.
namespace tensor {
constexpr tfevents::FieldNumber type = 1, content = 4, floats = 5, doubles = 6, ints = 7, int64s = 10,
                                halves = 13;
enum Type : std::int32_t { float32 = 1, float64 = 2, int32 = 3, int64 = 9, bfloat16 = 14, float16 = 19 };
}  // namespace tensor

template <class Number>
Number load(std::string_view bytes) noexcept {
  Number number{};
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

bool has_checksum(std::string_view bytes) noexcept {
  const std::size_t size = bytes.size() - tfevents::checksum_bytes;
  return tfevents::checksum(bytes.substr(0, size)) == load<std::uint32_t>(bytes.substr(size));
}

double from_float16(std::uint16_t bits) noexcept {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction != 0 ? NAN : INFINITY)
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

// A tensor has its element as bytes, or in a packed list of its type. A zero may be left out altogether.
std::optional<double> scalar_in(std::string_view message) {
  std::int32_t type = 0;
  std::uint64_t bits = 0;
  for (pbf_reader reader{message.data(), message.size()}; reader.next();) {
    switch (reader.tag_and_type()) {
      case tag_and_type(tensor::type, Wire::varint): type = reader.get_enum(); break;
      case tag_and_type(tensor::content, Wire::length_delimited):
      case tag_and_type(tensor::floats, Wire::length_delimited):
      case tag_and_type(tensor::doubles, Wire::length_delimited):
        bits = load<std::uint64_t>(reader.get_string());
        break;
      case tag_and_type(tensor::ints, Wire::length_delimited):
      case tag_and_type(tensor::int64s, Wire::length_delimited):
      case tag_and_type(tensor::halves, Wire::length_delimited):
        for (const std::uint64_t element : reader.get_packed_uint64()) bits = element;
        break;
      default: reader.skip();
    }
  }
  switch (type) {
    case tensor::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case tensor::float64: return std::bit_cast<double>(bits);
    case tensor::int32: return static_cast<std::int32_t>(bits);
    case tensor::int64: return static_cast<double>(static_cast<std::int64_t>(bits));
    case tensor::bfloat16: return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16U));
    case tensor::float16: return from_float16(static_cast<std::uint16_t>(bits));
    default: return std::nullopt;
  }
}

std::string_view view_of(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

// SummaryMetadata.plugin_data.plugin_name
bool is_of_scalars_plugin(pbf_reader metadata) {
  if (!metadata.next(1, Wire::length_delimited)) return false;
  pbf_reader plugin = metadata.get_message();
  return plugin.next(1, Wire::length_delimited) && view_of(plugin) == "scalars";
}

// An input's bytes, in stretches of any length.
class Bytes {
 public:
  explicit Bytes(Input& input) noexcept : input_{input} {}

  std::uint64_t offset() const noexcept { return offset_; }

  // Returns false if the input ends first. A stretch that is not kept is empty.
  bool read(std::uint64_t count, bool keeps) {
    stretch_.clear();
    while (count != 0) {
      if (piece_.empty()) piece_ = input_.next();
      if (piece_.empty()) return false;
      const std::string_view part = piece_.substr(0, count);
      if (keeps) stretch_ += part;
      piece_.remove_prefix(part.size());
      offset_ += part.size();
      count -= part.size();
    }
    return true;
  }

  const std::string& stretch() const noexcept { return stretch_; }

 private:
  Input& input_;
  std::string_view piece_;
  std::string stretch_;
  std::uint64_t offset_ = 0;
};

}  // namespace

// CRC32C, masked.
std::uint32_t tfevents::checksum(std::string_view bytes) noexcept {
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xa282ead8;
}

bool is_event_file(std::string_view start) noexcept {
  return start.size() >= tfevents::header_bytes && has_checksum(start.substr(0, tfevents::header_bytes));
}

std::map<std::string, std::vector<fs::path>> find_event_files(const fs::path& directory) {
  std::map<std::string, std::vector<fs::path>> runs;
  for (const auto& entry :
       fs::recursive_directory_iterator{directory, fs::directory_options::skip_permission_denied}) {
    if (entry.path().filename().native().find("tfevents") != std::string::npos && entry.is_regular_file())
      runs[entry.path().lexically_relative(directory).parent_path()].push_back(entry.path());
  }
  for (auto& [folder, files] : runs) std::ranges::sort(files);
  return runs;
}

std::vector<std::string> EventFileReader::read(Input& input) {
  std::vector<std::string> notes;
  std::uint64_t damaged = 0;
  std::uint64_t whole_bytes = 0;
  Bytes bytes{input};
  bool is_header_sound = true;
  for (; bytes.read(tfevents::header_bytes, true) && (is_header_sound = has_checksum(bytes.stretch()));
       whole_bytes = bytes.offset()) {
    const auto length = std::min(load<std::uint64_t>(bytes.stretch()), std::uint64_t{1} << 62U);
    if (!bytes.read(length + tfevents::checksum_bytes, length <= longest_record)) break;
    try {
      if (length > longest_record) {
        if (others_++ == 0) first_other_ = "a record of over 16 MiB";
      } else if (has_checksum(bytes.stretch())) {
        read_event(std::string_view{bytes.stretch()}.substr(0, length));
      } else {
        ++damaged;
      }
    } catch (const protozero::exception&) {
      ++damaged;
    }
  }
  if (bytes.offset() != whole_bytes || damaged != 0) receiver_.note_gap();
  if (bytes.offset() != whole_bytes) {
    notes.push_back((is_header_sound ? "it is cut short, or still being written, at byte "
                                     : "it is damaged, and cannot be read past byte ") +
                    core::format_count(whole_bytes));
  }
  if (damaged != 0)
    notes.push_back(core::count_of(damaged, "damaged record is", "damaged records are") + " left out");
  if (others_ != 0) {
    notes.push_back(core::count_of(std::exchange(others_, 0), "value that is no scalar is",
                                   "values that are no scalars are") +
                    " left out, such as " + first_other_);
  }
  return notes;
}

void EventFileReader::read_event(std::string_view message) {
  constexpr double latest_seconds = 9e9;  // that nanoseconds can hold
  double seconds = 0;
  std::int64_t step = 0;
  pbf_reader summary;
  for (pbf_reader event{message.data(), message.size()}; event.next();) {
    switch (event.tag_and_type()) {
      case tag_and_type(tfevents::wall_time, Wire::fixed64): seconds = event.get_double(); break;
      case tag_and_type(tfevents::step, Wire::varint): step = event.get_int64(); break;
      case tag_and_type(tfevents::summary, Wire::length_delimited): summary = event.get_message(); break;
      default: event.skip();
    }
  }
  std::optional<std::int64_t> time;
  if (seconds > 0 && seconds < latest_seconds) time = static_cast<std::int64_t>(seconds * 1e9);
  while (summary.next(tfevents::value, Wire::length_delimited)) read_value(view_of(summary), step, time);
}

void EventFileReader::read_value(std::string_view message, std::int64_t step,
                                 std::optional<std::int64_t> time) {
  std::string name;
  std::optional<double> value;
  std::string_view tensor;
  bool says_scalars = false;
  for (pbf_reader reader{message.data(), message.size()}; reader.next();) {
    switch (reader.tag_and_type()) {
      case tag_and_type(tfevents::tag, Wire::length_delimited):
        name = core::shorten(view_of(reader), detail::max_name_bytes);
        break;
      case tag_and_type(tfevents::simple_value, Wire::fixed32): value = reader.get_float(); break;
      case tag_and_type(tfevents::tensor, Wire::length_delimited): tensor = view_of(reader); break;
      case tag_and_type(tfevents::metadata, Wire::length_delimited):
        says_scalars = is_of_scalars_plugin(reader.get_message());
        break;
      default: reader.skip();
    }
  }
  if (name.starts_with(tfevents::anomaly_prefix)) return;  // our own findings, which are found anew

  Tag& tag = tags_[name];
  if (tags_.size() > most_tags) throw InputError{"there are more tags than the limit of 65,536"};
  tag.holds_scalars |= says_scalars;
  if (!value && tag.holds_scalars) value = scalar_in(tensor);
  if (!value) {
    if (others_++ == 0) first_other_ = core::quote(name);
    return;
  }
  if (!tag.series) tag.series = receiver_.add_series({name, {}}, {});
  receiver_.add_sample(*tag.series, *value, step, time, false);
}

}  // namespace ringtap::importing
