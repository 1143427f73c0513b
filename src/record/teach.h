// Fills an engine's cache of rules with what a suspended walk has shown it to lack.
#pragma once

#include "engine/engine.h"
#include "record/space.h"

/** Teaches the rules around @p elf_addr in a module that has a file, unless they are known. */
void teach_rules(struct engine *engine, struct module *module, uint64_t elf_addr);

/** Teaches the code ranges of @p space, which the engine calls @p image. */
void teach_ranges(struct engine *engine, struct space *space, uint32_t image, uint64_t now_ns);
