// The memory into which the host writes strings and lists.

#include <stdlib.h>
#include <string.h>

#include "abi.h"

void *sg_allocate(size_t size) {
    void *memory = size < SIZE_MAX ? calloc(size + 1, 1) : NULL;
    if (!memory) abort();
    return memory;
}

// `calloc` aligns enough for every WIT type.
__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, size_t old_size, size_t align, size_t size) {
    (void)align;
    void *memory = sg_allocate(size);
    if (old_size) {
        memcpy(memory, old, old_size < size ? old_size : size);
        free(old);
    }
    return memory;
}
