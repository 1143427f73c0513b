// The names of most compilers are shown as they are. Those of a few have a known form.
#include "symbols/jit_name.h"

#include "base/text.h"
#include "profile/profile.h"
#include "symbols/dart_name.h"

void jit_namer_deinit(struct jit_namer *namer)
{
    key_set_deinit(&namer->hashes);
}

/** A method is "long a.B.run(int[], a.C)". Anything else is the machine's own code. */
static char *name_in_hotspot(const char *raw, uint32_t *flags)
{
    const char *space = strchr(raw, ' '), *arguments = strchr(raw, '(');
    if (space && arguments && space < arguments && text_ends_with(raw, ")") &&
        memchr(space, '.', arguments - space))
        return alloc_format("%.*s", (int)(arguments - space - 1), space + 1);
    *flags = strcmp(raw, "Interpreter") ? 0 : FUNCTION_SCRIPT_RELEVANT;
    return alloc_string(raw);
}

static bool has_name(void *context, const char *name, size_t size)
{
    const struct jit_namer *namer = context;
    return key_set_has(&namer->hashes, hash_bytes(0, name, size));
}

static char *name_in_dart(struct jit_namer *namer, const struct jit_table *table, const char *raw,
                          uint32_t *flags)
{
    for (; namer->hashed_codes < table->codes.count; namer->hashed_codes++) {
        const char *name = jit_table_text(table, table->codes.items[namer->hashed_codes].name);
        name += *name == DART_OPTIMIZED_MARK;
        key_set_add(&namer->hashes, hash_bytes(0, name, strlen(name)));
    }
    char *name = dart_name_create(raw, has_name, namer);
    *flags = dart_name_flags(name);
    return name;
}

char *jit_namer_name(struct jit_namer *namer, const struct jit_table *table,
                     const struct jit_code *code, enum jit_traits traits, uint32_t *flags)
{
    const char *raw = jit_table_text(table, code->name);
    if (((traits & JIT_PYTHON_IS_READ) && text_starts_with(raw, "py::")) ||
        ((traits & JIT_RUBY_IS_READ) && text_starts_with(raw, "[JIT] "))) {
        *flags = 0;
        return alloc_string(JIT_CODE_NAME);
    }
    *flags = FUNCTION_SCRIPT;
    if (traits & JIT_DART)
        return name_in_dart(namer, table, raw, flags);
    return traits & JIT_HOTSPOT ? name_in_hotspot(raw, flags) : alloc_string(raw);
}
