/* The names below are a stored format. Fields may move and widen freely. A new one is optional, so
 * that older checkpoints still serve; one whose meaning changes takes a new name. */
#include "daemon/analysis/checkpoint.h"

#include "daemon/analysis/checkpoint_1.h"

#define VERSION 2

#define FLIGHT(X, type)             \
    X(type, NUMBER, issued, NULL)   \
    X(type, NUMBER, unlocked, NULL) \
    X(type, NUMBER, word, NULL)     \
    X(type, NUMBER, sync_id, NULL)  \
    X(type, NUMBER, slot, NULL)
HPU_DESCRIBE(hpu_flight, FLIGHT);

#define QUEUE(X, type)                 \
    X(type, NUMBER, head, NULL)        \
    X(type, NUMBER, tail, NULL)        \
    X(type, NUMBER, next_unlock, NULL) \
    X(type, BYTES, latest, NULL)       \
    X(type, STRUCTS, flights, hpu_flight_fields)
HPU_DESCRIBE(hpu_queue, QUEUE);

#define IOP(X, type)                                       \
    X(type, NUMBER, number, NULL)                          \
    X(type, NUMBER, position, NULL)                        \
    X(type, NUMBER, start, NULL)                           \
    X(type, NUMBER, end, NULL)                             \
    X(type, NUMBER, first_retire, NULL)                    \
    X(type, NUMBERS, latest, NULL)                         \
    X(type, NUMBER, instructions, NULL)                    \
    X(type, NUMBER, pbs, NULL)                             \
    X(type, NUMBER, batches, NULL)                         \
    X(type, NUMBER, timeouts, NULL)                        \
    X(type, NUMBER, awaited_id, NULL)                      \
    X(type, NUMBER, sealed, NULL)                          \
    X(type, NUMBER, stale, NULL)                           \
    X(type, NUMBER, late_start, NULL)                      \
    X(type, NUMBER, cold, NULL)                            \
    X(type, NUMBER, headless, NULL)                        \
    X(type, BYTES, label, NULL)                            \
    X(type, NUMBER, wall_ns, NULL, .optional = true)       \
    X(type, NUMBER, wall_error_ns, NULL, .optional = true) \
    X(type, NUMBER, gap, NULL, .optional = true)           \
    X(type, NUMBER, iid, NULL, .optional = true)           \
    X(type, NUMBER, has_gap, NULL, .optional = true)       \
    X(type, NUMBER, has_iid, NULL, .optional = true)       \
    X(type, NUMBER, members, NULL, .optional = true)       \
    X(type, NUMBER, places, NULL, .optional = true)        \
    X(type, NUMBER, timeout_lost, NULL, .optional = true)  \
    X(type, NUMBER, busy, NULL, .optional = true)          \
    X(type, NUMBER, own, NULL, .optional = true)           \
    X(type, NUMBER, has_own, NULL, .optional = true)       \
    X(type, NUMBER, opened_at, NULL, .optional = true)     \
    X(type, NUMBER, first_refill, NULL, .optional = true)  \
    X(type, NUMBER, syncs, NULL, .optional = true)         \
    X(type, NUMBER, unplaced, NULL, .optional = true)      \
    X(type, NUMBER, miscounted, NULL, .optional = true)    \
    X(type, NUMBER, mixed, NULL, .optional = true)         \
    X(type, NUMBER, shares_id, NULL, .optional = true)     \
    X(type, NUMBER, sync_lost, NULL, .optional = true)     \
    X(type, NUMBER, shares_id_with, NULL, .optional = true)
HPU_DESCRIBE(hpu_iop, IOP);

#define BATCH(X, type)                  \
    X(type, NUMBER, size, NULL)         \
    X(type, NUMBER, position, NULL)     \
    X(type, NUMBER, origin, NULL)       \
    X(type, NUMBER, free, NULL)         \
    X(type, NUMBER, first_issue, NULL)  \
    X(type, NUMBER, first_unlock, NULL) \
    X(type, NUMBER, last_unlock, NULL)  \
    X(type, NUMBER, first_retire, NULL) \
    X(type, NUMBER, last_retire, NULL)  \
    X(type, NUMBER, slot, NULL)         \
    X(type, NUMBER, after_idle, NULL)   \
    X(type, NUMBER, flushed, NULL)      \
    X(type, NUMBER, partial, NULL)      \
    X(type, NUMBER, cause, NULL)        \
    X(type, NUMBER, ready, NULL)        \
    X(type, NUMBER, start, NULL)        \
    X(type, NUMBER, wall_ns, NULL, .optional = true)
HPU_DESCRIBE(hpu_batch, BATCH);

#define TIE(X, type)                \
    X(type, NUMBER, time, NULL)     \
    X(type, NUMBER, wall_ns, NULL)  \
    X(type, NUMBER, error_ns, NULL) \
    X(type, NUMBER, hz, NULL)
HPU_DESCRIBE(hpu_tie, TIE);

#define REFILLS(X, type)              \
    X(type, NUMBER, count, NULL)      \
    X(type, NUMBER, woke, NULL)       \
    X(type, NUMBERS, times, NULL)     \
    X(type, NUMBERS, positions, NULL) \
    X(type, NUMBERS, gaps, NULL)
HPU_DESCRIBE(hpu_refills, REFILLS);

#define REFILL(X, type)             \
    X(type, NUMBER, number, NULL)   \
    X(type, NUMBER, time, NULL)     \
    X(type, NUMBER, position, NULL) \
    X(type, NUMBER, before, NULL)
HPU_DESCRIBE(hpu_refill, REFILL);

#define STARTS(X, type)               \
    X(type, NUMBER, next, NULL)       \
    X(type, NUMBER, earliest, NULL)   \
    X(type, NUMBER, kept_count, NULL) \
    X(type, STRUCTS, kept, hpu_refill_fields)
HPU_DESCRIBE(hpu_starts, STARTS);

#define SYNCS(X, type)                    \
    X(type, NUMBER, following, NULL)      \
    X(type, NUMBER, proven, NULL)         \
    X(type, NUMBER, confirmed, NULL)      \
    X(type, NUMBER, after_sync, NULL)     \
    X(type, NUMBER, inner_issued, NULL)   \
    X(type, NUMBER, closing_issued, NULL) \
    X(type, NUMBER, id, NULL)             \
    X(type, NUMBER, in_pool, NULL)        \
    X(type, NUMBER, entered, NULL)        \
    X(type, NUMBER, read, NULL)           \
    X(type, STRUCTS, firsts, hpu_refill_fields)
HPU_DESCRIBE(hpu_syncs, SYNCS);

#define MACHINE(X, type)                                           \
    X(type, NUMBER, position, NULL)                                \
    X(type, NUMBER, time, NULL)                                    \
    X(type, NUMBER, pool, NULL)                                    \
    X(type, NUMBER, quiet_limit, NULL)                             \
    X(type, NUMBER, batch_deadline, NULL)                          \
    X(type, NUMBER, idle, NULL)                                    \
    X(type, NUMBER, cold, NULL)                                    \
    X(type, NUMBER, stale, NULL)                                   \
    X(type, NUMBER, midway, NULL)                                  \
    X(type, NUMBER, cold_at, NULL)                                 \
    X(type, NUMBER, woke, NULL)                                    \
    X(type, NUMBER, woke_at, NULL)                                 \
    X(type, NUMBER, first_named, NULL)                             \
    X(type, NUMBER, resumed, NULL)                                 \
    X(type, STRUCT, batch, hpu_batch_fields)                       \
    X(type, NUMBER, iops_begun, NULL)                              \
    X(type, NUMBER, used_slots, NULL)                              \
    X(type, BYTES, slot_by_id, NULL)                               \
    X(type, NUMBER, newest, NULL)                                  \
    X(type, NUMBER, newest_id, NULL)                               \
    X(type, NUMBER, filling, NULL)                                 \
    X(type, NUMBER, filling_id, NULL)                              \
    X(type, NUMBER, entered, NULL)                                 \
    X(type, NUMBER, ids_step, NULL)                                \
    X(type, BYTES, next_label, NULL)                               \
    X(type, NUMBER, waiting_count, NULL)                           \
    X(type, NUMBERS, waiting_words, NULL)                          \
    X(type, BYTES, waiting_slots, NULL)                            \
    X(type, STRUCTS, queues, hpu_queue_fields)                     \
    X(type, STRUCTS, iops, hpu_iop_fields)                         \
    X(type, NUMBER, busy_until, NULL, .optional = true)            \
    X(type, STRUCT, tie, hpu_tie_fields, .optional = true)         \
    X(type, NUMBER, tied_after, NULL, .optional = true)            \
    X(type, NUMBER, ever_dated, NULL, .optional = true)            \
    X(type, NUMBER, unmatched_at, NULL, .optional = true)          \
    X(type, NUMBER, batch_in_doubt, NULL, .optional = true)        \
    X(type, NUMBER, batch_is_ipip, NULL, .optional = true)         \
    X(type, NUMBER, ipip, NULL, .optional = true)                  \
    X(type, NUMBER, of_board, NULL, .optional = true)              \
    X(type, NUMBER, after_issue, NULL, .optional = true)           \
    X(type, STRUCT, refills, hpu_refills_fields, .optional = true) \
    X(type, STRUCT, starts, hpu_starts_fields, .optional = true)   \
    X(type, STRUCT, syncs, hpu_syncs_fields, .optional = true)
HPU_DESCRIBE(hpu_machine, MACHINE);

_Static_assert(HPU_CAUSE_FULL == 0 && HPU_CAUSE_FLUSH == 1 && HPU_CAUSE_TIMEOUT == 2 &&
                   HPU_ENTERED_OTHER == 0 && HPU_ENTERED_INNER_SYNC == 1 && HPU_ENTERED_SYNC == 2,
               "checkpoints hold these numbers");
_Static_assert(HPU_UNIT_LD == 0 && HPU_UNIT_ST == 1 && HPU_UNIT_ALU == 2 && HPU_UNIT_PBS == 3 &&
                   HPU_UNIT_UNKNOWN == 4,
               "checkpoints hold the queues in this order");

void hpu_checkpoint_pack(struct hpu_buf *buf, const struct hpu_machine *machine)
{
    struct hpu_machine *copy = memcpy(hpu_realloc(NULL, 1, sizeof *copy), machine, sizeof *copy);

    /* What has retired would be most of the packed size. */
    for (struct hpu_queue *queue = copy->queues; queue < copy->queues + HPU_UNITS; queue++)
        for (uint32_t at = queue->tail; at != queue->head + HPU_QUEUE_SIZE; at++)
            memset(&queue->flights[at % HPU_QUEUE_SIZE], 0, sizeof *queue->flights);
    memset(copy->starts.kept + copy->starts.kept_count, 0,
           (HPU_KEPT_REFILLS - copy->starts.kept_count) * sizeof *copy->starts.kept);
    hpu_pack_array(buf, 2);
    hpu_pack_uint(buf, VERSION);
    hpu_fields_pack(buf, hpu_machine_fields, copy);
    hpu_free(copy);
}

static bool unpack_version_1(const msgpack_object *image, struct hpu_machine *machine)
{
    struct hpu_buf map = {0};
    msgpack_unpacked unpacked = {0};
    struct hpu_error ignored;
    bool read = hpu_checkpoint_1_to_map(image, &map) &&
                hpu_unpack(&unpacked, map.data, map.size, &ignored) == 0 &&
                hpu_fields_unpack(&unpacked.data, hpu_machine_fields, machine);

    msgpack_unpacked_destroy(&unpacked);
    hpu_buf_fini(&map);
    return read;
}

/* The frame's checksum vouches for the values. */
bool hpu_checkpoint_unpack(const msgpack_object *packed, struct hpu_machine *machine)
{
    uint64_t version;

    if (!hpu_unpack_uints(packed, &version, 1) || packed->via.array.size != 2)
        return false;

    const msgpack_object *content = &packed->via.array.ptr[1];
    struct hpu_machine *fresh = hpu_alloc(1, sizeof *fresh);
    bool read = version == 1
                    ? unpack_version_1(content, fresh)
                    : version == VERSION && hpu_fields_unpack(content, hpu_machine_fields, fresh);
    /* These lack `busy_until`, which is the last SYNC if no IOp is open, and moot if one is. */
    if (version == 1 && fresh->iops_begun > 0)
        fresh->busy_until = fresh->time;
    read &= fresh->starts.kept_count <= HPU_KEPT_REFILLS && fresh->syncs.id < HPU_BOARD_IDS;
    if (read)
        *machine = *fresh;
    hpu_free(fresh);
    return read;
}
