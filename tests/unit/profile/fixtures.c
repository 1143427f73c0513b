// Profiles and recordings for tests.
#include "unit.h"

#include "base/io.h"
#include "fixtures.h"

struct bytes bytes_of_file(int fd)
{
    struct bytes bytes = { 0 };
    vec_resize(&bytes, lseek(fd, 0, SEEK_END));
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_int_equal(io_read_all(fd, bytes.items, bytes.count), bytes.count);
    return bytes;
}

static string_id random_string(struct profile *profile, uint64_t *seed)
{
    uint64_t bytes[] = { random_next(seed), random_next(seed) };
    return profile_intern_bytes(profile, bytes, 4 + random_below(seed, sizeof(bytes) - 4));
}

/** Of any magnitude, so that every length of encoding occurs. */
static uint64_t random_number(uint64_t *seed)
{
    unsigned shift = random_below(seed, 64);
    return random_next(seed) >> shift;
}

static void add_random_module(struct profile *profile, uint64_t *seed)
{
    uint64_t id = random_next(seed);
    struct profile_module module = { .kind = random_below(seed, MODULE_KIND_COUNT) };
    module.path = random_string(profile, seed);
    module.build_id = build_id_from_bytes(&id, random_below(seed, sizeof(id) + 1));
    module.base_addr = random_number(seed);
    module.file_size = random_number(seed);
    module.mtime_ns = random_number(seed);
    profile_intern_module(profile, &module);
}

static void resolve_randomly(struct profile *profile, uint64_t *seed, uint32_t location)
{
    struct profile_call calls[3];
    size_t count = 1 + random_below(seed, ARRAY_SIZE(calls));
    for (size_t i = 0; i < count; i++) {
        struct profile_function function = { .name = random_string(profile, seed) };
        function.module = profile->locations.items[location].module;
        function.file = random_below(seed, profile->strings.count);
        function.line = random_number(seed);
        function.category = random_below(seed, 2) ? random_string(profile, seed) : 0;
        function.flags = random_next(seed) & FUNCTION_KNOWN_FLAGS;
        calls[i].function = profile_intern_function(profile, &function);
        calls[i].file = random_below(seed, profile->strings.count);
        calls[i].line = random_number(seed);
        calls[i].tier = (location + i) % TIER_COUNT;
    }
    uint64_t symbol_addr = random_number(seed);
    profile_resolve_location(profile, location, symbol_addr, random_number(seed), calls, count);
}

static uint32_t random_location(struct profile *profile, uint64_t *seed)
{
    if (profile->locations.count && random_below(seed, 4))
        return random_below(seed, profile->locations.count);
    bool is_code = random_below(seed, 8);
    uint32_t module = is_code ? random_below(seed, profile->modules.count) : PROFILE_NONE;
    uint32_t location = profile_intern_location(profile, module, random_number(seed));
    if (!is_code && !profile->locations.items[location].call_count)
        resolve_randomly(profile, seed, location);
    return location;
}

static uint32_t random_stack(struct profile *profile, uint64_t *seed)
{
    struct profile_stack node = { .parent = PROFILE_NONE };
    node.end = 1 + random_below(seed, WALK_DAMAGED - 1);
    if (profile->stacks.count && random_below(seed, 4)) {
        node.parent = random_below(seed, profile->stacks.count);
        node.end = profile->stacks.items[node.parent].end;
    }
    for (size_t left = 1 + random_below(seed, 3); left; left--) {
        node.location = random_location(profile, seed);
        node.trust = random_below(seed, TRUST_COUNT);
        node.parent = profile_intern_stack(profile, node);
    }
    return node.parent;
}

static void change_threads(struct profile *profile, uint64_t *seed)
{
    uint32_t pid = 1 + random_below(seed, 2);
    fixture_add_thread(profile, pid, "process", 100 + profile->threads.count, "thread");

    struct profile_thread *thread =
        &profile->threads.items[random_below(seed, profile->threads.count)];
    thread->name = random_string(profile, seed);
    thread->start_ns = random_number(seed);
    thread->end_ns = random_number(seed);
    profile->processes.items[thread->process].end_ns = random_number(seed);
}

static text_id random_text(struct profile *profile, uint64_t *seed)
{
    uint64_t bytes[] = { random_number(seed), 0 };
    return profile_add_marker_text(profile, (const char *)bytes);
}

/** An instant or an interval that ends now, and begins after those before it. */
static void add_random_marker(struct profile *profile, uint64_t *seed)
{
    struct profile_marker_type type = { .name = random_string(profile, seed) };
    type.category = random_below(seed, profile->strings.count);
    type.schema = random_below(seed, 3);
    type.field_count = random_below(seed, 8) ? random_below(seed, 3) : MARKER_MAX_FIELDS;
    struct profile_marker marker = { .first_value = profile->marker_values.count };
    for (uint32_t i = 0; i < type.field_count; i++) {
        type.fields[i].key = random_below(seed, profile->strings.count);
        type.fields[i].label = random_below(seed, profile->strings.count);
        type.fields[i].format = random_below(seed, MARKER_FORMAT_COUNT);
        union profile_value value = { .integer = (int64_t)random_next(seed) };
        if (type.fields[i].format == MARKER_TEXT)
            value.text = random_text(profile, seed);
        vec_push(&profile->marker_values, value);
    }

    marker.type = profile_intern_marker_type(profile, &type);
    marker.thread = random_below(seed, profile->threads.count);
    marker.duration_ns = random_below(seed, 2) ? random_below(seed, 1000) : 0;
    marker.phase = marker.duration_ns ? MARKER_INTERVAL : MARKER_INSTANT;
    marker.time_ns = (int64_t)(profile->meta.duration_ns - marker.duration_ns);
    marker.text = random_text(profile, seed);
    marker.stack = random_below(seed, 2) ? random_stack(profile, seed) : PROFILE_NONE;
    if (marker.stack != PROFILE_NONE) {
        marker.stack_tid = random_number(seed);
        marker.stack_time_ns = (int64_t)random_next(seed);
    }
    vec_push(&profile->markers, marker);
}

static void add_random_reading(struct profile *profile, uint64_t *seed)
{
    struct profile_counter counter = { .process = random_below(seed, profile->processes.count) };
    counter.name = random_below(seed, 3);
    counter.unit = random_below(seed, 2);
    struct profile_reading reading = { profile->meta.duration_ns, (int64_t)random_next(seed),
                                       profile_intern_counter(profile, &counter) };
    vec_push(&profile->readings, reading);
}

void fixture_grow(struct profile *profile, uint64_t *seed, size_t sample_count)
{
    profile->meta.engine = profile_intern_string(profile, "test");
    profile->meta.command = random_string(profile, seed);
    profile->meta.period_ns = random_number(seed);
    profile->meta.start_unix_ns = random_number(seed);
    add_random_module(profile, seed);
    change_threads(profile, seed);

    for (size_t i = 0; i < sample_count; i++) {
        // Times are unique, and only roughly in order.
        profile->meta.duration_ns += 1000;
        uint64_t early_ns = i < 3 ? 0 : 1001 * random_below(seed, 3);
        struct profile_sample sample = { .time_ns = profile->meta.duration_ns - early_ns };
        sample.thread = random_below(seed, profile->threads.count);
        sample.stack = random_stack(profile, seed);
        sample.weight = 1 + random_below(seed, 200);
        sample.tag = random_below(seed, 4) ? 0 : random_string(profile, seed);
        sample.is_waiting = sample.weight == 1;
        vec_push(&profile->samples, sample);
        if (i % 4 == 0)
            add_random_marker(profile, seed);
        if (i % 4 == 1)
            add_random_reading(profile, seed);
    }
    for (uint32_t i = 0; i < profile->locations.count; i++)
        if (!profile->locations.items[i].call_count && random_below(seed, 2))
            resolve_randomly(profile, seed, i);

    struct profile_loss loss = { profile->meta.duration_ns, 1 + random_below(seed, 9) };
    vec_push(&profile->losses, loss);
    profile_add_note(profile, "note %zu", profile->modules.count);
}

void fixture_resolve_all(struct profile *profile, uint64_t *seed)
{
    for (uint32_t i = 0; i < profile->locations.count; i++)
        if (!profile->locations.items[i].call_count)
            resolve_randomly(profile, seed, i);
}

static uint32_t named_location(struct profile *profile, char *names, const char *tags)
{
    bool is_kernel = strstr(tags, "k");
    const char *user_path = strstr(tags, "lib") ? "/usr/lib" : "/bin/app";
    struct profile_module row = {
        .kind = is_kernel ? MODULE_KERNEL : MODULE_ELF,
        .path = profile_intern_string(profile, is_kernel ? "[kernel]" : user_path),
    };
    uint32_t module = profile_intern_module(profile, &row);
    uint64_t address = (is_kernel ? 0xffffffff81000000 : 0x1000) +
                       16 * (uint64_t)profile_intern_string(profile, names);
    uint32_t location = profile_intern_location(profile, module, address);
    if (profile->locations.items[location].call_count)
        return location;

    SCOPED_VEC VEC(struct profile_call) calls = { 0 };
    for (char *name; (name = strsep(&names, "+"));) {
        struct profile_function function = { .name = profile_intern_string(profile, name),
                                             .module = module };
        struct profile_call call = { .function = profile_intern_function(profile, &function) };
        vec_push(&calls, call);
    }
    profile_resolve_location(profile, location, address, 16, calls.items, calls.count);
    return location;
}

/** @p next is the text after the frame, or NULL. */
static enum trust tagged_trust(const char *tags, const char *next)
{
    if (strstr(tags, "k") || strstr(tags, "none"))
        return TRUST_NONE;
    if (strstr(tags, "fp"))
        return TRUST_FP;
    if (strstr(tags, "scan"))
        return TRUST_SCAN;
    bool is_last = !next || memmem(next, strchrnul(next, ' ') - next, ":k", 2);
    return is_last ? TRUST_CTX : TRUST_CFI;
}

void fixture_add_sample(struct profile *profile, const char *frames, enum walk_end end,
                        uint32_t weight)
{
    if (!profile->threads.count)
        fixture_add_thread(profile, 1, "app", 1, "app");

    SCOPED_FREE char *copy = alloc_string(frames);
    struct profile_stack node = { .parent = PROFILE_NONE, .end = end };
    for (char *rest = copy; rest;) {
        char *names = rest, *space = strchr(rest, ' ');
        rest = space ? space + 1 : NULL;
        if (space)
            *space = '\0';
        char *tags = strchrnul(names, ':');
        if (*tags)
            *tags++ = '\0';
        node.location = named_location(profile, names, tags);
        node.trust = tagged_trust(tags, rest);
        node.parent = profile_intern_stack(profile, node);
    }

    profile->meta.period_ns = NS_PER_MS;
    profile->meta.duration_ns += NS_PER_MS;
    struct profile_sample sample = {
        profile->meta.duration_ns, profile->threads.count - 1, node.parent, weight, 0, false
    };
    vec_push(&profile->samples, sample);
}

void fixture_add_recursion(struct profile *profile, const char *frames, size_t times)
{
    SCOPED_FREE char *text = alloc_zeroed(times, strlen(frames) + 1);
    char *end = stpcpy(text, frames);
    for (size_t i = 1; i < times; i++)
        end = stpcpy(stpcpy(end, " "), frames);
    fixture_add_sample(profile, text, WALK_COMPLETE, 1);
}

void fixture_add_thread(struct profile *profile, uint32_t pid, const char *process_name,
                        uint32_t tid, const char *name)
{
    struct profile_process process = { .pid = pid,
                                       .name = profile_intern_string(profile, process_name) };
    size_t count = profile->processes.count;
    const struct profile_process *last = count ? &profile->processes.items[count - 1] : NULL;
    if (!last || last->pid != pid || last->name != process.name)
        vec_push(&profile->processes, process);
    struct profile_thread thread = { .process = profile->processes.count - 1,
                                     .tid = tid,
                                     .name = profile_intern_string(profile, name) };
    vec_push(&profile->threads, thread);
}

static void assert_symbols_valid(const struct profile *profile)
{
    size_t strings = profile->strings.count, modules = profile->modules.count;
    VEC_FOR_EACH (module, &profile->modules)
        assert_true(module->kind < MODULE_KIND_COUNT && module->path < strings &&
                    module->build_id.size <= BUILD_ID_MAX_SIZE);
    VEC_FOR_EACH (function, &profile->functions) {
        assert_true(function->name < strings && function->file < strings &&
                    function->category < strings);
        assert_true(function->module < modules || function->module == PROFILE_NONE);
        assert_false(function->flags & ~FUNCTION_KNOWN_FLAGS);
    }
    VEC_FOR_EACH (call, &profile->calls)
        assert_true(call->function < profile->functions.count && call->file < strings);
    VEC_FOR_EACH (location, &profile->locations) {
        assert_true(location->module == PROFILE_NONE ? location->call_count > 0
                                                     : location->module < modules);
        assert_true((size_t)location->first_call + location->call_count <= profile->calls.count);
    }
}

static void assert_markers_valid(const struct profile *profile)
{
    size_t strings = profile->strings.count, texts = profile->marker_texts.count;
    VEC_FOR_EACH (marker, &profile->markers) {
        assert_true(marker->thread < profile->threads.count && marker->text < texts);
        assert_true(marker->type < profile->marker_types.count &&
                    marker->phase < MARKER_PHASE_COUNT);
        assert_true(marker->stack < profile->stacks.count || marker->stack == PROFILE_NONE);
        const struct profile_marker_type *type = &profile->marker_types.items[marker->type];
        assert_true(type->name < strings && type->category < strings && type->schema < strings);
        assert_true(type->field_count <= MARKER_MAX_FIELDS &&
                    marker->first_value + type->field_count <= profile->marker_values.count);
        for (uint32_t i = 0; i < type->field_count; i++) {
            const struct profile_field *field = &type->fields[i];
            assert_true(field->key < strings && field->label < strings &&
                        field->format < MARKER_FORMAT_COUNT);
            if (field->format == MARKER_TEXT)
                assert_true(profile->marker_values.items[marker->first_value + i].text < texts);
        }
    }
    VEC_FOR_EACH (counter, &profile->counters)
        assert_true(counter->process < profile->processes.count && counter->name < strings &&
                    counter->category < strings && counter->unit < strings);
    VEC_FOR_EACH (reading, &profile->readings)
        assert_true(reading->counter < profile->counters.count);
}

void assert_profile_valid(const struct profile *profile)
{
    size_t strings = profile->strings.count;
    const struct profile_meta *meta = &profile->meta;
    assert_true(meta->engine < strings && meta->command < strings && meta->arch < strings &&
                meta->system < strings && meta->boot_id < strings);
    assert_true(meta->mode < PROFILE_MODE_COUNT);
    assert_symbols_valid(profile);
    assert_markers_valid(profile);

    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *node = &profile->stacks.items[i];
        assert_true(node->location < profile->locations.count);
        assert_true(node->trust < TRUST_COUNT && node->end < WALK_END_COUNT);
        if (node->parent != PROFILE_NONE)
            assert_true(node->parent < i && profile->stacks.items[node->parent].end == node->end);
    }
    VEC_FOR_EACH (process, &profile->processes)
        assert_true(process->name < strings);
    VEC_FOR_EACH (thread, &profile->threads)
        assert_true(thread->name < strings && thread->process < profile->processes.count);
    VEC_FOR_EACH (sample, &profile->samples)
        assert_true(sample->thread < profile->threads.count &&
                    sample->stack < profile->stacks.count && sample->weight > 0 &&
                    sample->tag < strings);
    VEC_FOR_EACH (note, &profile->notes)
        assert_true(*note < strings);
}
