// The Dart VM. Its functions are machine code on the native stack, so no reader has to find them.
#pragma once

#include "runtime/runtime.h"

/** Has the VM write a perf map. */
#define DART_SYMBOLS_FLAG "--generate-perf-events-symbols"

/** Every snapshot exports this. */
#define DART_SNAPSHOT_SYMBOL "_kDartIsolateSnapshotInstructions"

struct dart_facts {
    char version[32];
    bool is_supported;
    bool is_precompiled; // It has no compiler, and runs only snapshots.
};

/** False unless @p file holds the VM. */
bool dart_examine_vm(const struct runtime_file *file, struct dart_facts *out);

extern const struct runtime_type dart_runtime;
