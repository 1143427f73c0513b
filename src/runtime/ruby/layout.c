// The versions of Ruby that we can read. scripts/derive-ruby-layout.rb prints each row.
#include "runtime/ruby/layout.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

static const struct ruby_layout layouts[] = {
    { .major = 3,
      .minor = 1,
      .frame_size = 64,
      .first_line_shift = 1,
      .body_lines = 120,
      .body_parent = 168,
      .singleton_flag = 0x1000,
      .class_storage = RUBY_CLASS_TABLE,
      .string_length_in_flags = true,
      .merges_rescue_frames = false },
    { .major = 3,
      .minor = 2,
      .frame_size = 64,
      .first_line_shift = 0,
      .body_lines = 112,
      .body_parent = 160,
      .singleton_flag = 0x1000,
      .class_storage = RUBY_CLASS_SHAPE,
      .vm_shapes = 376,
      .string_length_in_flags = false,
      .merges_rescue_frames = false },
    { .major = 3,
      .minor = 3,
      .frame_size = 56,
      .first_line_shift = 0,
      .body_lines = 112,
      .body_parent = 160,
      .singleton_flag = 0x1000,
      .class_storage = RUBY_CLASS_FIELDS,
      .class_path = 152,
      .class_attached = 128,
      .string_length_in_flags = false,
      .merges_rescue_frames = false },
    { .major = 3,
      .minor = 4,
      .frame_size = 56,
      .first_line_shift = 0,
      .body_lines = 112,
      .body_parent = 160,
      .singleton_flag = 0x2000,
      .class_storage = RUBY_CLASS_FIELDS,
      .class_path = 152,
      .class_attached = 128,
      .string_length_in_flags = false,
      .merges_rescue_frames = true },
    { .major = 4,
      .minor = 0,
      .frame_size = 56,
      .first_line_shift = 0,
      .body_lines = 112,
      .body_parent = 168,
      .singleton_flag = 0x2000,
      .class_storage = RUBY_CLASS_FIELDS,
      .class_path = 152,
      .class_attached = 136,
      .string_length_in_flags = false,
      .merges_rescue_frames = true },
};

const struct ruby_layout *ruby_layout_of(const char *version)
{
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        char series[sizeof("255.255.")];
        snprintf(series, sizeof(series), "%u.%u.", layouts[i].major, layouts[i].minor);
        if (text_starts_with(version, series))
            return &layouts[i];
    }
    return NULL;
}

char *ruby_known_versions(void)
{
    const struct ruby_layout *last = &layouts[ARRAY_SIZE(layouts) - 1];
    return alloc_format("%u.%u to %u.%u", layouts->major, layouts->minor, last->major, last->minor);
}
