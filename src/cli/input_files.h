// The recordings that the operands of a subcommand name, each by itself or through its folder.
#pragma once

#include "cli/moment.h"
#include "profile/profile.h"

struct input_file {
    char *path;
    bool is_from_folder;
    struct time_range span;  // from its name, or else 0 until it is read
    struct profile *profile; // once it is read
    bool is_own;
};

/** All zeros is the empty list. */
struct input_files {
    VEC(struct input_file) files;
};

void input_files_deinit(struct input_files *list);

/** Adds @p path, or the .cairn files in it if it is a folder. Opens none of them. */
MUST_USE struct cairn_error *input_files_add(struct input_files *list, const char *path);

/** Keeps one of each file that was named twice, so that its samples count once. */
void input_files_drop_repeats(struct input_files *list);

/** Orders the files by their spans, and returns the time from the first to the last. */
struct time_range input_files_sort(struct input_files *list);
