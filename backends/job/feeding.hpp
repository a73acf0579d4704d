// Feeding one recorded process to a pipeline.
#pragma once

#include "pipeline/pipeline.hpp"
#include "recording/stream_reader.hpp"

namespace ringtap::job {

// All that is left in the reader, with the settings that the process had. It calls `on_block` after each.
void feed_stream(recording::StreamReader& reader, const Properties& properties,
                 const core::Catalogue& catalogue, pipeline::Pipeline& pipeline,
                 const std::function<void()>& on_block);

}  // namespace ringtap::job
