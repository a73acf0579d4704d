// Options from keyword arguments.
#pragma once

#include <ringtap/options.hpp>

#include "interpreter.hpp"

namespace ringtap::python {

// None leaves an option as it is. Raises TypeError or ValueError, which name the option.
Options with_keywords(Options options, const nb::dict& keywords);

}  // namespace ringtap::python
