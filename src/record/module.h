// The files that targets run code from, held open from the moment that they are first seen.
#pragma once

#include "base/key_set.h"
#include "engine/event.h"
#include "profile/profile.h"
#include "runtime/runtime.h"
#include "symbols/unwind_tables.h"

struct module {
    uint32_t id; // no other has it, or ever will: engines keep rules under it
    enum module_kind kind;
    char *path;
    struct build_id build_id;
    struct elf_file *file;       // NULL unless the kind is MODULE_ELF
    uint32_t row;                // in the profile, or PROFILE_NONE until a frame needs it
    struct cairn_error *problem; // why it is MODULE_MISSING, if known; noted with its row

    uint64_t device, inode;
    size_t snapshot_size;    // if its file is a private copy
    unsigned idle_sweeps;    // see module_set_sweep()
    struct module *embedded; // the Dart snapshot at the end of its file, once that is mapped
    struct elf_file *debug_file;
    struct unwind_tables *tables; // see module_tables()
    uint64_t miss_count;          // how often the engine has lacked a page of its rules

    // For the runtimes.
    bool is_examined;
    bool is_frugal; // as its set is
    void *runtime_facts[RUNTIME_KIND_COUNT];
    struct runtime_memo runtime_memos[RUNTIME_KIND_COUNT];
    struct key_set probed_addrs;
    VEC(uint64_t) function_starts; // of those
};

/** A name under which a module was seen, and since when. */
struct module_alias {
    char *path;
    uint64_t time_ns;
    struct module *module; // NULL: from then on, we do not know what the path holds
};

/** All zeros is the empty set. */
struct module_set {
    VEC(struct module *) modules;
    struct index by_file;
    VEC(struct module_alias) aliases;
    struct index by_alias;
    uint32_t next_id;
    uint64_t snapshot_bytes;
    bool is_frugal;            // It makes few private copies, and keeps few pages.
    uint64_t past_end_unix_ns; // If not 0, the processes are a recording's, which ended by then.
};

void module_set_deinit(struct module_set *set);

/** Finds or opens the module that an EVENT_MAP maps. It has no file if that is out of reach.
 * @p root is as for module_file_open(). */
struct module *module_set_find(struct module_set *set, const struct event *event,
                               struct root **root);

/** The module that holds @p file_offset of @p outer: itself, or one within. Adjusts the offset. */
struct module *module_set_descend(struct module_set *set, struct module *outer,
                                  uint64_t *file_offset);

/** Takes in the file of an EVENT_FILE, for the mapping that is to follow. */
void module_set_pin(struct module_set *set, const struct event *event);

/** A module that is not a file, such as the kernel. */
struct module *module_set_fileless(struct module_set *set, enum module_kind kind, const char *path);

/**
 * Frees the modules whose `idle_sweeps` has not been set to 0 since @p max_idle calls ago, and
 * gives back the pages of the others' files. If it has not been since the last call, a module goes
 * at once if it is a copy, is deleted, or is among too many. Returns whether it has freed any.
 */
bool module_set_sweep(struct module_set *set, unsigned max_idle);

/** The file of a row of the profile, or NULL: a symbols_source, whose context is the set. */
struct elf_file *module_set_lend_file(void *context, uint32_t row);

/** The CFI of a module that has a file. */
struct unwind_tables *module_tables(struct module *module);

/** The module's row in @p profile, which is added at the first call. */
uint32_t module_row(struct module *module, struct profile *profile);
