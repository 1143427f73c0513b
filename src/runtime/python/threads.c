// Looks up two attributes of a Thread object. The process runs meanwhile, and may free anything.
#include "runtime/python/threads.h"

#include "runtime/python/codes.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_ATTRIBUTES = 64, // Thread.__init__() sets ours, so they are among the first.
    MAX_NAME_LENGTH = 64,
    MAX_CHARACTER_SIZE = 4,
    MAX_INDEX_BITS = 15,
};

struct heap {
    const struct python_release *release;
    const struct python_layout *layout;
    const struct runtime_process *process;
};

/** The keys of an object's attributes, and their values unless those are in the keys' entries. */
struct attributes {
    uint64_t keys, values;
};

/** The array of a PyDictKeysObject. Each entry ends with a key and a value. */
struct entries {
    uint64_t addr, count;
    size_t words; // of one
};

static uint64_t word_at(const struct heap *heap, uint64_t addr)
{
    return runtime_process_word(heap->process, addr);
}

/** NULL unless @p object has the shape of an exact str. */
static char *read_str(const struct heap *heap, uint64_t object)
{
    const struct python_layout *layout = heap->layout;
    const struct runtime_process *process = heap->process;
    struct {
        uint64_t length, hash, state;
    } header;
    if (!process->read(process->context, object + layout->object_length, &header, sizeof(header)) ||
        !(header.state >> layout->str_compact_shift & 1))
        return NULL;

    uint8_t bytes[MAX_NAME_LENGTH * MAX_CHARACTER_SIZE];
    uint32_t width = header.state >> layout->str_kind_shift & 7;
    size_t size = MIN(header.length, MAX_NAME_LENGTH) * width;
    bool is_ascii = header.state >> layout->str_ascii_shift & 1;
    uint64_t addr = object + (is_ascii ? layout->str_ascii_size : layout->str_compact_size);
    if (size > sizeof(bytes) || !process->read(process->context, addr, bytes, size))
        return NULL;
    return python_text_to_utf8(cursor_over(bytes, size), width);
}

/** 0 unless @p object has the shape of a positive int of one digit. */
static uint32_t read_small_int(const struct heap *heap, uint64_t object)
{
    const int flag_bits = heap->release->minor >= 12 ? 3 : 0; // of lv_tag, which was ob_size
    uint64_t size_addr = object + heap->layout->object_length;
    return word_at(heap, size_addr) >> flag_bits == 1 ? word_at(heap, size_addr + WORD) : 0;
}

/** From 3.11 on, an object has only an array of values until it is asked for its __dict__. */
static struct attributes attributes_of(const struct heap *heap, uint64_t object)
{
    const struct python_release *release = heap->release;
    uint64_t type = word_at(heap, object + heap->layout->object_type), values = 0;
    int64_t offset = release->object_dict ?: (int64_t)word_at(heap, type + release->type_dict);
    uint64_t dict = word_at(heap, object + offset);
    if (release->minor == 11 && !dict)
        values = word_at(heap, object + offset - WORD); // _PyObject_ValuesPointer()
    else if (release->minor == 12 && (dict & 1))
        values = dict + 1; // _PyDictOrValues_GetValues()
    else if (release->minor == 13 && !dict)
        values = object + heap->layout->object_length; // _PyObject_InlineValues()

    uint64_t keys = word_at(heap, values ? type + release->type_keys : dict + release->dict_keys);
    values = values ?: word_at(heap, dict + release->dict_keys + WORD);
    return (struct attributes){ keys, values ? values + release->values_header : 0 };
}

/** The headers of 3.9 and 3.10 lack this structure. The script checks it for later versions. */
static struct entries entries_of(const struct heap *heap, uint64_t keys)
{
    uint64_t size = word_at(heap, keys + WORD);
    if (heap->release->minor < 11) { // dk_refcnt, dk_size, dk_lookup, dk_usable, dk_nentries
        uint64_t index_size = size <= UINT8_MAX ? size : 2 * size;
        uint64_t count = size >> MAX_INDEX_BITS ? 0 : word_at(heap, keys + 4 * WORD);
        return (struct entries){ keys + 5 * WORD + index_size, count, 3 };
    }
    uint8_t index_bits = size >> 8, kind = size >> 16; // dk_log2_index_bytes, dk_kind
    if (index_bits > MAX_INDEX_BITS)
        return (struct entries){ 0 };
    return (struct entries){ keys + 4 * WORD + (1ULL << index_bits), word_at(heap, keys + 3 * WORD),
                             kind ? 2 : 3 }; // Keys that are all strings need no hashes.
}

/** 0 if it has none of that name. */
static uint64_t attribute(const struct heap *heap, uint64_t object, const char *name)
{
    struct attributes attributes = attributes_of(heap, object);
    struct entries entries = entries_of(heap, attributes.keys);
    for (size_t i = 0; i < MIN(entries.count, MAX_ATTRIBUTES); i++) {
        uint64_t value_addr = entries.addr + ((i + 1) * entries.words - 1) * WORD;
        SCOPED_FREE char *key = read_str(heap, word_at(heap, value_addr - WORD));
        if (key && !strcmp(key, name))
            return word_at(heap, attributes.values ? attributes.values + i * WORD : value_addr);
    }
    return 0;
}

struct runtime_thread python_thread_at(const struct python_facts *facts,
                                       const struct runtime_process *process, uint64_t frame)
{
    if (!facts->release->frame_locals)
        return (struct runtime_thread){ 0 };
    const struct heap heap = { facts->release, &facts->layout, process };
    uint64_t self_addr = frame + facts->release->frame_locals;
    uint64_t self = word_at(&heap, self_addr), name_object = attribute(&heap, self, "_name");
    SCOPED_FREE char *name = read_str(&heap, name_object);

    // The text counts only if the frame still holds its owner, so the id has to be read last.
    if (!name || word_at(&heap, self_addr) != self ||
        attribute(&heap, self, "_name") != name_object)
        return (struct runtime_thread){ 0 };
    uint32_t own_tid = read_small_int(&heap, attribute(&heap, self, "_native_id"));
    return (struct runtime_thread){ TAKE(name), own_tid };
}
