// Dart, Python and Ruby have been detected by their readers. HotSpot has none, and is known by its
// file.
#include "record/jit_runtime.h"

#include "base/proc.h"
#include "record/lend.h"
#include "runtime/dart/dart.h"

static bool is_read(const struct runtimes *runtimes, enum runtime_kind kind)
{
    return runtimes->configs && runtimes->configs->of[kind].serial;
}

static const struct mapping *find_jvm(const struct space *space)
{
    VEC_FOR_EACH (mapping, &space->mappings)
        if (mapping->module->file && !strcmp(basename(mapping->module->path), "libjvm.so"))
            return mapping;
    return NULL;
}

void jit_runtime_update(struct jit_runtime *runtime, const struct runtimes *runtimes,
                        const struct space *space)
{
    const struct dart_facts *dart = runtimes->instances[RUNTIME_DART].facts;
    if (dart && dart->is_supported) {
        runtime->traits |= JIT_DART;
        runtime->compiles_dart = !dart->is_precompiled;
    }
    runtime->traits |= is_read(runtimes, RUNTIME_PYTHON) ? JIT_PYTHON_IS_READ : 0;
    runtime->traits |= is_read(runtimes, RUNTIME_RUBY) ? JIT_RUBY_IS_READ : 0;
    runtime->traits |= find_jvm(space) ? JIT_HOTSPOT : 0;
}

void jit_runtime_read_flags(struct jit_runtime *runtime, const struct space *space, uint32_t pid)
{
    if (!(runtime->traits & JIT_HOTSPOT) || runtime->has_asked_jvm)
        return;
    runtime->has_asked_jvm = true;
    const struct mapping *jvm = find_jvm(space);
    if (!jvm)
        return;
    struct runtime_file file = lend_file(jvm->module);
    uint64_t addr;
    uint8_t preserves;
    runtime->omits_frame_pointers =
        file.symbol(file.context, "PreserveFramePointer", true, &addr, NULL) &&
        proc_read_memory((pid_t)pid, addr + jvm->bias, &preserves, 1) && !preserves;
}

void jit_runtime_note_callers(const struct jit_runtime *runtime, struct profile *profile)
{
    if (runtime->omits_frame_pointers)
        profile_add_note(profile, "The callers of Java methods are guessed, and may be missing or "
                                  "wrong: the JVM was started without -XX:+PreserveFramePointer.");
}

void jit_runtime_note_names(const struct jit_runtime *runtime, struct profile *profile,
                            bool has_run_code)
{
    if (runtime->compiles_dart)
        profile_add_note(profile, "Dart code has no names: its VM was started without the flag for "
                                  "them. Start it as `dart " DART_SYMBOLS_FLAG " ...`.");
    else if ((runtime->traits & JIT_HOTSPOT) && has_run_code)
        profile_add_note(profile, "Java code has no names. Start the JVM with "
                                  "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                                  "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` "
                                  "before the recording ends.");
}
