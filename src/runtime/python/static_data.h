// A file's initialized variables, with their pointers as the loader would set them at address 0.
// Unlike the process's own copy, this is there after the process has gone.
#pragma once

#include "runtime/runtime.h"

struct static_section {
    uint64_t addr;
    uint64_t *words;
    size_t count;
};

struct static_data {
    const struct runtime_file *file;
    struct static_section sections[2];
};

/** Borrows @p file. */
struct static_data static_data_read(const struct runtime_file *file);
void static_data_deinit(struct static_data *data);

/** The word at an address, or 0 if there is none. */
uint64_t static_data_word(const struct static_data *data, uint64_t addr);

/** The string at an address if it is a short, dotted identifier, or NULL. It is the file's. */
const char *static_data_name(const struct static_data *data, uint64_t addr);
