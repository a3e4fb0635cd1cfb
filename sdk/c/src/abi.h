// The component model's canonical ABI: a record is passed as its scalars, up to 16 and else by pointer, and a result
// comes back through memory. `jco new` checks each signature against the WIT.

#ifndef SANDGATE_ABI_H
#define SANDGATE_ABI_H

#include "sandgate.h"

#define IMPORT(interface, name) __attribute__((import_module("sandgate:plugin/" interface "@0.1.0"), import_name(name)))
#define EXPORT(interface, name) __attribute__((export_name("sandgate:plugin/" interface "@0.1.0#" name)))

// The types of the scalars that stand for a string or a list, and for an optional string.
#define SLICE const void *, size_t
#define OPTION bool, SLICE

// Zeroed memory, with one byte to spare for a NUL. It traps when there is none.
void *sg_allocate(size_t size);

#endif
