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

/** The epoch steps back for a while as a collection begins, so two of them are kept apart. */
static uint64_t row_key(const struct ruby_frame *frame)
{
    return frame->key + frame->epoch % 2;
}

static void known_site_deinit(struct ruby_known_site *site)
{
    free(site->name);
    free(site->file);
}

void ruby_sites_add(struct ruby_sites *sites, const struct ruby_frame *frame,
                    const struct ruby_description *description)
{
    uint32_t row = key_set_add(&sites->keys, row_key(frame));
    vec_resize(&sites->rows, sites->keys.keys.count);
    known_site_deinit(&sites->rows.items[row]);
    sites->rows.items[row] = (struct ruby_known_site){
        .site = description->site,
        .epoch = frame->epoch,
        .name = qualified_name(description),
        .file = text_of(description, RUBY_ITEM_PATH),
    };
}

const struct ruby_known_site *ruby_sites_find(const struct ruby_sites *sites,
                                              const struct ruby_frame *frame)
{
    uint32_t row = key_set_find(&sites->keys, row_key(frame));
    if (row == INDEX_NONE || frame->flags & RUBY_FRAME_UNREADABLE)
        return NULL;
    const struct ruby_known_site *site = &sites->rows.items[row];
    return site->name && site->epoch == frame->epoch ? site : NULL;
}

void ruby_sites_deinit(struct ruby_sites *sites)
{
    VEC_FOR_EACH (site, &sites->rows)
        known_site_deinit(site);
    vec_deinit(&sites->rows);
    key_set_deinit(&sites->keys);
}
