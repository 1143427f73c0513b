// Takes the place of the bpf engine in a build without it.
#include "engine/bpf/engine.h"

static struct cairn_error *refuse(const struct engine_options *options, struct engine **out)
{
    (void)options, (void)out;
    return error_create("this build leaves it out; configure with -DCAIRN_BPF=ON");
}

static struct cairn_error *attach(struct engine *engine, const struct engine_scope *scope)
{
    (void)scope;
    return refuse(NULL, &engine);
}

const struct engine_type bpf_engine_type = { .name = "bpf", .create = refuse, .attach = attach };
