// Decoding the short pieces of code that only pass control on. The one part of the symbolizer that
// knows a processor's instructions and relocations.
#pragma once

#include "symbols/elf_file.h"

enum stub_kind {
    STUB_THROUGH_SLOT, // the operand is the address of a slot in the global offset table
    STUB_LAZY_BINDING, // the operand is an index into the relocations of the linkage table
    STUB_JUMP,         // the operand is the address that it jumps to
};

struct stub {
    enum stub_kind kind;
    uint64_t operand;
};

/** Entries of a linkage table have one of these sizes, and are aligned to it in their section. */
enum { STUB_SHORT_SIZE = 8, STUB_LONG_SIZE = 16 };

/** Decodes the stub that starts at @p elf_addr. False for any other code. */
bool stub_decode(const struct elf_file *file, uint64_t elf_addr, struct stub *out);

enum slot_kind {
    SLOT_OTHER,
    SLOT_SYMBOL,   // receives the address of the relocation's symbol
    SLOT_RESOLVER, // receives the result of the function at the relocation's addend
};

enum slot_kind stub_slot_kind(const GElf_Rela *relocation);
