// The modules that the dynamic loader has loaded into this process, found without its lock.
// All but loaded_prepare() and loaded_begin_unload() is async-signal-safe.
#pragma once

#include <link.h>

#include "base/build_id.h"
#include "cfi/go_table.h"
#include "cfi/table.h"

/** One executable segment of a module. */
struct loaded_code {
    uint64_t start, end; // whole pages
    uint64_t file_offset;
    uint64_t bias;      // a run-time address minus the file's own
    uint64_t base_addr; // the file's own, of its first segment
    const char *path;
    struct build_id build_id;
    bool is_permanent;    // it cannot be unloaded
    uint64_t fingerprint; // of the module, wherever it is loaded
    uint64_t instance;    // differs for any other code that has been at this address
    struct cfi_table table;
    const struct go_table *go; // or NULL
    uint64_t entry;
    struct cursor entry_code;
};

enum loaded_result {
    LOADED_CODE,
    LOADED_DATA,
    LOADED_NOTHING,
};

/** Learns about the program itself. */
void loaded_prepare(void);

const char *loaded_program_path(void);

/** Whether it has a loader but needs no library. Go then takes the thread pointer for itself. */
bool loaded_program_is_freestanding(void);

/**
 * Code that a thread is really running cannot be unloaded. Before looking up an address that is a
 * mere guess, take a hold.
 */
enum loaded_result loaded_find(uint64_t addr, struct loaded_code *out);

/** Whether the loader has anything at @p addr. This reads no module, and needs no hold. */
bool loaded_covers(uint64_t addr);

/** Keeps dlclose() waiting until loaded_release(). False if a library is being unloaded now. */
bool loaded_hold(void);
void loaded_release(void);

// These bracket a call of dlclose(). The first waits for the walks that hold libraries.
void loaded_begin_unload(void);
void loaded_end_unload(void);

/** In a forked child, no other thread holds or unloads anything. */
void loaded_after_fork(void);
