// This process's connection to the recorder. All but the first two functions is async-signal-safe.
#pragma once

#include <sys/types.h>

#include "engine/signal/common/session.h"

struct channel {
    struct session *session; // NULL: no recorder has started this process
    // Copies, out of the reach of other processes.
    struct queue queue;
    uint64_t period_ns;
    uint32_t max_depth;

    char value[SESSION_VALUE_SIZE]; // of the environment variable
    pid_t own_pid; // differs from getpid() in a child that we were not told about, as of vfork()
    uint32_t pid;  // unique among the targets, whatever their namespaces
    uint64_t start_ns;         // of this process, as it has reported
    bool is_sampler;           // the recorder wants its samples from this copy of the library
    _Atomic bool is_abandoned; // a seccomp filter forbids our system calls
};

extern struct channel channel;

/** Attaches the session that the environment names, if any. */
void channel_attach(bool can_sample);

/** Takes what the recorder or our wrappers have added out of this process's environment. */
void channel_hide_variables(void);

/** Notes that this process has begun, and tells a recorder that wants its samples. */
void channel_begin_process(bool is_forked);

/** Whether a recorder still reads what we send. Makes no system call. */
static inline bool channel_is_heard(void)
{
    return channel.session && !channel.is_abandoned && !channel.session->is_stopped;
}

/** Whether it wants samples from us too. */
static inline bool channel_is_open(void)
{
    return channel.is_sampler && channel_is_heard();
}

struct message {
    enum message_type type;
    pid_t tid;
    uint64_t time_ns; // 0: now
    size_t number_count;
    uint64_t numbers[SAMPLE_NUMBER_COUNT];
    size_t string_count;
    struct record_part strings[SAMPLE_STRING_COUNT];
};

/** False if there was no room. */
bool channel_send(const struct message *message);

struct record_part channel_text(const char *text);

/** Counts samples that could not be sent. */
void channel_count_lost(uint64_t weight);

/** Reports an obstacle, once in each process. */
void channel_report(enum obstacle obstacle);
bool channel_has_reported(enum obstacle obstacle);

/** Waits a little for the recorder to act on all that was sent. Not async-signal-safe. */
void channel_await(void);

/** Has the recorder read the queue soon. Never waits. */
void channel_wake(void);

/** Hands the recorder the file at @p path. Never waits. */
void channel_send_file(const char *path);
