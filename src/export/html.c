// One HTML page that needs nothing else. Its sources are in page/.
#include "export/html.h"

#include "export/formats.h"

extern const char html_page_start[];

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

// As base64, nothing from the profile can be taken for markup.
void html_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    static const struct export_format data_format = { .write = html_write_data };
    struct export_options packed = *options;
    packed.is_compressed = true;
    SCOPED_DEINIT(export_bytes) struct export_bytes data = { 0 };
    SCOPED(error) struct cairn_error *err = export_to_memory(profile, &data_format, &packed, &data);
    if (err)
        alloc_fail();

    fputs(html_page_start, out);
    fputs("<script id=\"data\" type=\"application/octet-stream\">", out);
    write_base64(out, data.bytes.items, data.bytes.count);
    fputs("</script>\n", out);
}
