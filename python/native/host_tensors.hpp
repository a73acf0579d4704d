// Reading a CPU tensor through PyTorch's stable C interface, which is looked up at run time. DLPack's export
// will not do, as it leaves out the bit which says that a view is negated.
#pragma once

#include "interpreter.hpp"

namespace ringtap::python {

// The float or int of a torch.Tensor or a Parameter whose one number lies plainly in the host's memory, and
// fits the field. A null object for all else, which is left to hooks.read_number: subclasses, other devices,
// rare layouts and dtypes, mistakes, and PyTorch before 2.16.
nb::object read_host_tensor(nb::handle value, FieldType type);

}  // namespace ringtap::python
