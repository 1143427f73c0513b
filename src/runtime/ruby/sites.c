// Names sites as the backtraces of Ruby 3.4 and later do, in every version.
#include "runtime/ruby/sites.h"

#include "base/text.h"
#include "runtime/ruby/encoding.h"

/** NULL if there was no such item. */
static char *text_of(const struct ruby_description *description, enum ruby_item tag)
{
    if (!description->texts[tag].at || description->texts[tag].failed)
        return NULL;
    return ruby_text_to_utf8(description->texts[tag], description->encodings[tag]);
}

/** Puts the class before the method's name, which ends the label: `block in Report#run`. */
static char *qualified_name(const struct ruby_description *description)
{
    SCOPED_FREE char *label = text_of(description, RUBY_ITEM_LABEL);
    SCOPED_FREE char *base_label = text_of(description, RUBY_ITEM_BASE_LABEL);
    SCOPED_FREE char *klass = text_of(description, RUBY_ITEM_CLASS);
    SCOPED_FREE char *attached = text_of(description, RUBY_ITEM_SINGLETON_CLASS);
    const char *method = base_label ?: label, *owner = attached ?: klass;

    // A class inside an anonymous one has a name like "#<Class:0x7f3a>::Row".
    if (!label || !owner || text_starts_with(owner, "#<") || !text_ends_with(label, method))
        return TAKE(label);
    int prefix_length = (int)(strlen(label) - strlen(method));
    return alloc_format("%.*s%s%c%s", prefix_length, label, owner, attached ? '.' : '#', method);
}

static uint64_t row_key(const struct ruby_frame *frame)
{
    return frame->flags & RUBY_FRAME_LASTING ? frame->key
                                             : frame->key + frame->epoch % RUBY_KEPT_EPOCHS;
}

static void aliases_deinit(struct ruby_aliases *aliases)
{
    key_set_deinit(&aliases->keys);
    vec_deinit(&aliases->sites);
}

static void known_site_deinit(struct ruby_known_site *site)
{
    free(site->name);
    free(site->file);
}

static void add_site(struct ruby_sites *sites, const struct ruby_frame *frame,
                     const struct ruby_description *description)
{
    uint32_t row = key_set_add(&sites->keys, row_key(frame));
    vec_resize(&sites->rows, sites->keys.keys.count);
    known_site_deinit(&sites->rows.items[row]);
    sites->rows.items[row] = (struct ruby_known_site){
        .site = description->site,
        .epoch = frame->epoch,
        .is_lasting = frame->flags & RUBY_FRAME_LASTING,
        .name = qualified_name(description),
        .file = text_of(description, RUBY_ITEM_PATH),
    };
}

static uint32_t row_by_alias(const struct ruby_sites *sites, const struct ruby_frame *frame)
{
    const struct ruby_aliases *aliases = &sites->aliases[frame->epoch % RUBY_KEPT_EPOCHS];
    uint32_t row = key_set_find(&aliases->keys, frame->alias);
    return row == INDEX_NONE ? row : aliases->sites.items[row];
}

void ruby_sites_learn(struct ruby_sites *sites, const struct ruby_frame *frame,
                      const struct ruby_description *description)
{
    if (frame->flags & RUBY_FRAME_UNREADABLE || !(frame->flags & RUBY_FRAME_HAS_KEY))
        return;
    if (frame->flags & RUBY_FRAME_DESCRIBED)
        add_site(sites, frame, description);

    struct ruby_aliases *aliases = &sites->aliases[frame->epoch % RUBY_KEPT_EPOCHS];
    if ((int32_t)(frame->epoch - aliases->epoch) < 0)
        return; // The sample is late, and its aliases will not be used again.
    if (frame->epoch != aliases->epoch) {
        aliases_deinit(aliases);
        *aliases = (struct ruby_aliases){ .epoch = frame->epoch };
    }
    uint32_t row = key_set_add(&aliases->keys, frame->alias);
    vec_resize(&aliases->sites, aliases->keys.keys.count);
    aliases->sites.items[row] = key_set_find(&sites->keys, row_key(frame));
}

const struct ruby_known_site *ruby_sites_find(const struct ruby_sites *sites,
                                              const struct ruby_frame *frame)
{
    uint32_t row = frame->flags & RUBY_FRAME_HAS_KEY ? key_set_find(&sites->keys, row_key(frame))
                                                     : row_by_alias(sites, frame);
    if (row == INDEX_NONE || frame->flags & RUBY_FRAME_UNREADABLE)
        return NULL;
    const struct ruby_known_site *site = &sites->rows.items[row];
    return site->name && (site->is_lasting || site->epoch == frame->epoch) ? site : NULL;
}

void ruby_sites_deinit(struct ruby_sites *sites)
{
    VEC_FOR_EACH (site, &sites->rows)
        known_site_deinit(site);
    for (size_t i = 0; i < RUBY_KEPT_EPOCHS; i++)
        aliases_deinit(&sites->aliases[i]);
    vec_deinit(&sites->rows);
    key_set_deinit(&sites->keys);
}
