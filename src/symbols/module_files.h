// The files that can give names to a module. Each is known to belong to the code that ran.
#pragma once

#include "profile/profile.h"
#include "symbols/elf_file.h"

/** Any of the files may be NULL. */
struct module_files {
    const char *path;
    bool is_vdso;
    struct elf_file *code;       // the module itself
    struct elf_file *debug;      // its split debug file
    struct elf_file *mini_debug; // the symbols that it carries in .gnu_debugdata
    bool owns_code;
};

/** @p borrowed is the file that was opened while the module ran, or NULL. Notes what is lost. */
void module_files_init(struct module_files *files, struct profile *profile, uint32_t module,
                       struct elf_file *borrowed);

void module_files_deinit(struct module_files *files);
