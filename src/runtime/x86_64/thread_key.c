// Searches a thread's descriptor, as glibc and musl lay it out on x86-64.
#include "runtime/thread_key.h"

#include "runtime/runtime.h"

enum {
    // glibc's pthread.specific points at blocks of pairs: a sequence number and a value.
    GLIBC_BLOCKS_OFFSET = 0x510,
    GLIBC_BLOCK_COUNT = 32,
    GLIBC_BLOCK_WORDS = 64,
    // musl's pthread.tsd points at all values.
    MUSL_TABLE_OFFSET = 0x80,
    MUSL_TABLE_WORDS = 128,
};

static bool search_table(const struct runtime_process *process, uint64_t thread_pointer,
                         uint32_t table_offset, size_t word_count, uint64_t value,
                         struct thread_key *out)
{
    uint64_t table, words[MAX(GLIBC_BLOCK_WORDS, MUSL_TABLE_WORDS)];
    if (!process->read(process->context, thread_pointer + table_offset, &table, sizeof(table)) ||
        !table || !process->read(process->context, table, words, word_count * sizeof(*words)))
        return false;
    for (size_t i = 0; i < word_count; i++) {
        if (words[i] == value) {
            *out = (struct thread_key){ table_offset, i * sizeof(*words) };
            return true;
        }
    }
    return false;
}

bool thread_key_find(const struct runtime_process *process, uint64_t thread_pointer, uint64_t value,
                     struct thread_key *out)
{
    for (unsigned block = 0; block < GLIBC_BLOCK_COUNT; block++)
        if (search_table(process, thread_pointer, GLIBC_BLOCKS_OFFSET + block * sizeof(uint64_t),
                         GLIBC_BLOCK_WORDS, value, out))
            return true;
    return search_table(process, thread_pointer, MUSL_TABLE_OFFSET, MUSL_TABLE_WORDS, value, out);
}
