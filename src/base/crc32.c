// CRC-32, a byte at a time. The table is constant, so nothing needs to be set up before a call.
#include "base/crc32.h"

// A CRC is linear: the entry for a byte is the XOR of the entries for its bits.
#define BIT(byte, bit, entry) (((byte) >> (bit)) & 1 ? (entry) : 0)
#define ENTRY(i)                                                                                   \
    (BIT(i, 0, 0x77073096U) ^ BIT(i, 1, 0xee0e612cU) ^ BIT(i, 2, 0x076dc419U) ^                    \
     BIT(i, 3, 0x0edb8832U) ^ BIT(i, 4, 0x1db71064U) ^ BIT(i, 5, 0x3b6e20c8U) ^                    \
     BIT(i, 6, 0x76dc4190U) ^ BIT(i, 7, 0xedb88320U))
#define ENTRIES_4(i) ENTRY(i), ENTRY((i) + 1), ENTRY((i) + 2), ENTRY((i) + 3)
#define ENTRIES_16(i) ENTRIES_4(i), ENTRIES_4((i) + 4), ENTRIES_4((i) + 8), ENTRIES_4((i) + 12)
#define ENTRIES_64(i)                                                                              \
    ENTRIES_16(i), ENTRIES_16((i) + 16), ENTRIES_16((i) + 32), ENTRIES_16((i) + 48)

static const uint32_t table[256] = { ENTRIES_64(0), ENTRIES_64(64), ENTRIES_64(128),
                                     ENTRIES_64(192) };

uint32_t crc32_of(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = table[(crc ^ bytes[i]) & 0xff] ^ (crc >> 8);
    return ~crc;
}
