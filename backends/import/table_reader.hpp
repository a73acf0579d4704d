// Reading a user's file, CSV or JSON, in constant memory, as a stream of samples.
#pragma once

#include "import/input.hpp"
#include "import/sample_receiver.hpp"

namespace ringtap::importing {

// Gives `receiver` each number, row by row, in the file's order. Returns notes on all that it left out.
// Throws InputError.
std::vector<std::string> read_table(Input& input, std::optional<char> decimal_mark, SampleReceiver& receiver);

}  // namespace ringtap::importing
