// Parses CIEs and FDEs, as in DWARF 5 section 6.4.1 and the LSB's chapter on exception frames.
#include "cfi/entry.h"

struct entry {
    struct cursor body; // what follows the id
    bool is_cie;
    uint64_t cie_offset;
};

static uint64_t offset_of(const struct cfi_section *section, const struct cursor *cursor)
{
    return cursor->at - section->bytes.at;
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & CFI_POINTER_FORMAT_MASK) {
    case CFI_POINTER_NATIVE:
    case CFI_POINTER_U64:
    case CFI_POINTER_S64:
        return cursor_u64(cursor);
    case CFI_POINTER_ULEB:
        return cursor_uleb(cursor);
    case CFI_POINTER_U16:
        return cursor_u16(cursor);
    case CFI_POINTER_U32:
        return cursor_u32(cursor);
    case CFI_POINTER_SLEB:
        return cursor_sleb(cursor);
    case CFI_POINTER_S16:
        return (int16_t)cursor_u16(cursor);
    case CFI_POINTER_S32:
        return (int32_t)cursor_u32(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
                          uint8_t encoding)
{
    uint64_t here = section->addr + offset_of(section, cursor);
    uint64_t number = read_number(cursor, encoding);
    switch (encoding & CFI_POINTER_BASE_MASK) {
    case 0:
        return number;
    case CFI_POINTER_PC_RELATIVE:
        return here + number;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static bool read_entry(const struct cfi_section *section, uint64_t offset, struct entry *entry)
{
    struct cursor cursor = cursor_from(section->bytes, offset);
    uint64_t size = cursor_u32(&cursor);
    bool is_64_bit = size == UINT32_MAX;
    if (is_64_bit)
        size = cursor_u64(&cursor);
    uint64_t id_offset = offset_of(section, &cursor);
    entry->body = cursor_slice(&cursor, size);

    if (section->is_debug_frame) {
        entry->cie_offset = is_64_bit ? cursor_u64(&entry->body) : cursor_u32(&entry->body);
        entry->is_cie = entry->cie_offset == (is_64_bit ? UINT64_MAX : UINT32_MAX);
    } else {
        entry->cie_offset = id_offset - cursor_u32(&entry->body);
        entry->is_cie = entry->cie_offset == id_offset;
    }
    return !entry->body.failed;
}

static bool read_augmentation(const char *letters, struct cursor data, struct cfi_fde *fde)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'S')
            fde->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_u8(&data));
        else
            break; // The size of the data lets us skip what we do not know.
    }
    return !data.failed;
}

static bool read_cie(const struct cfi_section *section, uint64_t offset, struct cfi_fde *fde,
                     bool *has_augmentation)
{
    struct entry cie;
    if (!read_entry(section, offset, &cie) || !cie.is_cie)
        return false;

    uint8_t version = cursor_u8(&cie.body);
    const char *letters = cursor_string(&cie.body);
    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4 && (cursor_u8(&cie.body) != sizeof(uint64_t) || cursor_u8(&cie.body)))
        return false; // The address size and the segment size.
    fde->code_alignment = cursor_uleb(&cie.body);
    fde->data_alignment = cursor_sleb(&cie.body);
    fde->return_register = version == 1 ? cursor_u8(&cie.body) : cursor_uleb(&cie.body);

    fde->pointer_encoding = CFI_POINTER_NATIVE;
    *has_augmentation = letters[0] == 'z';
    fde->is_signal_frame = letters[0] == 'S' && !letters[1]; // as .debug_frame spells it
    if (*has_augmentation) {
        if (!read_augmentation(letters + 1, cursor_slice(&cie.body, cursor_uleb(&cie.body)), fde))
            return false;
    } else if (letters[0] && !fde->is_signal_frame) {
        return false;
    }
    fde->initial_program = cie.body;
    return !cie.body.failed;
}

bool cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct cfi_fde *out)
{
    struct entry entry;
    bool has_augmentation;
    if (!read_entry(section, offset, &entry) || entry.is_cie ||
        !read_cie(section, entry.cie_offset, out, &has_augmentation))
        return false;

    out->start = cfi_read_pointer(section, &entry.body, out->pointer_encoding);
    out->end = out->start + read_number(&entry.body, out->pointer_encoding);
    if (has_augmentation)
        cursor_take(&entry.body, cursor_uleb(&entry.body));
    out->program = entry.body;
    return !entry.body.failed && out->start <= out->end;
}

bool cfi_next_entry(const struct cfi_section *section, uint64_t *offset)
{
    struct entry entry;
    if (!read_entry(section, *offset, &entry))
        return false;
    *offset = entry.body.end - section->bytes.at;
    return *offset < cursor_left(&section->bytes);
}
