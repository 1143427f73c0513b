// Helpers that all unit tests share.
#include "unit.h"

#include <string.h>

void assert_ok(struct cairn_error *err)
{
    if (err)
        fail_msg("unexpected error: %s", error_message(err));
}

void assert_error(struct cairn_error *err, const char *part)
{
    assert_non_null(err);
    if (!strstr(error_message(err), part))
        fail_msg("expected \"%s\" in the error \"%s\"", part, error_message(err));
    error_destroy(err);
}
