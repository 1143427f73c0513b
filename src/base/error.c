// Errors as values. This is also part of libcairn, so running out of memory is an error like any.
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

struct cairn_error {
    int number;
    char *message;
};

static struct cairn_error no_memory = { ENOMEM, "out of memory" };

static struct cairn_error *compose(int number, const char *cause, const char *format, va_list args)
{
    char *formatted;
    if (vasprintf(&formatted, format, args) < 0)
        return &no_memory;
    SCOPED_FREE char *text = formatted;

    SCOPED_FREE struct cairn_error *err = malloc(sizeof(*err));
    if (!err || asprintf(&err->message, "%s%s%s", text, *cause ? ": " : "", cause) < 0)
        return &no_memory;
    err->number = number;
    return TAKE(err);
}

struct cairn_error *error_create(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct cairn_error *err = compose(0, "", format, args);
    va_end(args);
    return err;
}

struct cairn_error *error_from_errno(const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    struct cairn_error *err = compose(number, strerror(number), format, args);
    va_end(args);
    return err;
}

struct cairn_error *error_wrap(struct cairn_error *cause, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct cairn_error *err = compose(cause->number, cause->message, format, args);
    va_end(args);
    error_destroy(cause);
    return err;
}

const char *error_message(const struct cairn_error *err)
{
    return err->message;
}

int error_errno(const struct cairn_error *err)
{
    return err->number;
}

void error_destroy(struct cairn_error *err)
{
    if (!err || err == &no_memory)
        return;
    free(err->message);
    free(err);
}
