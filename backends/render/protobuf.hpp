// Writing protobuf messages, with protozero.
#pragma once

#include <string_view>

#include <protozero/pbf_writer.hpp>

#include "core/text.hpp"

namespace ringtap::render {

using Message = protozero::pbf_writer;
using FieldNumber = protozero::pbf_tag_type;

// A parser refuses a whole message for one string that is not UTF-8.
inline void add_text(Message& message, FieldNumber field, std::string_view text) {
  message.add_string(field, core::printable_lines(text));
}

// Calls fill(inner). The inner message is left out if it stays empty.
template <class Fill>
void add_message(Message& message, FieldNumber field, Fill fill) {
  Message inner{message, field};
  fill(inner);
}

}  // namespace ringtap::render
