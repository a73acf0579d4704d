// Drawing `top`: a frame as plain text, and frames on a terminal until the user leaves.
#pragma once

#include <functional>

#include "top/frame.hpp"

namespace ringtap::top {

// With at most `height` lines.
std::string plain_text(const Frame& frame, std::size_t width, std::size_t height = std::string::npos);

// Of standard output; 80 by 24 if that is no terminal.
std::pair<std::size_t, std::size_t> terminal_size() noexcept;

// A build has one of two: with FTXUI, or else by redrawing the plain text. It asks for a frame this often.
void show(const std::function<Frame()>& next_frame, std::chrono::milliseconds interval);

}  // namespace ringtap::top
