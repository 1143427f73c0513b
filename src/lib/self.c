// The life of a thread's state, its name and its tag.
#include "lib/self.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/local_capture.h"
#include "engine/signal/target/local_walk.h"
#include "engine/signal/target/machine.h"
#include "lib/emit.h"
#include "lib/line.h"

enum { NAME_CHECK_INTERVAL_NS = 20 * NS_PER_MS };

__thread struct self *self_current;

static struct pool selves;
static pthread_key_t exit_key;
static bool has_exit_key;

static void read_system_name(struct self *self)
{
    if (channel.is_abandoned)
        return;
    char name[SELF_NAME_SIZE] = "";
    MACHINE_SYSCALL(SYS_prctl, PR_GET_NAME, name);
    if (self->has_chosen_name || !strcmp(name, self->name))
        return;
    memcpy(self->name, name, sizeof(name));
    self->filter_epoch = 0;
}

static void retire(struct self *self)
{
    read_system_name(self);
    emit_thread_end(self);
    self_current = NULL;
    atomic_signal_fence(memory_order_seq_cst); // A handler must not push onto a block that is free.
    pool_release(self->slot);
}

static void finish(void *self)
{
    if (channel.is_abandoned) { // A filter may forbid any call but the program's own.
        retire(self);
        return;
    }
    BLOCK_SIGNALS_IN_SCOPE();
    retire(self);
}

/** For a recorder that we cannot send a message, as when it attaches. */
static volatile int64_t published_tls_offset __attribute__((section(LABELS_SECTION)));

__attribute__((constructor(101))) static void publish_labels(void)
{
    published_tls_offset = (char *)&self_current - (char *)__builtin_thread_pointer();
}

void self_prepare(void)
{
    has_exit_key = !pthread_key_create(&exit_key, finish);

    publish_labels(); // Another constructor may have come first.
    struct labels_config labels = { published_tls_offset };
    struct runtime_config config = { 0 };
    memcpy(config.words, &labels, sizeof(labels));
    local_capture_configure(RUNTIME_LABELS, &config);

    // The kernel, or another copy of this library, takes the samples. Let it miss no label.
    struct message message = {
        .type = MESSAGE_LABELS, .tid = gettid(), .number_count = 1, .numbers = { labels.tls_offset }
    };
    if (channel_is_heard() && !channel_is_open() && channel_send(&message))
        channel_await();
}

NOINLINE struct self *self_create(void)
{
    KEEP_ERRNO_IN_SCOPE();
    api_prepare();
    BLOCK_SIGNALS_IN_SCOPE();
    struct pool_slot *slot =
        self_current || !has_exit_key ? NULL : pool_claim(&selves, sizeof(struct self), NULL);
    if (!slot)
        return self_current;

    struct self *self = slot->block;
    for (size_t i = 0; i < MIN(self->labels.depth, LABEL_STACK_CAPACITY); i++)
        self->labels.labels[i].name = 0;
    self->labels.magic = LABEL_STACK_MAGIC;
    self->labels.depth = self->labels.tag = 0;
    memset(&self->slot, 0, sizeof(*self) - offsetof(struct self, slot));
    self->slot = slot;
    self->tid = gettid();
    read_system_name(self);
    pthread_setspecific(exit_key, self);
    return self_current = self;
}

void self_refresh_name(struct self *self, uint64_t now_ns)
{
    if (now_ns - self->name_check_ns < NAME_CHECK_INTERVAL_NS)
        return;
    self->name_check_ns = now_ns;
    read_system_name(self);
}

struct self *self_next(size_t *position)
{
    struct pool_slot *slot = pool_next(&selves, position);
    return slot ? slot->block : NULL;
}

void self_after_fork(void)
{
    size_t position = 0;
    for (struct pool_slot *slot; (slot = pool_next(&selves, &position));)
        if (slot->block != self_current)
            pool_release(slot);
    struct self *self = self_current;
    if (!self)
        return;
    if (channel.is_abandoned) { // A filter may forbid even gettid(), and nothing is recorded.
        self->tid = 0;
        return;
    }
    self->tid = gettid();
    if (self->has_chosen_name)
        emit_chosen_name(self);

    // A child begins with no page of its files in place, and the kernel's reader cannot fetch one.
    for (size_t i = 0; i < MIN(self->labels.depth, LABEL_STACK_CAPACITY); i++) {
        const struct label *label = &self->labels.labels[i];
        const uint64_t texts[] = { label->name, label->detail, label->category, label->file };
        for (size_t j = 0; j < ARRAY_SIZE(texts); j++)
            local_walk_is_readable(texts[j]);
    }
}

void cairn_thread_set_name(const char *name)
{
    struct self *self = self_get();
    if (!self || !name)
        return;
    self->has_chosen_name = true;
    api_counts.strings_cut += !line_copy(self->name, sizeof(self->name), name);
    self->filter_epoch = 0;
    emit_chosen_name(self);
}

int32_t cairn_thread_id(void)
{
    const struct self *self = self_get();
    return self && self->tid ? self->tid : gettid();
}

void cairn_tag_set(const char *tag)
{
    struct self *self = self_get();
    if (!self)
        return;
    char *spare = self->tags[self->labels.tag == (uint64_t)self->tags[0]];
    if (!line_copy(spare, LABEL_TAG_SIZE, tag))
        api_counts.strings_cut++;
    atomic_signal_fence(memory_order_release); // A sample reads the text once it sees the address.
    self->labels.tag = (uint64_t)spare;
}

const char *cairn_tag_get(void)
{
    return self_current && self_current->labels.tag ? (const char *)self_current->labels.tag : "";
}
