// Reading the kernel's symbols in the background, and naming locations with them.
#include "symbols/kernel.h"

#include "base/boot_id.h"
#include "base/clock.h"
#include "base/thread.h"
#include "symbols/symbol_name.h"

static void *read_symbols(void *argument)
{
    struct kernel_symbols *symbols = argument;
    symbols->failure = kallsyms_read(&symbols->list, "/proc/kallsyms", symbols->lowest_addr,
                                     symbols->highest_addr);
    return NULL;
}

static void wait_for_reader(struct kernel_symbols *symbols)
{
    if (symbols->is_reading)
        pthread_join(symbols->reader, NULL);
    symbols->is_reading = false;
}

void kernel_symbols_want(struct kernel_symbols *symbols, const struct batch *batch)
{
    uint64_t lowest = batch->entries.items[0].address;
    uint64_t highest = batch->entries.items[batch->entries.count - 1].address;
    symbols->lowest_addr = symbols->is_wanted ? MIN(symbols->lowest_addr, lowest) : lowest;
    symbols->highest_addr = symbols->is_wanted ? MAX(symbols->highest_addr, highest) : highest;
    symbols->is_wanted = true;
}

/** Returns whether the list of an earlier profile will do. If not, it is dropped. */
static bool reuse_list(struct kernel_symbols *symbols)
{
    uint64_t now = clock_now_ns();
    if (symbols->read_ns &&
        (now - symbols->read_ns < symbols->lifetime_ns ||
         kallsyms_is_built_in(&symbols->list, symbols->lowest_addr, symbols->highest_addr)))
        return true;
    kallsyms_deinit(&symbols->list);
    symbols->list = (struct kallsyms){ 0 };
    error_release(&symbols->failure);
    symbols->failure = NULL;
    symbols->read_ns = now;
    symbols->lowest_addr = 0;
    symbols->highest_addr = UINT64_MAX;
    return false;
}

void kernel_symbols_start(struct kernel_symbols *symbols, const struct profile *profile)
{
    bool is_wanted = symbols->is_wanted;
    symbols->is_wanted = false;
    if (!is_wanted || (symbols->lifetime_ns && reuse_list(symbols)))
        return;
    if (!boot_id_is_current(profile_string(profile, profile->meta.boot_id))) {
        symbols->failure = error_create("they were recorded on another machine or boot");
        return;
    }

    if (kernel_lookup_open(&symbols->lookup))
        return;

    symbols->is_reading = thread_start(&symbols->reader, read_symbols, symbols);
    if (!symbols->is_reading)
        read_symbols(symbols);
}

static struct code find_code(struct kernel_symbols *symbols, const struct batch *batch,
                             uint64_t address)
{
    struct profile *profile = batch->profile;
    struct symbol symbol;
    if (!symbols->failure &&
        (symbols->lookup.is_open ? kernel_lookup_find(&symbols->lookup, address, &symbol)
                                 : kallsyms_find(&symbols->list, address, &symbol)))
        return (struct code){ symbol_name_intern(profile, symbol.name), 0, symbol.addr,
                              symbol.size };

    // One name for all: it adds up, and does not give away where the kernel is loaded.
    return (struct code){ profile->modules.items[batch->module].path, FUNCTION_UNNAMED, address,
                          0 };
}

void kernel_symbols_resolve(struct kernel_symbols *symbols, const struct batch *batch)
{
    wait_for_reader(symbols);
    if (symbols->failure)
        profile_add_note(batch->profile, "Kernel frames have no names: %s.",
                         error_message(symbols->failure));

    struct code code = { 0 };
    VEC_FOR_EACH (entry, &batch->entries) {
        if (entry->address - code.start >= code.size)
            code = find_code(symbols, batch, entry->address);
        batch_resolve(batch, entry, &code, 0, 0);
    }
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
    wait_for_reader(symbols);
    kallsyms_deinit(&symbols->list);
    kernel_lookup_deinit(&symbols->lookup);
    error_destroy(symbols->failure);
}
