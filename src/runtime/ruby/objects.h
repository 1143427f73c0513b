// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads Ruby's strings, arrays, symbols and instance variables. Any of them may have been moved or
// freed, so each read checks the type of what it finds.
#pragma once

#include <stddef.h>

#include "runtime/capture_env.h"
#include "runtime/ruby/config.h"
#include "runtime/ruby/items.h"

enum { RUBY_MAX_TEXT_SIZE = 1024 };

static ALWAYS_INLINE uint64_t ruby_read_word(struct capture_env *env, uint64_t addr)
{
    uint64_t word;
    return capture_read(env, addr, &word, sizeof(word)) ? word : 0;
}

/** Whether @p value is an address, unlike nil, false or a number. */
static ALWAYS_INLINE bool ruby_is_object(uint64_t value)
{
    enum { LAST_SPECIAL_CONSTANT = 0xff };
    return value > LAST_SPECIAL_CONSTANT && value % sizeof(value) == 0;
}

/** Reads an object, and returns its type: 0 for nil, a number or what cannot be read. */
static ALWAYS_INLINE uint64_t ruby_read_object(struct capture_env *env, uint64_t value,
                                               struct ruby_object *out)
{
    if (!ruby_is_object(value) || !capture_read(env, value, out, sizeof(*out)))
        return 0;
    return out->flags & RUBY_TYPE_MASK;
}

/** An element that the array is known to have, or 0 if this is no array. */
static ALWAYS_INLINE uint64_t ruby_array_at(struct capture_env *env, uint64_t value, uint64_t index)
{
    struct ruby_object array;
    if (ruby_read_object(env, value, &array) != RUBY_T_ARRAY)
        return 0;
    uint64_t elements = array.flags & RUBY_ARRAY_EMBEDDED
                            ? value + offsetof(struct ruby_object, length)
                            : array.elements;
    return ruby_read_word(env, elements + index * sizeof(value));
}

/** The string that an ID stands for, or 0. */
static ALWAYS_INLINE uint64_t ruby_string_of_id(struct capture_env *env,
                                                const struct ruby_config *config, uint64_t id)
{
    // An operator's ID is its serial number, below 256. All others have four bits of scope too.
    enum { OPERATOR_LIMIT = 256, SCOPE_BITS = 4, IDS_PER_PAGE = 512, WORDS_PER_ID = 2 };
    uint64_t serial = id < OPERATOR_LIMIT ? id : id >> SCOPE_BITS;
    uint64_t pages = ruby_read_word(env, config->symbols + RUBY_SYMBOLS_IDS);
    uint64_t page = ruby_array_at(env, pages, serial / IDS_PER_PAGE);
    return ruby_array_at(env, page, serial % IDS_PER_PAGE * WORDS_PER_ID);
}

/** The contents of a string. */
struct ruby_text {
    uint64_t bytes, length;
    uint32_t encoding;
    bool is_literal; // in Ruby's own file
};

static ALWAYS_INLINE bool ruby_find_text(struct capture_env *env, const struct ruby_config *config,
                                         uint64_t value, struct ruby_text *out)
{
    struct ruby_object string;
    if (ruby_read_object(env, value, &string) != RUBY_T_STRING)
        return false;
    uint64_t bytes = string.bytes, length = string.length;
    if (!(string.flags & RUBY_STRING_NOT_EMBEDDED)) {
        bytes = value + offsetof(struct ruby_object, bytes);
        if (config->layout.string_length_in_flags) {
            bytes = value + offsetof(struct ruby_object, length);
            length = string.flags >> RUBY_STRING_LENGTH_SHIFT & RUBY_STRING_LENGTH_MASK;
        }
    }
    *out = (struct ruby_text){
        .bytes = bytes,
        .length = MIN(length, RUBY_MAX_TEXT_SIZE),
        .encoding = string.flags >> RUBY_ENCODING_SHIFT & RUBY_ENCODING_MASK,
        .is_literal = bytes - config->image_start < config->image_size,
    };
    return true;
}

static ALWAYS_INLINE bool ruby_emit_string(struct capture_env *env,
                                           const struct ruby_config *config, uint8_t tag,
                                           uint64_t value)
{
    struct ruby_text text;
    if (!ruby_find_text(env, config, value, &text))
        return false;
    if (!text.is_literal)
        return capture_emit_memory(env, tag, text.encoding, text.bytes, text.length);

    // A literal is left for the recorder to take from the file. The kernel can read only the pages
    // that this process has touched, and a forked child begins with none.
    struct ruby_literal literal = { text.bytes, text.length };
    return capture_emit(env, tag, text.encoding | RUBY_TEXT_IS_LITERAL, &literal, sizeof(literal));
}

/** Goes through the instance variables of a class, in a version that hides its name among them. */
struct ruby_variables {
    uint64_t next;   // an st_table_entry or a shape
    uint64_t limit;  // the end of the entries
    uint64_t values; // the array that the shape describes
};

static ALWAYS_INLINE bool ruby_variables_begin(struct ruby_variables *variables,
                                               const struct ruby_object *klass,
                                               const struct ruby_config *config,
                                               struct capture_env *env)
{
    if (config->layout.class_storage == RUBY_CLASS_SHAPE) {
        variables->next =
            config->shapes + (klass->flags >> RUBY_SHAPE_SHIFT) * sizeof(struct ruby_shape);
        variables->values = klass->iv_ptr;
        return true;
    }

    uint64_t table_addr;
    struct ruby_table table = { 0 };
    if (!capture_read(env, klass->extension + RUBY_CLASS_IV_TABLE, &table_addr,
                      sizeof(table_addr)) ||
        (table_addr && !capture_read(env, table_addr, &table, sizeof(table))))
        return false;
    variables->next = table.entries + table.entries_start * sizeof(struct ruby_table_entry);
    variables->limit = table.entries + table.entries_bound * sizeof(struct ruby_table_entry);
    return true;
}

/** Reads the next variable. Its key is 0 if there are no more. */
static ALWAYS_INLINE bool ruby_variables_next(struct ruby_variables *variables,
                                              const struct ruby_config *config,
                                              struct capture_env *env, struct ruby_table_entry *out)
{
    out->key = 0;
    if (config->layout.class_storage == RUBY_CLASS_TABLE) {
        uint64_t entry = variables->next;
        variables->next += sizeof(*out);
        return entry >= variables->limit || capture_read(env, entry, out, sizeof(*out));
    }

    struct ruby_shape shape;
    if (!capture_read(env, variables->next, &shape, sizeof(shape)))
        return false;
    if (!shape.next_iv_index)
        return true;
    variables->next = config->shapes + shape.parent_id * sizeof(shape);
    out->key = shape.edge_name;
    return capture_read(env, variables->values + (shape.next_iv_index - 1) * sizeof(out->record),
                        &out->record, sizeof(out->record));
}
