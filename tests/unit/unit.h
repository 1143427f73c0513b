// What every unit test includes: cmocka, and a few helpers.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/macros.h"
#include "base/random.h"

/** Fails the test with the error's message, unless @p err is NULL. */
void assert_ok(struct cairn_error *err);

/** Fails the test unless @p err is an error whose message holds @p part. Frees the error. */
void assert_error(struct cairn_error *err, const char *part);
