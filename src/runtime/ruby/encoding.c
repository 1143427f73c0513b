// The conversion is the C library's, which knows most of these names.
#include "runtime/ruby/encoding.h"

#include <iconv.h>

#include "base/scope.h"

enum {
    LAST_UTF8_SUBSET = 2, // binary, which is taken for UTF-8, that itself, and ASCII
    MAX_GROWTH = 4,
};

/** By index, which is the same in all versions: scripts/derive-ruby-layout.rb --encodings. */
// clang-format off
static const char *const encoding_names[] = {
    "ASCII-8BIT", "UTF-8", "US-ASCII", "UTF-16BE", "UTF-16LE", "UTF-32BE", "UTF-32LE", "UTF-16",
    "UTF-32", "UTF8-MAC", "EUC-JP", "Windows-31J", "Big5", "Big5-HKSCS", "Big5-UAO", "CESU-8",
    "CP949", "Emacs-Mule", "EUC-KR", "EUC-TW", "GB18030", "GBK", "ISO-8859-1", "ISO-8859-2",
    "ISO-8859-3", "ISO-8859-4", "ISO-8859-5", "ISO-8859-6", "ISO-8859-7", "ISO-8859-8",
    "ISO-8859-9", "ISO-8859-10", "ISO-8859-11", "ISO-8859-13", "ISO-8859-14", "ISO-8859-15",
    "ISO-8859-16", "KOI8-R", "KOI8-U", "Shift_JIS", "Windows-1250", "Windows-1251", "Windows-1252",
    "Windows-1253", "Windows-1254", "Windows-1257", "IBM437", "IBM720", "IBM737", "IBM775",
    "CP850", "IBM852", "CP852", "IBM855", "CP855", "IBM857", "IBM860", "IBM861", "IBM862",
    "IBM863", "IBM864", "IBM865", "IBM866", "IBM869", "Windows-1258", "GB1988", "macCentEuro",
    "macCroatian", "macCyrillic", "macGreek", "macIceland", "macRoman", "macRomania", "macThai",
    "macTurkish", "macUkraine", "CP950", "CP951", "IBM037", "stateless-ISO-2022-JP", "eucJP-ms",
    "CP51932", "EUC-JIS-2004", "GB2312", "GB12345", "ISO-2022-JP", "ISO-2022-JP-2", "CP50220",
    "CP50221", "Windows-1256", "Windows-1255", "TIS-620", "Windows-874", "MacJapanese", "UTF-7",
    "UTF8-DoCoMo", "SJIS-DoCoMo", "UTF8-KDDI", "SJIS-KDDI", "ISO-2022-JP-KDDI",
    "stateless-ISO-2022-JP-KDDI", "UTF8-SoftBank", "SJIS-SoftBank",
};
// clang-format on

static char *convert(struct cursor bytes, const char *encoding_name)
{
    iconv_t converter = iconv_open("UTF-8", encoding_name);
    if (converter == (iconv_t)-1)
        return NULL;
    size_t in_left = cursor_left(&bytes), out_left = in_left * MAX_GROWTH;
    SCOPED_FREE char *text = alloc_zeroed(out_left + 1, 1);
    char *in = (char *)bytes.at, *out = text;
    // The second call gives up a letter that was held back in case an accent followed.
    bool is_converted = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1 &&
                        iconv(converter, NULL, NULL, &out, &out_left) != (size_t)-1;
    iconv_close(converter);
    return is_converted ? TAKE(text) : NULL;
}

static bool is_ascii(struct cursor bytes)
{
    while (cursor_left(&bytes))
        if (cursor_u8(&bytes) > INT8_MAX)
            return false;
    return true;
}

char *ruby_text_to_utf8(struct cursor bytes, uint32_t encoding)
{
    // Names and paths are always in an encoding that extends ASCII.
    char *text = NULL;
    if (encoding > LAST_UTF8_SUBSET && encoding < ARRAY_SIZE(encoding_names) && !is_ascii(bytes))
        text = convert(bytes, encoding_names[encoding]);
    return text ?: alloc_format("%.*s", (int)cursor_left(&bytes), (const char *)bytes.at);
}
