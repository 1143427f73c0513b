// The table of engines, best first.
#include "engine/engine.h"

#include <string.h>

#include "engine/bpf/engine.h"
#include "engine/ptrace/engine.h"
#include "engine/signal/engine.h"

static const struct engine_type *const engines[] = { &bpf_engine_type, &signal_engine_type,
                                                     &ptrace_engine_type };

size_t engine_buffer_size(size_t least)
{
    size_t wanted = MAX(sysconf(_SC_NPROCESSORS_ONLN) * MIB, least), size = 8 * MIB;
    while (size < MIN(wanted, 64 * MIB))
        size *= 2;
    return size;
}

static bool is_meant(const struct engine_type *type, const char *name)
{
    return !strcmp(name, "auto") || !strcmp(name, type->name);
}

const char *engine_name_at(size_t index)
{
    return index < ARRAY_SIZE(engines) ? engines[index]->name : NULL;
}

bool engine_exists(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
        if (is_meant(engines[i], name))
            return true;
    return false;
}

/** Replaces an engine that would see nothing of the program by a later one, if one works. */
static void reconsider(size_t position, const struct engine_options *options,
                       struct engine **engine)
{
    const struct engine_type *type = engines[position];
    const char *obstacle = options->program && type->find_obstacle
                               ? type->find_obstacle(*engine, options->program)
                               : NULL;
    while (obstacle && ++position < ARRAY_SIZE(engines)) {
        struct engine *other;
        SCOPED(error) struct cairn_error *err = engines[position]->create(options, &other);
        if (err)
            continue;
        engine_destroy(*engine);
        *engine = other;
        other->why_chosen = obstacle;
        return;
    }
}

struct cairn_error *engine_create(const char *name, const struct engine_options *options,
                                  struct engine **out)
{
    SCOPED(error) struct cairn_error *failures = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
        if (!is_meant(engines[i], name))
            continue;
        SCOPED(error)
        struct cairn_error *err =
            options->scope && !engines[i]->attach
                ? error_create("it has to be loaded as a program starts, so it cannot attach")
                : engines[i]->create(options, out);
        if (!err && !strcmp(name, "auto"))
            reconsider(i, options, out);
        if (!err)
            return NULL;
        SCOPED(error) struct cairn_error *earlier = failures;
        failures = error_create("%s%s" ENGINE_REFUSAL "%s", earlier ? error_message(earlier) : "",
                                earlier ? "; " : "", engines[i]->name, error_message(err));
    }
    return failures ? TAKE(failures) : error_create("there is no engine '%s'", name);
}

void engine_destroy(struct engine *engine)
{
    engine->type->destroy(engine);
}
