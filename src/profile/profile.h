// The profile model: what the recorder fills, a .cairn file stores, and every output reads.
//
// It is a set of tables whose rows refer to each other by index. Strings, modules, functions,
// locations, stacks, marker types and counters are interned, so equal rows have one index. Read the
// tables directly, and add to the interned ones through the functions below.
#pragma once

#include "base/build_id.h"
#include "base/index.h"
#include "base/scope.h"
#include "base/vec.h"
#include "profile/live_format.h"
#include "runtime/tier.h"
#include "walk/frame.h"

#define PROFILE_NONE UINT32_MAX

/** An index into the strings. They hold any bytes but zero. 0 is the empty string. */
typedef uint32_t string_id;

enum profile_mode {
    PROFILE_MODE_CPU = 0,  // time on a processor
    PROFILE_MODE_WALL = 1, // all of each thread's time, whether it runs or waits
    PROFILE_MODE_COUNT
};

static inline const char *profile_mode_name(enum profile_mode mode)
{
    return mode == PROFILE_MODE_WALL ? "wall" : "cpu";
}

/** The engine of an import from perf.data that has only chains of frame pointers. */
#define PROFILE_ENGINE_PERF_CHAINS "perf-fp"

struct profile_meta {
    string_id engine;  // "bpf", "signal"
    string_id command; // what was profiled, for display
    string_id arch;    // "x86_64"
    string_id system;  // "Linux 6.1.0"
    string_id boot_id; // kernel addresses are valid for one boot
    enum profile_mode mode;
    uint64_t period_ns; // the time that a weight of 1 stands for
    uint64_t start_unix_ns;
    uint64_t duration_ns;

    // What perf counted, if that was not time: "page-faults". The period is then only assumed.
    string_id event;

    // Of the agent's profiles; otherwise empty.
    string_id host;
    string_id service; // if one was named: see profile_service()

    // Of a profile that was filtered for display. No file holds these.
    string_id filter;        // the options, in words
    uint64_t from_ns, to_ns; // as in struct filter
};

enum module_kind {
    MODULE_ELF = 0,       // addresses are the file's own virtual addresses
    MODULE_KERNEL = 1,    // addresses are the running kernel's
    MODULE_ANONYMOUS = 2, // code with no file, such as a JIT's; addresses are run-time ones
    MODULE_MISSING = 3,   // a file that could not be read as ELF; addresses are file offsets
    MODULE_KIND_COUNT
};

struct profile_module {
    enum module_kind kind;
    string_id path; // or "[vdso]", "[kernel]", "[anonymous]", "[unknown]"
    struct build_id build_id;
    uint64_t base_addr; // the address of the first PT_LOAD
    uint64_t file_size; // with mtime_ns, tells apart files that have no build id
    uint64_t mtime_ns;
};

enum function_flags {
    FUNCTION_SCRIPT = 1 << 0,          // written in an interpreted language
    FUNCTION_SCRIPT_RELEVANT = 1 << 1, // not script, but shown in the script view
    FUNCTION_UNNAMED = 1 << 2,         // the name is a module and an offset
    FUNCTION_KNOWN_FLAGS = (1 << 3) - 1,
};

struct profile_function {
    string_id name;  // demangled, without arguments
    uint32_t module; // or PROFILE_NONE
    string_id file;  // of the definition
    uint32_t line;   // of the definition; 0: unknown
    uint32_t flags;
    string_id category; // of a label
};

/** One source-level frame at a location: the function there, or a call inlined into it. */
struct profile_call {
    uint32_t function;
    string_id file; // of the line being executed
    uint32_t line;  // 0: unknown
    enum tier tier;
};

/** An instruction. For a caller, the address is its return address minus one. */
struct profile_location {
    uint32_t module; // PROFILE_NONE: a frame that is not machine code
    uint64_t address;

    // Set by profile_resolve_location().
    uint32_t first_call; // the outermost; those inlined into it follow
    uint32_t call_count; // 0: not resolved
    uint64_t symbol_addr;
    uint64_t symbol_size; // 0: unknown
};

/** A node of the tree of stacks. It stands for the path from its root down to itself. */
struct profile_stack {
    uint32_t parent; // less than the node's own index, or PROFILE_NONE at the outermost frame
    uint32_t location;
    uint8_t trust; // enum trust; TRUST_NONE, and not counted, unless the walker has found the frame
    uint8_t end;   // enum walk_end; the same in all nodes of a path
};

/** One program image. An exec ends a process, and begins another with the same pid. */
struct profile_process {
    uint32_t pid;
    string_id name;
    uint64_t start_ns;
    uint64_t end_ns;     // 0: alive at the end
    string_id container; // its id, in the agent's profiles; empty: none
};

struct profile_thread {
    uint32_t process;
    uint32_t tid;
    string_id name; // the last one that it had
    uint64_t start_ns;
    uint64_t end_ns; // 0: alive at the end
};

struct profile_sample {
    uint64_t time_ns; // like all times here, since the start of the recording
    uint32_t thread;
    uint32_t stack;
    uint32_t weight; // in periods, at least 1; every count of "samples" is a sum of weights
    string_id tag;   // the thread's user tag

    /**
     * The thread was off the processor: blocked, or ready to run. Such a sample stands for as many
     * as its weight, a period apart, of which the first is at its time.
     */
    bool is_waiting;
};

/** The time of the last period that @p sample stands for. */
static inline uint64_t sample_last_ns(const struct profile_sample *sample, uint64_t period_ns)
{
    uint64_t last_ns = 0;
    bool is_huge = __builtin_mul_overflow(sample->weight - 1, period_ns, &last_ns) ||
                   __builtin_add_overflow(last_ns, sample->time_ns, &last_ns);
    return !sample->is_waiting ? sample->time_ns : is_huge ? UINT64_MAX : last_ns;
}

/** Of a waiting sample: the one that stands for @p count of its periods, from number @p first. */
static inline struct profile_sample sample_part(struct profile_sample sample, uint32_t first,
                                                uint32_t count, uint64_t period_ns)
{
    sample.weight = first + 1;
    sample.time_ns = sample_last_ns(&sample, period_ns);
    sample.weight = count;
    return sample;
}

/** How many of the periods of a waiting sample precede @p time_ns. */
static inline uint32_t sample_periods_before(const struct profile_sample *sample, uint64_t time_ns,
                                             uint64_t period_ns)
{
    if (time_ns <= sample->time_ns)
        return 0;
    return period_ns ? MIN((time_ns - sample->time_ns - 1) / period_ns + 1, sample->weight)
                     : sample->weight;
}

/** Samples that were due at about this time, but could not be kept. */
struct profile_loss {
    uint64_t time_ns;
    uint64_t weight;
};

struct profile_field {
    string_id key;
    string_id label; // for people
    enum marker_format format;
};

/** What markers have in common. Fields beyond the count are zero. */
struct profile_marker_type {
    string_id name;
    string_id category;
    string_id schema; // the name of the list of fields
    uint32_t field_count;
    struct profile_field fields[MARKER_MAX_FIELDS];
};

/** An offset into the marker texts, which are not interned as each may differ. 0 is empty. */
typedef size_t text_id;

/** The value of a field. Its format says which member holds it. */
union profile_value {
    int64_t integer;
    double real;
    text_id text;
};

/** Its times are signed: an interval may begin, and a stack be captured, before the recording. */
struct profile_marker {
    int64_t time_ns;
    uint64_t duration_ns; // of a MARKER_INTERVAL, otherwise 0
    uint32_t thread;
    uint32_t type;
    enum marker_phase phase;
    text_id text;
    size_t first_value; // one for each field of the type

    uint32_t stack; // or PROFILE_NONE
    uint32_t stack_tid;
    int64_t stack_time_ns;
};

struct profile_counter {
    uint32_t process;
    string_id name;
    string_id category;
    string_id unit;
};

/** The value that a counter has from this time on. */
struct profile_reading {
    uint64_t time_ns;
    int64_t value;
    uint32_t counter;
};

struct profile {
    struct profile_meta meta;
    VEC(char *) strings;
    VEC(struct profile_module) modules;
    VEC(struct profile_function) functions;
    VEC(struct profile_call) calls;
    VEC(struct profile_location) locations;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_sample) samples; // roughly in time order
    VEC(struct profile_loss) losses;
    VEC(string_id) notes; // sentences about what the recording lacks, for whoever reads it
    VEC(string_id) foreign_sources; // paths at which a container had another file than the host

    VEC(struct profile_marker_type) marker_types;
    VEC(struct profile_marker) markers;
    VEC(union profile_value) marker_values;
    VEC(char) marker_texts;
    VEC(struct profile_counter) counters;
    VEC(struct profile_reading) readings;

    struct index string_index, module_index, function_index, location_index, stack_index;
    VEC(uint32_t) first_children; // by node of `stacks`; 0: none yet
    struct index source_location_index, marker_type_index, counter_index;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_SCOPED(profile)

string_id profile_intern_string(struct profile *profile, const char *text);

/** Interns at most @p size bytes, up to the first zero. */
string_id profile_intern_bytes(struct profile *profile, const void *bytes, size_t size);

uint32_t profile_intern_module(struct profile *profile, const struct profile_module *module);
uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function);
uint32_t profile_intern_location(struct profile *profile, uint32_t module, uint64_t address);
uint32_t profile_intern_stack(struct profile *profile, struct profile_stack node);
uint32_t profile_intern_marker_type(struct profile *profile,
                                    const struct profile_marker_type *type);
uint32_t profile_intern_counter(struct profile *profile, const struct profile_counter *counter);

/** The resolved location of a label, or of a script frame that is executing @p line. */
uint32_t profile_intern_source_location(struct profile *profile,
                                        const struct profile_function *function, uint32_t line);

/** The same, for a runtime that has tiers. */
uint32_t profile_intern_tiered_location(struct profile *profile,
                                        const struct profile_function *function, uint32_t line,
                                        enum tier tier);

/** The same, for a call that is made already. */
uint32_t profile_intern_call_location(struct profile *profile, struct profile_call call);

/** Names a location: @p calls are its source-level frames, outermost first, at least one. */
void profile_resolve_location(struct profile *profile, uint32_t location, uint64_t symbol_addr,
                              uint64_t symbol_size, const struct profile_call *calls, size_t count);

/** Whether every location has been named. */
bool profile_is_resolved(const struct profile *profile);

/** The weight of the samples that were lost. */
uint64_t profile_lost_weight(const struct profile *profile);

/** Adds a note, unless the profile has the same one. */
PRINTF_LIKE(2) void profile_add_note(struct profile *profile, const char *format, ...);

text_id profile_add_marker_text(struct profile *profile, const char *text);

/** Empties the tables that grow with time: samples, losses, markers and readings. */
void profile_clear_events(struct profile *profile);

/** Moves all times by @p delta_ns. Those that cannot be negative stop at the start. */
void profile_shift(struct profile *profile, int64_t delta_ns);

/** Puts them in the order of their times. */
void profile_sort_samples(struct profile *profile);

/** The rows of the samples, with those of one thread, tag and stack together. The caller frees it.
 */
size_t *profile_order_by_stack(const struct profile *profile);

/** A profile that borrows the tables of @p whole, but has no events. Add only samples to it. */
struct profile profile_part_of(const struct profile *whole);
void profile_part_deinit(struct profile *part);

/** The text stays valid until another is added. */
static inline const char *profile_marker_text(const struct profile *profile, text_id id)
{
    return profile->marker_texts.items + id;
}

/** The text stays valid as long as the profile. */
static inline const char *profile_string(const struct profile *profile, string_id id)
{
    return profile->strings.items[id];
}

/** The service that a process belongs to: the one that was named, or else the process's name. */
static inline string_id profile_service(const struct profile *profile, uint32_t process)
{
    return profile->meta.service ?: profile->processes.items[process].name;
}

/** The engine of imported collapsed stacks, which are sums: their samples' times are made up. */
#define PROFILE_COLLAPSED_ENGINE "collapsed"

static inline bool profile_has_times(const struct profile *profile)
{
    return strcmp(profile_string(profile, profile->meta.engine), PROFILE_COLLAPSED_ENGINE) != 0;
}

/** The last part of a module's path. */
const char *profile_module_name(const struct profile *profile, uint32_t module);

/** What the samples are samples of: "time", or the name of one of perf's events. */
static inline const char *profile_counted(const struct profile *profile)
{
    return profile->meta.event ? profile_string(profile, profile->meta.event) : "time";
}
