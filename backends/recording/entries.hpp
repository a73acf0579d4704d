// Writing entries: a stream's properties, and the definitions that give its ids their meaning.
//
//   entry: kind u8, length u32, then that many bytes        text: length u16, then that many bytes
//
// The Translator reads them. It skips kinds that it does not know, and bytes after the parts that it does.
#pragma once

#include <string>

#include "recording/format.hpp"

namespace ringtap::recording {

void add_property(std::string_view key, std::string_view value, std::string& out);

// Of a schema, a label, a series or an experiment.
void add_definition(EntryKind kind, std::uint32_t id, const core::Catalogue& catalogue, std::string& out);

}  // namespace ringtap::recording
