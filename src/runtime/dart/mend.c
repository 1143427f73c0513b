// Dart code keeps the frame pointer valid at all times, and a snapshot's CFI says no more than
// that. But leaf functions and stubs have no frame, so the walk skips their caller. Nothing on the
// stack tells that case from a frame that holds a stale return address. The code does.
#include "runtime/dart/mend.h"

#include "runtime/code.h"
#include "runtime/dart/dart.h"
#include "runtime/file.h"
#include "walk/arch.h"

enum {
    CACHED_VERDICTS = 4096,
    WINDOW_SIZE = 512,
    MAX_FFI_CALL_SIZE = 512, // from the address that it plants to its end
    MAX_FRAMELESS = 4,       // Stubs call each other without a frame.
};

struct verdict {
    uint64_t addr;
    uint64_t code; // what was there, for a compiler reuses memory
    int words;     // as code_words_above_return() gives them
};

/** At either end of FFI, a function makes a second frame and plants a return address in it. */
enum site_kind {
    SITE_RETURN,       // of a real call
    SITE_FFI_CALL,     // in the function itself
    SITE_FFI_CALLBACK, // the start of the stub that enters Dart
};

struct site {
    uint64_t addr;
    enum site_kind kind;
};

struct mender {
    const struct runtime_process *process;
    struct verdict verdicts[CACHED_VERDICTS];
    struct site sites[CACHED_VERDICTS];
    VEC(struct walk_frame) frames;

    uint64_t window_addr; // of generated code, as read for this sample
    size_t window_size;
    uint8_t window[WINDOW_SIZE];
};

void *dart_mender_create(const void *facts, const struct runtime_config *config)
{
    (void)facts, (void)config;
    return alloc_zeroed(1, sizeof(struct mender));
}

void dart_mender_destroy(void *context)
{
    struct mender *mender = context;
    vec_deinit(&mender->frames);
    free(mender);
}

static bool is_dart_code(struct mender *mender, uint64_t addr)
{
    struct runtime_file file;
    uint64_t bias;
    if (!mender->process->file_at(mender->process->context, addr, &file, &bias))
        return true;
    struct runtime_memo *memo = &file.memos[RUNTIME_DART];
    if (!memo->data) {
        bool *is_snapshot = alloc_zeroed(1, sizeof(*is_snapshot));
        *is_snapshot = runtime_file_exports(&file, DART_SNAPSHOT_SYMBOL);
        *memo = (struct runtime_memo){ is_snapshot, free };
    }
    return *(bool *)memo->data;
}

static bool move_window(struct mender *mender, uint64_t addr, size_t size)
{
    const struct runtime_process *process = mender->process;
    mender->window_addr = addr;
    mender->window_size = process->read(process->context, addr, mender->window, size) ? size : 0;
    return mender->window_size;
}

static struct cursor code_from(void *context, uint64_t addr)
{
    struct mender *mender = context;
    struct runtime_file file;
    uint64_t bias;
    if (mender->process->file_at(mender->process->context, addr, &file, &bias))
        return file.bytes_at(file.context, addr - bias);

    uint64_t offset = addr - mender->window_addr;
    if (offset >= mender->window_size || mender->window_size - offset < CODE_LONGEST_INSTRUCTION) {
        offset = 0;
        if (!move_window(mender, addr, WINDOW_SIZE))
            move_window(mender, addr, MIN(WINDOW_SIZE, ARCH_PAGE_SIZE - addr % ARCH_PAGE_SIZE));
    }
    return cursor_over(mender->window + offset, mender->window_size - offset);
}

/** Gives 0 if it cannot be read, as when the process has ended. */
static uint64_t code_word(struct mender *mender, uint64_t addr)
{
    struct cursor code = code_from(mender, addr);
    return cursor_u64(&code);
}

static int words_above_return(struct mender *mender, uint64_t addr)
{
    if (!is_dart_code(mender, addr))
        return CODE_FRAME_UNKNOWN;
    uint64_t code = code_word(mender, addr);
    struct verdict *known = &mender->verdicts[hash_combine(0, addr) % CACHED_VERDICTS];
    if (known->addr != addr || (code && code != known->code))
        *known = (struct verdict){ addr, code, code_words_above_return(code_from, mender, addr) };
    return known->words;
}

/** Appends the callers of frames that have no frame pointer. Returns the verdict on the last. */
static int add_skipped_callers(struct mender *mender, struct cursor top)
{
    struct walk_frame frame = mender->frames.items[0];
    for (int i = 0; i < MAX_FRAMELESS; i++) {
        int words = words_above_return(mender, frame.pc);
        if (words < 0)
            return words;
        cursor_take(&top, (size_t)words * ARCH_WORD_SIZE);
        uint64_t caller = cursor_u64(&top);
        if (top.failed || !arch_follows_call(code_word(mender, caller - sizeof(uint64_t))))
            break;
        frame = walk_frame_make(caller, frame.sp + (words + 1ULL) * ARCH_WORD_SIZE, TRUST_FP, true);
        vec_push(&mender->frames, frame);
    }
    return CODE_FRAME_UNKNOWN;
}

/** Whether the walk has taken the top of a whole frame for a return address. */
static bool is_stale_caller(const struct runtime_sample *sample)
{
    const struct walk_frame *native = sample->native;
    if (sample->native_count < 3 || native[2].trust == TRUST_SCAN)
        return false;
    uint64_t words = (native[1].sp - native[0].sp) / ARCH_WORD_SIZE;
    return words == 1 || (words == 2 && native[1].trust == TRUST_SCAN);
}

static enum site_kind examine_site(struct mender *mender, uint64_t addr)
{
    if (!is_dart_code(mender, addr))
        return SITE_RETURN;
    uint64_t before = code_word(mender, addr - sizeof(before));
    if (code_has_taken_own_address(before))
        return SITE_FFI_CALL;
    return !arch_follows_call(before) && code_begins_frame(code_word(mender, addr))
               ? SITE_FFI_CALLBACK
               : SITE_RETURN;
}

/** Whether @p frame is a second one of the function that was last added. */
static bool is_redundant(struct mender *mender, const struct walk_frame *frame)
{
    uint64_t addr = frame->pc;
    struct site *known = &mender->sites[hash_combine(0, addr) % CACHED_VERDICTS];
    if (known->addr != addr)
        *known = (struct site){ addr, examine_site(mender, addr) };

    // Under the JIT, a stub makes the call, and only the planted address shows the function.
    uint64_t last_addr = mender->frames.items[mender->frames.count - 1].pc;
    return frame->is_return &&
           (known->kind == SITE_FFI_CALLBACK ||
            (known->kind == SITE_FFI_CALL && last_addr - addr < MAX_FFI_CALL_SIZE));
}

void dart_mend(void *context, const struct runtime_process *process, struct runtime_sample *sample)
{
    struct mender *mender = context;
    struct cursor items = sample->items, top;
    struct capture_item item;
    if (!sample->native_count || !runtime_next_item(&items, RUNTIME_DART, &item, &top))
        return;
    mender->process = process;
    mender->window_size = mender->frames.count = 0;
    vec_push(&mender->frames, sample->native[0]);

    size_t next = 1;
    int verdict = add_skipped_callers(mender, top);
    if (mender->frames.count > 1) {
        uint64_t sp = mender->frames.items[mender->frames.count - 1].sp;
        while (next < sample->native_count && sample->native[next].sp <= sp)
            next++;
    } else if (verdict == CODE_HAS_FRAME && is_stale_caller(sample)) {
        next++;
    }
    for (; next < sample->native_count; next++)
        if (!is_redundant(mender, &sample->native[next]))
            vec_push(&mender->frames, sample->native[next]);
    sample->native = mender->frames.items;
    sample->native_count = mender->frames.count;
}
