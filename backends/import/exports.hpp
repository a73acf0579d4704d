// What is particular to the files of known tools: Weights & Biases, MLflow, nvidia-smi, logs of requests.
#pragma once

#include "import/columns.hpp"

namespace ringtap::importing {

// For columns that have their plain roles.
void recognise_exports(Columns& columns, std::span<const Row> rows);

}  // namespace ringtap::importing
