// Converts between V8's characters and UTF-8.
#include "runtime/v8/characters.h"

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED = 0x10000,
    REPLACEMENT = 0xfffd,
    BYTE_ORDER_MARK = 0xfeff,
};

struct v8_characters v8_characters_of(struct cursor bytes, uint32_t character_size)
{
    struct v8_characters characters = { 0 };
    size_t count = cursor_left(&bytes) / (character_size == 1 ? 1 : 2);
    vec_reserve(&characters.units, count);
    characters.units.count = count;
    uint16_t *units = characters.units.items;
    if (character_size == 1)
        for (size_t i = 0; i < count; i++)
            units[i] = bytes.at[i];
    else if (count)
        memcpy(units, bytes.at, count * sizeof(*units));
    return characters;
}

static uint32_t read_utf8(struct cursor *bytes)
{
    uint32_t point = cursor_u8(bytes);
    if (point < 0x80)
        return point;
    if (point < 0xc2 || point > 0xf4)
        return REPLACEMENT;
    int following = point < 0xe0 ? 1 : point < 0xf0 ? 2 : 3;
    for (point &= 0x3f >> following; following; following--) {
        if (!cursor_left(bytes) || (*bytes->at & 0xc0) != 0x80)
            return REPLACEMENT;
        point = point << 6 | (cursor_u8(bytes) & 0x3f);
    }
    return point;
}

struct v8_characters v8_characters_of_utf8(struct cursor bytes, bool drops_mark)
{
    struct v8_characters characters = { 0 };
    vec_reserve(&characters.units, cursor_left(&bytes));
    uint16_t *out = characters.units.items;
    for (; cursor_left(&bytes); drops_mark = false) {
        uint32_t point = read_utf8(&bytes);
        if (point >= FIRST_PAIRED) {
            *out++ = HIGH_SURROGATE + ((point - FIRST_PAIRED) >> SURROGATE_BITS);
            *out++ = LOW_SURROGATE + point % (1 << SURROGATE_BITS);
        } else if (point != BYTE_ORDER_MARK || !drops_mark) {
            *out++ = point;
        }
    }
    characters.units.count = out - characters.units.items;
    return characters;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit - first < 1 << SURROGATE_BITS;
}

char *v8_characters_text(const uint16_t *units, size_t count)
{
    char *text = alloc_zeroed(count + 1, 3), *out = text;
    for (size_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if (is_surrogate(point, HIGH_SURROGATE) && i + 1 < count &&
            is_surrogate(units[i + 1], LOW_SURROGATE))
            point = FIRST_PAIRED + ((point - HIGH_SURROGATE) << SURROGATE_BITS) +
                    (units[++i] - LOW_SURROGATE);
        else if (!point || is_surrogate(point, HIGH_SURROGATE) ||
                 is_surrogate(point, LOW_SURROGATE))
            point = REPLACEMENT;

        int following = (point >= 0x80) + (point >= 0x800) + (point >= FIRST_PAIRED);
        *out++ = (char)((following ? 0xff80 >> following : 0) | point >> 6 * following);
        while (following--)
            *out++ = (char)(0x80 | (point >> 6 * following & 0x3f));
    }
    return text;
}

void v8_characters_deinit(struct v8_characters *characters)
{
    vec_deinit(&characters->units);
}
