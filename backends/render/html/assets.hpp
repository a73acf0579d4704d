// page.html, with its styles and scripts in it, cut in two where the data goes. CMake writes the definitions.
#pragma once

namespace ringtap::render {

extern const char* const page_before_data;
extern const char* const page_after_data;

}  // namespace ringtap::render
