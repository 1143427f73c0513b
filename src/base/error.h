// Errors as values. A function that can fail returns one of these, or NULL for success.
#pragma once

#include <stdbool.h>

#include "base/macros.h"
#include "base/scope.h"

struct cairn_error;

/** Makes an error with a formatted message. Never returns NULL. */
MUST_USE PRINTF_LIKE(1) struct cairn_error *error_create(const char *format, ...);

/** Like error_create(), followed by ": " and the text of errno. */
MUST_USE PRINTF_LIKE(1) struct cairn_error *error_from_errno(const char *format, ...);

/** Puts a formatted text and ": " before the message of @p cause, which it consumes. */
MUST_USE PRINTF_LIKE(2) struct cairn_error *error_wrap(struct cairn_error *cause,
                                                       const char *format, ...);

const char *error_message(const struct cairn_error *err);

/** The errno at the root of @p err, or 0. */
int error_errno(const struct cairn_error *err);

/** Accepts NULL. */
void error_destroy(struct cairn_error *err);

static inline void error_release(struct cairn_error **err)
{
    error_destroy(*err);
}
