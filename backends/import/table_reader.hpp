// Reading a user's file, which is CSV, JSON or a log, as a stream of samples.
#pragma once

#include "import/receiver.hpp"

namespace ringtap::importing {

// Gives `receiver` each number, row by row, in the file's order. Returns notes on all that it left out.
// Throws InputError.
std::vector<std::string> read_table(Input& input, std::optional<char> decimal_mark, SampleReceiver& receiver);

}  // namespace ringtap::importing
