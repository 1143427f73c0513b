// Puts the parts of CPython's support together.
#include "runtime/python/python.h"

#include "runtime/python/configure.h"
#include "runtime/python/decoder.h"
#include "runtime/python/detect.h"

const struct runtime_type python_runtime = {
    .hint = "python",
    .may_be_reloaded = true,
    .detect = python_detect,
    .configure = python_configure,
    .decoder_create = python_decoder_create,
    .decoder_destroy = python_decoder_destroy,
    .decode = python_decode,
    .find_thread = python_find_named_thread,
};
