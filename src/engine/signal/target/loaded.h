// The modules that the dynamic loader has loaded into this process, found without its lock.
// All but loaded_prepare() and loaded_begin_unload() is async-signal-safe.
#pragma once

#include <link.h>

#include "base/build_id.h"
#include "cfi/table.h"

/** One executable segment of a module. */
struct loaded_code {
    uint64_t start, end; // whole pages
    uint64_t file_offset;
    const char *path;
    struct build_id build_id;
    uint64_t fingerprint; // of the module, wherever it is loaded
    uint64_t instance;    // differs for any other code that has been at this address
    struct cfi_table table;
    uint64_t entry;
    struct cursor entry_code;
};

enum loaded_result {
    LOADED_CODE,
    LOADED_DATA,
    LOADED_NOTHING,
    LOADED_BUSY, // a library is being unloaded, so its memory cannot be relied on
};

/** Keeps libraries from being unloaded during a walk. All zeros holds nothing yet. */
struct loaded_hold {
    bool is_held;
};

/** Learns about the program itself. */
void loaded_prepare(void);

const char *loaded_program_path(void);

/** What is found stays valid until loaded_release(). */
enum loaded_result loaded_find(struct loaded_hold *hold, uint64_t addr, struct loaded_code *out);
void loaded_release(struct loaded_hold *hold);

// These bracket a call of dlclose(). The first waits for the walks that hold libraries.
void loaded_begin_unload(void);
void loaded_end_unload(void);

/** In a forked child, no other thread holds or unloads anything. */
void loaded_after_fork(void);
