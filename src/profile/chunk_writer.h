// Writes the header of a .cairn file, then compresses and appends its chunks.
#pragma once

#include <zstd.h>

#include "base/error.h"
#include "base/vec.h"
#include "profile/chunk.h"

struct chunk_writer {
    int fd; // borrowed
    uint32_t recording;
    uint32_t sequence;
    int failure; // the errno of the write that failed; nothing is written after it
    ZSTD_CCtx *zstd;
    VEC(uint8_t) chunk;
};

void chunk_writer_init(struct chunk_writer *writer, int fd);
void chunk_writer_deinit(struct chunk_writer *writer);

/** Appends one chunk that holds @p records, which are at most CHUNK_MAX_SIZE bytes. */
void chunk_writer_append(struct chunk_writer *writer, const void *records, size_t size);

/** The failure of any write so far, or NULL. */
MUST_USE struct cairn_error *chunk_writer_check(const struct chunk_writer *writer);
