// Turns perf's side-band records into events. perf_event_open(2) gives their layouts.
#include "engine/perf_record.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/macros.h"

static void decode_file_identity(struct cursor *body, bool has_build_id, struct event_map *map)
{
    if (has_build_id) {
        uint8_t size = cursor_u32(body);
        const uint8_t *bytes = cursor_take(body, PERF_BUILD_ID_SIZE);
        if (bytes)
            map->build_id = build_id_from_bytes(bytes, MIN(size, PERF_BUILD_ID_SIZE));
    } else {
        uint32_t major = cursor_u32(body), minor = cursor_u32(body);
        map->device = makedev(major, minor);
        map->inode = cursor_u64(body);
        map->inode_generation = cursor_u64(body);
    }
    cursor_u64(body); // protection and flags
}

static void decode_map(const struct perf_event_header *header, struct cursor *body,
                       struct event_map *map)
{
    *map = (struct event_map){ .start = cursor_u64(body), .is_path_real = true };
    map->end = map->start + cursor_u64(body);
    map->file_offset = cursor_u64(body);
    if (header->type == PERF_RECORD_MMAP2)
        decode_file_identity(body, header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID, map);
    map->path = cursor_string(body);
    if (!strcmp(map->path, "//anon"))
        map->path = "";
}

bool perf_record_decode(struct cursor record, struct event *event)
{
    struct perf_event_header header = perf_record_header(&record);
    event->pid = cursor_u32(&record);
    switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (header.misc & PERF_RECORD_MISC_MMAP_DATA)
            return false;
        event->type = EVENT_MAP;
        event->tid = cursor_u32(&record);
        decode_map(&header, &record, &event->map);
        break;
    case PERF_RECORD_COMM:
        event->type = header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME;
        event->tid = cursor_u32(&record);
        event->text = cursor_string(&record);
        break;
    case PERF_RECORD_FORK:
        event->parent_pid = cursor_u32(&record);
        event->tid = cursor_u32(&record);
        event->type = event->pid == event->tid ? EVENT_FORK : EVENT_THREAD;
        if (event->type == EVENT_THREAD)
            event->parent_tid = cursor_u32(&record);
        break;
    case PERF_RECORD_EXIT:
        event->type = EVENT_EXIT;
        cursor_u32(&record);
        event->tid = cursor_u32(&record);
        break;
    case PERF_RECORD_LOST:
        event->type = EVENT_LOST_MAPPINGS;
        return true;
    default:
        return false;
    }
    return !record.failed;
}
