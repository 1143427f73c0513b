// Writes CIEs and FDEs.
#include "tiny_table.h"

#include <string.h>

static void encode_fixed(struct encoder *out, uint64_t value, size_t size)
{
    encode_raw(out, &value, size);
}

static void encode_number(struct encoder *out, uint64_t value, uint8_t encoding)
{
    uint8_t format = encoding & CFI_POINTER_FORMAT_MASK;
    if (format == CFI_POINTER_ULEB)
        encode_uleb(out, value);
    else if (format == CFI_POINTER_SLEB)
        encode_sleb(out, (int64_t)value);
    else // The low three bits are the size's logarithm plus one.
        encode_fixed(out, value, format ? 1U << ((format & 7) - 1) : sizeof(value));
}

static size_t length_size(const struct tiny_format *format)
{
    return format->is_64_bit ? sizeof(uint32_t) + sizeof(uint64_t) : sizeof(uint32_t);
}

/** Returns an encoder over the whole section, which stands after the new entry's id. */
static struct encoder begin_entry(struct tiny_table *tiny, bool is_cie)
{
    const struct tiny_format *format = &tiny->format;
    struct encoder out = encoder_over(tiny->bytes, sizeof(tiny->bytes));
    out.at += tiny->size + length_size(format);
    if (format->is_debug_frame)
        encode_fixed(&out, is_cie ? UINT64_MAX : 0, format->is_64_bit ? 8 : 4);
    else
        encode_fixed(&out, is_cie ? 0 : encoder_size(&out), 4);
    return out;
}

static void end_entry(struct tiny_table *tiny, struct encoder *out, struct cursor program)
{
    encode_raw(out, program.at, cursor_left(&program));
    assert_false(out->failed);
    size_t end = encoder_size(out), length = end - tiny->size - length_size(&tiny->format);
    out->at = tiny->bytes + tiny->size;
    if (tiny->format.is_64_bit)
        encode_fixed(out, UINT32_MAX, 4);
    encode_fixed(out, length, tiny->format.is_64_bit ? 8 : 4);
    tiny->size = end;
    tiny->table.section.bytes = cursor_over(tiny->bytes, tiny->size);
}

static void encode_augmentation_data(struct encoder *out, const struct tiny_format *format)
{
    uint8_t bytes[16];
    struct encoder data = encoder_over(bytes, sizeof(bytes));
    for (const char *letter = format->augmentation; *letter; letter++) {
        if (*letter == 'R')
            encode_byte(&data, format->pointer_encoding);
        else if (*letter == 'L')
            encode_byte(&data, DW_EH_PE_udata2);
        else if (*letter == 'P')
            encode_raw(&data, (uint8_t[]){ DW_EH_PE_indirect | DW_EH_PE_sdata4, 1, 2, 3, 4 }, 5);
    }
    encode_bytes(out, bytes, encoder_size(&data));
}

void tiny_table_init(struct tiny_table *tiny, struct tiny_format format)
{
    format.augmentation = format.augmentation ?: "";
    *tiny = (struct tiny_table){ .format = format };
    tiny->table = (struct cfi_table){
        .section = { .addr = TINY_SECTION_ADDR, .is_debug_frame = format.is_debug_frame },
        .index = tiny->index,
    };

    struct encoder out = begin_entry(tiny, true);
    encode_byte(&out, format.version ?: 1);
    encode_raw(&out, format.augmentation, strlen(format.augmentation) + 1);
    if (format.version == 4)
        encode_fixed(&out, sizeof(uint64_t), 2); // and no segment
    encode_uleb(&out, format.code_alignment ?: 1);
    encode_sleb(&out, -ARCH_WORD_SIZE);
    if (format.version > 1) // A LEB128 number, padded to tell it from a byte.
        encode_fixed(&out, 0x80 | X86_RIP, 2);
    else
        encode_byte(&out, X86_RIP);
    if (*format.augmentation == 'z')
        encode_augmentation_data(&out, &format);
    end_entry(tiny, &out, BYTES(DW_CFA_def_cfa, X86_RSP, 8, DW_CFA_offset | X86_RIP, 1));
}

void tiny_table_add(struct tiny_table *tiny, uint64_t start, uint64_t size, struct cursor program)
{
    assert_true(tiny->table.count < TINY_MAX_FUNCTIONS);
    tiny->index[tiny->table.count++] = (struct cfi_index_entry){ start, tiny->size };

    struct encoder out = begin_entry(tiny, false);
    uint8_t encoding = tiny->format.pointer_encoding;
    uint64_t base = encoding & DW_EH_PE_pcrel ? TINY_SECTION_ADDR + encoder_size(&out) : 0;
    encode_number(&out, start - base, encoding);
    encode_number(&out, size, encoding);
    if (*tiny->format.augmentation == 'z')
        encode_bytes(&out, "\xff\xff", strchr(tiny->format.augmentation, 'L') ? 2 : 0);
    end_entry(tiny, &out, program);
}

static bool read_word(void *context, uint64_t addr, uint64_t *word)
{
    (void)context;
    *word = TINY_WORD(addr);
    return addr <= UINT32_MAX;
}

#define FOUR_REGISTERS(first)                                                                      \
    TINY_REGISTER(first), TINY_REGISTER((first) + 1), TINY_REGISTER((first) + 2),                  \
        TINY_REGISTER((first) + 3)

static const struct walk_regs tiny_regs = {
    .values = { FOUR_REGISTERS(0), FOUR_REGISTERS(4), FOUR_REGISTERS(8), FOUR_REGISTERS(12),
                TINY_REGISTER(X86_RIP) },
    .known = WALK_ALL_REGISTERS,
};

const struct cfi_frame tiny_frame = { &tiny_regs, read_word, NULL };
