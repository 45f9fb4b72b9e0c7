/* Says when each IOp had its own time. A record's busy time runs from the end of the IOp before, so
 * if it overtook others, it begins before its own start. That piece is held here until the record
 * of the IOp that it belongs to comes. */
#pragma once

#include "daemon/history/periods.h"

/* The cycle from which its busy time is its own. */
static inline uint64_t hpu_record_own_from(const struct hpu_iop_record *record)
{
    return HPU_MIN(HPU_MAX(record->iop.start, record->busy_from), record->busy_to);
}

static inline bool hpu_record_overtakes(const struct hpu_iop_record *record)
{
    return record->busy_from < hpu_record_own_from(record);
}

static inline bool hpu_record_was_overtaken(const struct hpu_iop_record *record)
{
    return record->own > record->busy_to - hpu_record_own_from(record);
}

/* The caller sets the first two fields, and leaves the rest zero. */
struct hpu_own_time {
    void *context;
    void (*visit)(void *context, struct hpu_iop_kind kind, uint64_t from_ns, uint64_t to_ns);

    struct hpu_held_time {
        uint64_t from, to; /* Cycles. */
        uint64_t from_ns, to_ns;
    } * held; /* In order. */
    size_t count, capacity;
    /* A ring of the latest that were overtaken. The IOp that an open batch counts for comes after
     * those that end before that closes. */
    struct hpu_iop_record *overtaken;
    size_t overtaken_count;
};

/* Of a record's busy time, perhaps cut to a range, and of hpu_record_own_from. */
struct hpu_busy_moments {
    uint64_t from_ns, start_ns, to_ns;
};

/* Takes each IOp once, in the order of the records. */
void hpu_own_time_add(struct hpu_own_time *own_time, const struct hpu_iop_record *record,
                      struct hpu_busy_moments moments);
/* The same for one whose own busy time is not wanted. */
void hpu_own_time_claim(struct hpu_own_time *own_time, const struct hpu_iop_record *record);
/* Gives what is still held to no kind. */
void hpu_own_time_give_up(struct hpu_own_time *own_time);
void hpu_own_time_fini(struct hpu_own_time *own_time);
