// Processes that ran before we came: checks them, lists them and describes them as events.
#pragma once

#include "base/proc.h"
#include "engine/engine.h"

/** Fails, with the real cause, unless @p pid is a running process that this user may profile. */
MUST_USE struct cairn_error *existing_check(pid_t pid);

/** Fails, and names the tracer, if a thread of @p pid is being traced. */
MUST_USE struct cairn_error *existing_check_untraced(pid_t pid);

/** Checks each process that @p scope names, or its cgroup. */
MUST_USE struct cairn_error *existing_check_scope(const struct engine_scope *scope);

/**
 * Appends the processes that are in @p scope now, each once and never this one. They are not
 * checked: some may be zombies, kernel threads or another user's.
 */
void existing_list(const struct engine_scope *scope, struct proc_ids *out);

/**
 * Delivers an EVENT_EXEC, an EVENT_THREAD and an EVENT_NAME for each further thread, and the
 * mappings, all dated @p time_ns. False, having delivered nothing, if the process has ended.
 */
bool existing_announce(pid_t pid, uint64_t time_ns, const struct event_sink *sink);

/** Delivers an EVENT_MAP for each executable mapping that @p pid has now. */
void existing_announce_mappings(pid_t pid, uint64_t time_ns, const struct event_sink *sink);
