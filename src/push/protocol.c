// OTLP over HTTP, and Pyroscope's ingestion of pprof.
#include "push/protocol.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "export/formats.h"
#include "export/otlp.pb-c.h"
#include "push/settings.h"

void request_deinit(struct request *request)
{
    export_bytes_deinit(&request->body);
    free(request->query);
}

static struct cairn_error *encode_body(const struct profile *profile,
                                       const struct export_format *format,
                                       const struct export_options *options, struct request *out)
{
    struct cairn_error *err = export_to_memory(profile, format, options, &out->body);
    uint32_t size = out->body.bytes.count;
    if (!err && options->is_compressed) // gzip ends with it
        memcpy(&size, out->body.bytes.items + size - sizeof(size), sizeof(size));
    out->unpacked_size = size;
    return err;
}

static struct cairn_error *encode_otlp(const struct profile *profile, struct export_options options,
                                       struct request *out)
{
    out->content_type = "application/x-protobuf";
    out->is_gzip_encoded = options.is_compressed;
    return encode_body(profile, &(struct export_format){ .write = otlp_write }, &options, out);
}

static const char *find_otlp_fault(const uint8_t *body, size_t size)
{
    Otlp__Response *response = otlp__response__unpack(NULL, size, body);
    if (!response)
        return "its answer is not OTLP";
    bool has_rejected = response->partial_success && response->partial_success->rejected_profiles;
    otlp__response__free_unpacked(response, NULL);
    return has_rejected ? "it rejects some profiles" : NULL;
}

/** Pyroscope's answer has no body. A page is from a login proxy, or from some other server. */
static const char *find_pyroscope_fault(const uint8_t *body, size_t size)
{
    size_t start = 0;
    while (start < size && (isspace(body[start]) || !isascii(body[start])))
        start++;
    return start < size && body[start] == '<'
               ? "its answer is a web page (check the URL and the credentials)"
               : NULL;
}

/** The syntax of a name has no escapes, so whatever might be taken for a part of it is replaced. */
static void put_word(FILE *out, const char *word, const char *allowed)
{
    for (; *word; word++)
        fputc(isalnum((uint8_t)*word) || strchr(allowed, *word) ? *word : '_', out);
}

/** A key as a series can have it: not led by a digit, nor by the "__" of the server's own keys. */
static char *series_key(const char *key)
{
    char *name = alloc_string(key);
    for (char *at = name; *at; at++)
        if (!isalnum((uint8_t)*at))
            *at = '_';
    if (!isdigit((uint8_t)*name) && !text_starts_with(name, "__"))
        return name;
    SCOPED_FREE char *bare = name;
    return alloc_format("key_%s", bare);
}

static bool has_key(const struct labels *labels, const char *key)
{
    VEC_FOR_EACH (pair, &labels->pairs)
        if (!strcmp(pair->key, key))
            return true;
    return false;
}

/** Keys that come out alike are numbered. Those of labels without a value are only reserved. */
static void add_label(struct labels *labels, const char *key, const char *value)
{
    SCOPED_FREE char *stem = series_key(key);
    char *name = alloc_string(stem);
    for (unsigned number = 2; has_key(labels, name); number++) {
        free(name);
        name = alloc_format("%s_%u", stem, number);
    }
    vec_push(&labels->pairs, (struct export_label){ name, alloc_string(value) });
}

static void put_labels(FILE *out, const struct labels *labels)
{
    size_t count = 0;
    VEC_FOR_EACH (pair, &labels->pairs) {
        if (!*pair->value)
            continue;
        fprintf(out, "%s%s%%3D", count++ ? "%2C" : "", pair->key);
        put_word(out, pair->value, "-./:");
    }
}

static const char *given_or(const struct export_options *options, const char *key, const char *own)
{
    for (size_t i = 0; i < options->label_count; i++)
        if (!strcmp(options->labels[i].key, key))
            return options->labels[i].value;
    return own;
}

/** Writes "service{key=value,...}". */
static void put_series(FILE *out, const struct profile *profile,
                       const struct export_options *options)
{
    const struct profile_thread *thread = &profile->threads.items[profile->samples.items[0].thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    const char *service = given_or(options, "service.name", profile_string(profile, process->name));
    if (profile->meta.service)
        service = profile_string(profile, profile->meta.service);
    put_word(out, *service ? service : "unknown", "-.");

    SCOPED_DEINIT(labels) struct labels labels = { 0 };
    for (size_t i = 0; i < options->label_count; i++)
        if (strcmp(options->labels[i].key, "service.name"))
            add_label(&labels, options->labels[i].key, options->labels[i].value);
    if (!has_key(&labels, "host_name"))
        add_label(&labels, "host_name", profile_string(profile, profile->meta.host));
    if (!has_key(&labels, "container_id"))
        add_label(&labels, "container_id", profile_string(profile, process->container));
    fputs("%7B", out);
    put_labels(out, &labels);
    fputs("%7D", out);
}

static struct cairn_error *encode_pyroscope(const struct profile *profile,
                                            struct export_options options, struct request *out)
{
    size_t size;
    SCOPED_FILE FILE *query = open_memstream(&out->query, &size);
    if (!query)
        return error_create("out of memory");
    const struct profile_meta *meta = &profile->meta;
    fputs("name=", query);
    put_series(query, profile, &options);
    fprintf(query, "&from=%llu&until=%llu&format=pprof&spyName=cairn",
            meta->start_unix_ns / NS_PER_S,
            (meta->start_unix_ns + meta->duration_ns + NS_PER_S - 1) / NS_PER_S);

    out->content_type = "application/octet-stream";
    options.is_compressed = true; // as part of the format
    return encode_body(profile, export_format_named("pprof"), &options, out);
}

const struct protocol otlp_protocol = {
    "otlp", "/v1development/profiles", 4 * MIB, UINT64_MAX, true, encode_otlp, find_otlp_fault,
};

static const struct protocol pyroscope_protocol = {
    "pyroscope", "/ingest", 4 * MIB, 16000, false, encode_pyroscope, find_pyroscope_fault,
};

const struct protocol *protocol_named(const char *name)
{
    const struct protocol *const protocols[] = { &otlp_protocol, &pyroscope_protocol };
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
        if (!strcmp(name, protocols[i]->name))
            return protocols[i];
    return NULL;
}

struct cairn_error *protocol_check(const char *name)
{
    return protocol_named(name)
               ? NULL
               : error_create("there is no protocol '%s': use otlp or pyroscope", name);
}
