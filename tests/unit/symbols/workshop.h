// Builds small programs in a scratch folder, and shows how their addresses are resolved.
#pragma once

#include "unit.h"

#include "symbols/symbols.h"

/** Group fixtures: the tests between them run in a new folder, and ask no debuginfod server. */
int workshop_enter(void **state);
int workshop_leave(void **state);

void write_file(const char *path, const char *text);

/** Runs a shell command, which must succeed. Compilers find "mark.h" in the folder. */
PRINTF_LIKE(1) void shell(const char *format, ...);

/** The address of a symbol, according to nm. */
uint64_t address_of(const char *path, const char *symbol);

/** The address of the @p occurrence th copy, from 0, of MARK(@p number); or 0. */
uint64_t address_of_mark(const char *path, int number, int occurrence);

/** Adds the file at @p path as a module, as the recorder does. */
uint32_t add_module(struct profile *profile, const char *path);

/** Resolves a profile with one module, for which the recorder would lend @p file. */
void resolve_with_file(struct profile *profile, struct elf_file *file);

/**
 * The frames of a resolved location, outermost first: "main a.c:9 > work a.c:3", or "main" where
 * there is no line. Valid until the next call.
 */
const char *describe(const struct profile *profile, uint32_t location);

/** Resolves one address of the file at @p path, and describes it. There must be no note. */
const char *describe_address(const char *path, uint64_t elf_addr);

/** Like describe_address(), for the first copy of a mark. */
const char *describe_mark(const char *path, int number);

/** The innermost function of a resolved location. */
const struct profile_function *function_at(const struct profile *profile, uint32_t location);

/** The name of code without a symbol. Valid until the next call. */
const char *unnamed(const char *module, uint64_t elf_addr);

/** Fails unless the profile has exactly one note, which holds @p part. */
void assert_note(const struct profile *profile, const char *part);
