// Reading a CPU tensor through PyTorch's stable C interface, which is looked up at run time.
//
// DLPack would cost less, and be wrong: it leaves out a view's negative bit, and gives an address also for a
// tensor that has no memory. PyTorch's own item() knows every kind.
#pragma once

#include "interpreter.hpp"

namespace ringtap::python {

// As hooks.read_number, for a torch.Tensor or a Parameter that is on the CPU and fits the field. A null
// object for all else, which is left to that hook: subclasses, other devices, mistakes, and PyTorch
// before 2.14.
nb::object read_host_tensor(nb::handle value, FieldType type, bool is_wanted);

}  // namespace ringtap::python
