// Exports enough of Ruby for Cairn to find the thread and the table of symbols, and no more.
#include "program.h"

const char ruby_version[] = "3.1.2";
_Thread_local void *context;
struct {
    unsigned count;
    void *names, **ids;
} symbols;

FRAME void ruby_init(void)
{
    burn(0.1);
}

FRAME void *rb_profile_frames(void)
{
    return context;
}

FRAME static void *entry_at(unsigned long serial)
{
    return (unsigned)serial < symbols.count ? symbols.ids[serial] : NULL;
}

FRAME static void *entry_of(unsigned long id)
{
    return entry_at(id >> 4);
}

FRAME void *rb_id2str(unsigned long id)
{
    return entry_of(id);
}

int main(void)
{
    ruby_init();
    return 0;
}
