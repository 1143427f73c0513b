// Errors and option structs. An error takes a page of its own, so that making one needs no malloc.
#include "lib/api.h"

#include <string.h>

#include "engine/signal/target/machine.h"
#include "lib/line.h"

enum { MAX_OPTIONS_SIZE = 4096 };

struct cairn_error {
    char message[1024];
};

static const struct cairn_error no_memory = { "out of memory" };

struct api_counts api_counts;

struct cairn_error *api_error(const char *what, const char *subject, int error_number)
{
    struct cairn_error *error = machine_map(sizeof(*error));
    if (!error)
        return (struct cairn_error *)&no_memory;
    struct line line = line_over(error->message, sizeof(error->message));
    line_add(&line, what);
    if (subject) {
        line_add(&line, " ");
        line_add(&line, subject);
    }
    if (error_number) {
        line_add(&line, ": ");
        line_add(&line, strerrordesc_np(error_number) ?: "unknown error");
    }
    return error;
}

const char *cairn_error_message(const struct cairn_error *error)
{
    return error ? error->message : "";
}

void cairn_error_destroy(struct cairn_error *error)
{
    if (error && error != &no_memory)
        MACHINE_SYSCALL(SYS_munmap, error, sizeof(*error));
}

bool api_copy_options(void *out, size_t size, const void *options)
{
    size_t given = *(const size_t *)options;
    if (given < sizeof(given) || given > MAX_OPTIONS_SIZE)
        return false;
    memset(out, 0, size);
    memcpy(out, options, MIN(given, size));
    for (size_t i = size; i < given; i++)
        if (((const uint8_t *)options)[i])
            return false;
    return true;
}
