// Collapsed stacks, after a byte for fuzz_use_profile().
#include "fuzz.h"
#include "import/import.h"
#include "profiles.h"

bool fuzz_one(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    struct import_options options = { .name = "input", .period_ns = choice & 8 ? 1 : 0 };
    SCOPED(profile) struct profile *profile = NULL;
    error_destroy(import_profile(input, &options, &profile));
    if (profile)
        fuzz_use_profile(profile, choice);
    return profile;
}

void fuzz_make_seeds(void)
{
    char text[] = "?\xef\xbb\xbf# a comment\n"
                  "main;parse;next 12\r\n"
                  "main;parse;parse;parse;read_[k] 3.0\n"
                  "app (pid 12);worker (tid 13);(truncated);#<Class>;(waiting) 7\r"
                  "(broken); a b ;\"c\\\";</script> 5000000000\n";
    for (char format = 8; format < 16; format++) {
        text[0] = format;
        FUZZ_SEED(fuzz_text(text));
    }
    static const char utf16[] = "\1\xff\xfex\0;\0\x3d\xd8\x00\xde \0002\0\n";
    FUZZ_SEED(cursor_over(utf16, sizeof(utf16)));
}
