// Collapsed stacks, the input of flame graph tools: "root;caller;leaf COUNT" on each line.
#include <inttypes.h>

#include "base/text.h"
#include "export/formats.h"
#include "profile/call_tree.h"

/** Texts by the id of what they name. Ids with equal texts have to share their lines. */
struct labels {
    VEC(char *) texts;
    VEC(uint32_t) first_equal;
    struct index index;
};

static struct labels labels_for(size_t count)
{
    struct labels labels = { 0 };
    vec_reserve(&labels.texts, count);
    vec_reserve(&labels.first_equal, count);
    return labels;
}

static void labels_deinit(struct labels *labels)
{
    VEC_FOR_EACH (text, &labels->texts)
        free(*text);
    vec_deinit(&labels->texts);
    vec_deinit(&labels->first_equal);
    index_deinit(&labels->index);
}

/** Gives the next id to @p text, which it takes. */
static void labels_add(struct labels *labels, char *text)
{
    uint64_t hash = hash_bytes(0, text, strlen(text));
    struct index_probe probe = index_probe(&labels->index, hash);
    uint32_t first = index_next(&probe);
    while (first != INDEX_NONE && strcmp(labels->texts.items[first], text))
        first = index_next(&probe);
    if (first == INDEX_NONE) {
        first = labels->texts.count;
        index_add(&labels->index, hash, first);
    }
    vec_push(&labels->texts, text);
    vec_push(&labels->first_equal, first);
}

/** The format has no escape for its separator. */
static char *frame_text(const char *name)
{
    char *text = text_printable(name);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ':';
    return text;
}

static struct labels label_functions(const struct profile *profile)
{
    struct labels labels = labels_for(shown_function_count(profile));
    for (size_t i = 0; i < shown_function_count(profile); i++) {
        struct shown_function function = shown_function(profile, i);
        SCOPED_FREE char *name = frame_text(function.name);
        labels_add(&labels, alloc_format("%s%s", name, function.is_kernel ? "_[k]" : ""));
    }
    return labels;
}

/** What the lines of each thread begin with. */
static struct labels label_threads(const struct profile *profile, bool adds_frames)
{
    struct labels labels = labels_for(profile->threads.count);
    VEC_FOR_EACH (thread, &profile->threads) {
        const struct profile_process *process = &profile->processes.items[thread->process];
        SCOPED_FREE char *process_name = frame_text(profile_string(profile, process->name));
        SCOPED_FREE char *thread_name = frame_text(profile_string(profile, thread->name));
        labels_add(&labels, adds_frames ? alloc_format("%s (pid %u);%s (tid %u);", process_name,
                                                       process->pid, thread_name, thread->tid)
                                        : alloc_string(""));
    }
    return labels;
}

static void write_frames(FILE *out, const struct call_tree *tree, const struct labels *functions,
                         uint32_t leaf)
{
    size_t depth = tree->nodes.items[leaf].depth;
    SCOPED_FREE uint32_t *path = alloc_resize(NULL, depth, sizeof(*path));
    for (size_t i = depth, node = leaf; i--; node = tree->nodes.items[node].parent)
        path[i] = tree->nodes.items[node].function;
    for (size_t i = 0; i < depth; i++) {
        if (i)
            putc_unlocked(';', out);
        fputs_unlocked(functions->texts.items[path[i]], out);
    }
}

void collapsed_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    SCOPED_DEINIT(labels) struct labels functions = label_functions(profile);
    SCOPED_DEINIT(labels) struct labels threads = label_threads(profile, options->adds_threads);
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    struct call_tree_options merging = { .stand_in = functions.first_equal.items,
                                         .is_script_view = options->is_script_view };
    SCOPED_DEINIT(call_tree) struct call_tree tree = call_tree_of(profile, &weights, merging);

    SCOPED_DEINIT(key_set) struct key_set lines = { 0 };
    SCOPED_VEC VEC(uint64_t) counts = { 0 }; // for each line, running and then waiting
    VEC_FOR_EACH (sample, &profile->samples) {
        if (tree.node_of_stack[sample->stack] == CALL_TREE_TOP)
            continue;
        size_t line = key_set_add(&lines, key_pair(threads.first_equal.items[sample->thread],
                                                   tree.node_of_stack[sample->stack]));
        vec_resize(&counts, 2 * lines.keys.count);
        counts.items[2 * line + sample->is_waiting] += sample->weight;
    }

    for (size_t i = 0; i < counts.count && !ferror(out); i++) {
        if (!counts.items[i])
            continue;
        fputs_unlocked(threads.texts.items[key_first(lines.keys.items[i / 2])], out);
        write_frames(out, &tree, &functions, key_second(lines.keys.items[i / 2]));
        fprintf(out, "%s %" PRIu64 "\n", i % 2 ? ";" WAITING_FRAME_NAME : "", counts.items[i]);
    }
}
