// Reads the frame of a C function without CFI from its x86-64 prologue. Async-signal-safe.
#pragma once

#include "base/cursor.h"
#include "walk/rule.h"

/**
 * Gives the rule at the calls of the function that begins @p code. False unless it begins with
 * pushes and plain moves alone, up to a call or the reserving of its locals.
 */
bool prologue_find_rule(struct cursor code, struct walk_rule *rule);
