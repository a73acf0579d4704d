// page.html, with its styles and scripts in it, cut in two where the data goes. CMake writes the definitions.
#pragma once

namespace ringtap::report {

extern const char* const page_before_data;
extern const char* const page_after_data;

}  // namespace ringtap::report
