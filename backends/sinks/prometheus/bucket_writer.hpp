// Writing a histogram's buckets as protobuf.
//
// They are nearly all of a scrape, and protozero's writer checks for room, and moves a nested message, for
// each few bytes. This makes room once, and has only what buckets need: fields 1 to 15, and messages of two
// numbers.
#pragma once

#include <bit>
#include <cstring>

#include <protozero/varint.hpp>

#include "render/protobuf.hpp"

namespace ringtap::sinks {

// Of the fields up to 15.
constexpr char tag_of(render::FieldNumber field, protozero::pbf_wire_type type) {
  return static_cast<char>(field << 3 | static_cast<render::FieldNumber>(type));
}

class BucketWriter {
 public:
  // It appends to `out`, which is whole again once this is destroyed.
  BucketWriter(std::string& out, std::size_t most_messages) : out_{out} {
    constexpr std::size_t most_bytes = 24;  // of a message with two numbers
    const std::size_t size = out.size();
    out.resize(size + most_messages * most_bytes);
    end_ = out.data() + size;
  }

  ~BucketWriter() { out_.erase(static_cast<std::size_t>(end_ - out_.data())); }

  BucketWriter(const BucketWriter&) = delete;
  BucketWriter& operator=(const BucketWriter&) = delete;

  void add_varint(std::uint64_t number) { end_ += protozero::add_varint_to_buffer(end_, number); }

  void add_varint(render::FieldNumber field, std::uint64_t number) {
    *end_++ = tag_of(field, protozero::pbf_wire_type::varint);
    add_varint(number);
  }

  void add_double(render::FieldNumber field, double number) {
    static_assert(std::endian::native == std::endian::little);
    *end_++ = tag_of(field, protozero::pbf_wire_type::fixed64);
    std::memcpy(end_, &number, sizeof number);
    end_ += sizeof number;
  }

  template <class Fill>
  void add_message(render::FieldNumber field, Fill fill) {
    *end_++ = tag_of(field, protozero::pbf_wire_type::length_delimited);
    char* const length = end_++;
    fill();
    *length = static_cast<char>(end_ - length - 1);
  }

 private:
  std::string& out_;
  char* end_;
};

}  // namespace ringtap::sinks
