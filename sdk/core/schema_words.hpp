// What the command, event lines and Python call the values of a schema's enumerations, in their order.
#pragma once

#include <array>

namespace ringtap::core {

inline constexpr std::array type_names{"integer", "real",  "duration", "flag",
                                       "text",    "label", "series",   "tags"};
inline constexpr std::array role_names{"attribute", "measurement", "label", "step"};
inline constexpr std::array level_names{"debug", "info", "warning", "error"};

}  // namespace ringtap::core
