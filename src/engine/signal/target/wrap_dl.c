// Follows the libraries that the program loads and unloads.
#include <string.h>

#include "base/path.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/loaded.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(dlopen)
DEFINE_REAL(dlclose)

/** The wrapper of dlopen(), which is in assembly, calls this and then jumps to the result. */
__typeof__(dlopen) *wrap_before_dlopen(const char *path);

__typeof__(dlopen) *wrap_before_dlopen(const char *path)
{
    // Programs unpack a library, load it and delete it at once.
    if (channel_is_open() && path && strchr(path, '/') && !path_is_packaged(path))
        channel_send_file(path);
    return real_dlopen();
}

WRAPPER int dlclose(void *handle)
{
    loaded_begin_unload();
    int result = real_dlclose()(handle);
    loaded_end_unload();
    return result;
}
