// Keeps a process's mappings sorted, and notices when code is replaced.
#include "record/space.h"

#include "base/clock.h"
#include "base/search.h"
#include "engine/existing.h"

static uint32_t new_generation(void)
{
    static uint32_t last;
    return ++last;
}

/** A copy of @p from, which has room for @p spare more at each end. */
static struct mappings copy_mappings(const struct mappings *from, size_t spare)
{
    struct mappings copy = { .count = from->count, .capacity = from->count + 2 * spare };
    copy.storage = alloc_resize(NULL, copy.capacity, sizeof(*copy.storage));
    copy.items = copy.storage + spare;
    if (from->count)
        memcpy(copy.items, from->items, from->count * sizeof(*copy.items));
    return copy;
}

void space_init(struct space *space, const struct space *parent)
{
    *space = (struct space){ .generation = new_generation() };
    if (!parent)
        return;
    space->is_stale = parent->is_stale;
    space->has_fileless_code = parent->has_fileless_code;
    space->root = root_share(parent->root);
    space->mappings = copy_mappings(&parent->mappings, 0);
}

void space_deinit(struct space *space)
{
    free(space->mappings.storage);
    root_destroy(space->root);
}

/** The position of the first mapping that ends above @p addr. */
static size_t position_of(const struct space *space, uint64_t addr)
{
    return COUNT_LEADING(mapping, space->mappings.items, space->mappings.count,
                         mapping->end <= addr);
}

struct mapping *space_find(const struct space *space, uint64_t addr)
{
    size_t position = position_of(space, addr);
    return position < space->mappings.count && space->mappings.items[position].start <= addr
               ? &space->mappings.items[position]
               : NULL;
}

static bool is_same_code(const struct mapping *a, const struct mapping *b)
{
    return a->module == b->module && a->bias == b->bias;
}

/** Puts @p count pieces in the place of the mappings from @p first up to @p last. */
static void splice_in(struct space *space, size_t first, size_t last, const struct mapping *pieces,
                      size_t count)
{
    struct mappings *all = &space->mappings;
    size_t room_before = all->items - all->storage;
    if (MIN(room_before, all->capacity - room_before - all->count) < count) {
        SCOPED_FREE struct mapping *old_storage = all->storage;
        *all = copy_mappings(all, all->count / 2 + count);
    }

    // Whichever side is shorter moves.
    size_t following = all->count - last;
    if (first < following)
        all->items =
            memmove(all->items + last - count - first, all->items, first * sizeof(*pieces));
    else
        memmove(all->items + first + count, all->items + last, following * sizeof(*pieces));
    memcpy(all->items + first, pieces, count * sizeof(*pieces));
    all->count = first + count + following;
    space->needs_teaching = true;
}

static bool insert(struct space *space, struct mapping added, uint64_t time_ns)
{
    const struct mapping *items = space->mappings.items;
    size_t count = space->mappings.count;

    // A mapping absorbs the same code beside or beneath it: a JIT maps a page at a time.
    size_t first = position_of(space, added.start);
    if (first > 0 && items[first - 1].end == added.start && is_same_code(&items[first - 1], &added))
        first--;
    size_t last = first;
    bool replaces = false;
    for (; last < count && items[last].start <= added.end; last++) {
        const struct mapping *old = &items[last];
        if (is_same_code(old, &added)) {
            added.start = MIN(added.start, old->start);
            added.end = MAX(added.end, old->end);
            added.replaced_generation = MAX(added.replaced_generation, old->replaced_generation);
            added.replaced_ns = MAX(added.replaced_ns, old->replaced_ns);
        } else if (old->start == added.end) {
            break;
        } else {
            replaces = true;
        }
    }
    if (replaces) {
        added.replaced_generation = space->generation = new_generation();
        added.replaced_ns = time_ns;
    }

    struct mapping pieces[3];
    size_t piece_count = 0;
    if (first < last && items[first].start < added.start) {
        pieces[piece_count] = items[first];
        pieces[piece_count++].end = added.start;
    }
    pieces[piece_count++] = added;
    if (first < last && items[last - 1].end > added.end) {
        pieces[piece_count] = items[last - 1];
        pieces[piece_count++].start = added.end;
    }
    splice_in(space, first, last, pieces, piece_count);
    return replaces;
}

bool space_map(struct space *space, struct module_set *modules, const struct event *event)
{
    const struct event_map *map = &event->map;
    if (map->start >= map->end)
        return false;
    uint64_t file_offset = map->file_offset;
    struct module *module =
        module_set_descend(modules, module_set_find(modules, event, &space->root), &file_offset);
    uint64_t module_addr = module->kind == MODULE_ANONYMOUS ? map->start : file_offset;
    if (module->file && !elf_file_code_address(module->file, file_offset, &module_addr))
        return false;

    space->has_fileless_code |= !module->file;
    struct mapping mapping = {
        .start = map->start,
        .end = map->end,
        .bias = map->start - module_addr,
        .module = module,
        .cookie = map->cookie,
    };
    return insert(space, mapping, event->time_ns);
}

struct rescan {
    struct space *space;
    struct module_set *modules;
    bool may_replace;
};

static void take_mapping(void *context, const struct event *event)
{
    const struct rescan *rescan = context;
    struct space *space = rescan->space;
    size_t next = position_of(space, event->map.start);
    if (rescan->may_replace || next == space->mappings.count ||
        space->mappings.items[next].start >= event->map.end ||
        space->mappings.items[next].module->kind == MODULE_ANONYMOUS)
        space_map(space, rescan->modules, event);
}

void space_rescan(struct space *space, struct module_set *modules, uint32_t pid)
{
    struct rescan rescan = { space, modules, space->is_stale };
    space->is_stale = false;
    space->rescan_ns = clock_now_ns();
    existing_announce_mappings((pid_t)pid, space->rescan_ns,
                               &(struct event_sink){ take_mapping, &rescan });
    space->rescan_cost_ns = clock_now_ns() - space->rescan_ns;
}
