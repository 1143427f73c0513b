// The Python names of a file's C functions, from the tables that define its modules and types.
#pragma once

#include "runtime/python/releases.h"
#include "runtime/python/static_data.h"

struct python_builtin {
    uint64_t elf_addr;
    char *name;
};

struct python_builtins {
    VEC(struct python_builtin) by_addr;
};

/** Whether @p file is the interpreter or an extension module. No other has built-in functions. */
bool python_builtins_are_in(const struct runtime_file *file);

struct python_builtins python_builtins_read(const struct static_data *data,
                                            const struct python_release *release);
void python_builtins_deinit(struct python_builtins *builtins);

/** The name of the function that starts at an address, such as "list.sort", or NULL. */
const char *python_builtins_name(const struct python_builtins *builtins, uint64_t elf_addr);
