// Parses the header, the features and the framing of the records of perf.data.
#include "import/perf_file.h"

#include <zstd.h>

#include "base/input_limit.h"
#include "base/text.h"
#include "import/formats.h"

enum { PIPE_HEADER_SIZE = 16, SECTION_SIZE = 16, FEATURE_WORDS = 4, MAX_SOURCES = 65536 };

enum feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_STAT = 19,
    FEATURE_FOLDER = 24,
};

enum {
    RECORD_DEFERRED_CHAIN = 22, // newer than some systems' headers
    RECORD_ATTR = 64,           // From here on, they are perf's own.
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUX_TRACE_INFO = 70,
    RECORD_AUX_TRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_PADDED = 83,
};

enum { BUILD_ID_FIELD_SIZE = 24, MISC_HAS_BUILD_ID_SIZE = 1 << 15 };

struct parser {
    struct perf_file *file;
    struct cursor all;
    ZSTD_DCtx *zstd; // All compressed records are one stream, and a record may span two of them.
    bool is_unpacked;
};

static void parser_deinit(struct parser *parser)
{
    ZSTD_freeDCtx(parser->zstd);
}

void perf_file_deinit(struct perf_file *file)
{
    vec_deinit(&file->sources);
    vec_deinit(&file->entries);
    vec_deinit(&file->build_ids);
    vec_deinit(&file->command);
    key_set_deinit(&file->ids);
    vec_deinit(&file->id_sources);
    vec_deinit(&file->unpacked);
}

/** Reads an offset and a size, and gives those bytes of the file. */
static struct cursor take_section(const struct parser *parser, struct cursor *from)
{
    struct cursor all = parser->all;
    cursor_take(&all, cursor_u64(from));
    struct cursor section = cursor_slice(&all, cursor_u64(from));
    return from->failed ? *from : section;
}

static const char *take_text(struct cursor *from)
{
    struct cursor text = cursor_slice(from, cursor_u32(from));
    return cursor_string(&text);
}

/** Steps over the next record and gives it. Failed if that is not whole. */
static struct cursor take_record(struct cursor *records)
{
    struct cursor peek = *records;
    struct perf_event_header header = perf_record_header(&peek);
    if (peek.failed || header.size < sizeof(header))
        cursor_fail(records);
    return cursor_slice(records, header.size);
}

static struct cairn_error *add_source(struct perf_file *file, struct cursor attr, struct cursor ids)
{
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0 || ids.failed)
        return error_create("it is cut off or damaged where it describes its events");
    if (file->sources.count == MAX_SOURCES)
        return error_create("it has more than %d events", MAX_SOURCES);
    struct perf_source source = { .name = "" };
    memcpy(&source.attr, attr.at, MIN(cursor_left(&attr), sizeof(source.attr)));
    while (cursor_left(&ids) >= sizeof(uint64_t)) {
        size_t known = file->ids.keys.count;
        if (key_set_add(&file->ids, cursor_u64(&ids)) < known)
            return error_create("it is damaged: two of its events have one id");
        vec_push(&file->id_sources, file->sources.count);
    }
    vec_push(&file->sources, source);
    return NULL;
}

static void add_build_id(struct perf_file *file, struct cursor record)
{
    struct perf_event_header header = perf_record_header(&record);
    cursor_u32(&record); // the machine
    const uint8_t *bytes = cursor_take(&record, BUILD_ID_FIELD_SIZE);
    const char *path = cursor_string(&record);
    if (record.failed)
        return;
    size_t size = PERF_BUILD_ID_SIZE;
    if (header.misc & MISC_HAS_BUILD_ID_SIZE)
        size = MIN(bytes[PERF_BUILD_ID_SIZE], size);
    else // Before Linux 5.10, shorter ones were padded.
        while (size && !memcmp(bytes + size - sizeof(uint32_t), &(uint32_t){ 0 }, sizeof(uint32_t)))
            size -= sizeof(uint32_t);
    bool is_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
                     (text_starts_with(path, "[kernel.kallsyms]") || strstr(path, "vmlinux"));
    vec_push(&file->build_ids,
             (struct perf_build_id){ path, build_id_from_bytes(bytes, size), is_kernel });
}

static struct cairn_error *read_feature(struct perf_file *file, uint64_t feature,
                                        struct cursor bytes)
{
    switch (feature) {
    case FEATURE_BUILD_ID:
        while (cursor_left(&bytes))
            add_build_id(file, take_record(&bytes));
        break;
    case FEATURE_RELEASE:
        file->release = take_text(&bytes);
        break;
    case FEATURE_ARCH:
        file->arch = take_text(&bytes);
        break;
    case FEATURE_COMMAND:
        for (uint32_t count = cursor_u32(&bytes); count && cursor_left(&bytes); count--)
            vec_push(&file->command, take_text(&bytes));
        break;
    case FEATURE_EVENT_NAMES:
        file->names = bytes;
        break;
    case FEATURE_STAT:
        return error_create("it is from `perf stat record`, which takes no samples");
    case FEATURE_FOLDER:
        return error_create("it is part of a folder from `perf record --threads`, which is not "
                            "supported: record without that option");
    default:
        break;
    }
    return NULL;
}

static struct cairn_error *unpack(struct parser *parser, struct cursor packed)
{
    __auto_type unpacked = &parser->file->unpacked;
    if (!parser->zstd && !(parser->zstd = ZSTD_createDCtx()))
        return error_create("out of memory");
    ZSTD_inBuffer in = { packed.at, cursor_left(&packed), 0 };
    for (bool is_full = true; !parser->file->is_cut_off && (in.pos < in.size || is_full);) {
        struct cairn_error *err = input_limit_check(
            unpacked->count, packed.at + in.pos - parser->all.at, cursor_left(&parser->all),
            "unpack it with `perf inject -i FILE -o OUT`");
        if (err)
            return err;
        vec_reserve(unpacked, unpacked->count + MIB);
        ZSTD_outBuffer out = { unpacked->items + unpacked->count, MIB, 0 };
        parser->file->is_cut_off = ZSTD_isError(ZSTD_decompressStream(parser->zstd, &out, &in));
        unpacked->count += out.pos;
        is_full = out.pos == out.size;
    }
    return NULL;
}

/** @p following is the rest of the records, where some have a payload. */
static struct cairn_error *read_record(struct parser *parser, struct cursor record,
                                       struct cursor *following)
{
    struct perf_file *file = parser->file;
    struct cursor body = record;
    struct perf_event_header header = perf_record_header(&body);
    switch (header.type) {
    case RECORD_ATTR: {
        struct cursor peek = body;
        cursor_u32(&peek); // the type, before the size
        struct cursor attr = cursor_slice(&body, cursor_u32(&peek));
        return add_source(file, attr, body);
    }
    case RECORD_TRACING_DATA:
        cursor_take(following, cursor_u32(&body));
        return NULL;
    case RECORD_BUILD_ID:
        add_build_id(file, record);
        return NULL;
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        return read_feature(file, feature, body);
    }
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED_PADDED:
        if (parser->is_unpacked)
            return error_create("it is damaged: it has compressed records inside others");
        return unpack(parser, header.type == RECORD_COMPRESSED
                                  ? body
                                  : cursor_slice(&body, cursor_u64(&body)));
    case RECORD_AUX_TRACE_INFO:
    case RECORD_AUX_TRACE:
        return error_create("it is a hardware trace, such as Intel PT's, which is not supported: "
                            "make samples of it with `perf inject --itrace=g --strip`");
    case RECORD_DEFERRED_CHAIN:
        return error_create("it has deferred call chains, which are not supported: record with "
                            "`--call-graph fp` or `--call-graph dwarf`");
    default:
        if (header.type < RECORD_ATTR)
            vec_push(&file->entries, (struct perf_entry){ .bytes = record.at });
        return NULL;
    }
}

static struct cairn_error *read_records(struct parser *parser, struct cursor records)
{
    while (cursor_left(&records)) {
        struct cursor record = take_record(&records);
        struct cairn_error *err = record.failed ? NULL : read_record(parser, record, &records);
        if (err)
            return err;
    }
    parser->file->is_cut_off |= records.failed;
    return NULL;
}

static struct cairn_error *read_features(struct parser *parser, struct cursor flags,
                                         struct cursor table)
{
    for (unsigned word = 0; word < FEATURE_WORDS; word++) {
        for (uint64_t bits = cursor_u64(&flags); bits; bits &= bits - 1) {
            struct cursor bytes = take_section(parser, &table);
            parser->file->is_cut_off |= bytes.failed;
            unsigned feature = 64 * word + __builtin_ctzll(bits);
            struct cairn_error *err = read_feature(parser->file, feature, bytes);
            if (err)
                return err;
        }
    }
    return NULL;
}

/** @p header stands after the magic number and the size. */
static struct cairn_error *read_sections(struct parser *parser, struct cursor header)
{
    uint64_t attr_size = cursor_u64(&header);
    struct cursor attrs = take_section(parser, &header);
    struct cursor rest = parser->all;
    cursor_take(&rest, cursor_u64(&header));
    uint64_t data_size = cursor_u64(&header);
    cursor_take(&header, SECTION_SIZE); // the names of events, in an obsolete form
    if (header.failed || attrs.failed)
        return error_create("it is cut off inside its header");

    struct cairn_error *err = NULL;
    while (!err && cursor_left(&attrs)) {
        struct cursor attr = cursor_slice(&attrs, attr_size - SECTION_SIZE);
        err = add_source(parser->file, attr, take_section(parser, &attrs));
    }
    if (err)
        return err;

    // Only at its end does perf fill in the size, and add the features.
    bool is_whole = data_size && data_size <= cursor_left(&rest);
    struct cursor records = cursor_slice(&rest, is_whole ? data_size : cursor_left(&rest));
    if ((err = read_records(parser, records)))
        return err;
    if (!is_whole)
        cursor_fail(&rest);
    parser->file->is_cut_off |= !is_whole;
    return read_features(parser, header, rest);
}

static void name_sources(struct perf_file *file)
{
    uint32_t count = cursor_u32(&file->names), attr_size = cursor_u32(&file->names);
    for (size_t i = 0; i < MIN(count, file->sources.count); i++) {
        cursor_take(&file->names, attr_size);
        uint32_t id_count = cursor_u32(&file->names);
        file->sources.items[i].name = take_text(&file->names);
        cursor_take(&file->names, id_count * sizeof(uint64_t));
    }
}

/** The word at the start of @p body that follows those of the @p earlier fields. */
static uint64_t word_after(struct cursor body, uint64_t earlier)
{
    cursor_take(&body, __builtin_popcountll(earlier) * sizeof(uint64_t));
    return cursor_u64(&body);
}

/** The word at the end of @p body that precedes those of the @p later fields. */
static uint64_t word_before(struct cursor body, uint64_t later)
{
    cursor_take(&body, cursor_left(&body) - (__builtin_popcountll(later) + 1) * sizeof(uint64_t));
    return cursor_u64(&body);
}

/** All sources have the id in the same place. Records that perf makes up have none. */
static uint32_t source_of(const struct perf_file *file, struct cursor body, bool is_sample)
{
    const struct perf_event_attr *attr = &file->sources.items[0].attr;
    uint64_t fields = attr->sample_type, id;
    if (file->sources.count == 1 || !(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        (!is_sample && !attr->sample_id_all))
        return 0;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        id = is_sample ? word_after(body, 0) : word_before(body, 0);
    else if (is_sample)
        id = word_after(body, fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                        PERF_SAMPLE_ADDR));
    else
        id = word_before(body, fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    uint32_t row = key_set_find(&file->ids, id);
    return row == INDEX_NONE ? 0 : file->id_sources.items[row];
}

static int by_time(const void *left, const void *right)
{
    const struct perf_entry *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->serial, b->serial);
}

/** Each processor has its own ring, and perf writes them out in turns. */
static void sort_entries(struct perf_file *file)
{
    uint64_t time_ns = 0; // A record without a time stays behind the one before it.
    VEC_FOR_EACH (entry, &file->entries) {
        struct cursor body = perf_entry_body(entry);
        bool is_sample = perf_entry_header(entry).type == PERF_RECORD_SAMPLE;
        entry->serial = entry - file->entries.items;
        entry->source = source_of(file, body, is_sample);
        struct perf_source *source = &file->sources.items[entry->source];
        source->sample_count += is_sample;

        uint64_t fields = source->attr.sample_type;
        if (fields & PERF_SAMPLE_TIME && is_sample)
            time_ns = word_after(
                body, fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
        else if (fields & PERF_SAMPLE_TIME && source->attr.sample_id_all)
            time_ns = word_before(body, fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                                  PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
        entry->time_ns = time_ns;
    }
    vec_sort(&file->entries, by_time);
}

struct cairn_error *perf_file_parse(struct perf_file *file, struct cursor bytes)
{
    *file = (struct perf_file){ .release = "", .arch = "" };
    SCOPED_DEINIT(parser) struct parser parser = { .file = file, .all = bytes };
    cursor_take(&bytes, strlen(PERF_MAGIC));
    bool is_pipe = cursor_u64(&bytes) == PIPE_HEADER_SIZE;
    struct cairn_error *err =
        is_pipe ? read_records(&parser, bytes) : read_sections(&parser, bytes);
    parser.is_unpacked = true;
    if (err ||
        (err = read_records(&parser, cursor_over(file->unpacked.items, file->unpacked.count))))
        return err;

    if (!file->sources.count)
        return error_create("it is cut off or damaged where it describes its events");
    if (*file->arch && strcmp(file->arch, ARCH_NAME))
        return error_create("it was recorded on %s, and this Cairn knows only " ARCH_NAME,
                            file->arch);
    name_sources(file);
    sort_entries(file);
    return NULL;
}
