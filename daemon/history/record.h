/* All that is kept of one IOp, and how a list of those is stored. Like everything in this directory
 * it has no I/O and no clock. */
#pragma once

#include "daemon/analysis/uses.h"
#include "daemon/explain/budget.h"

#define HPU_OPERATION_SIZE 32

struct hpu_iop_record {
    struct hpu_iop iop; /* Read back, it has only the fields that an answer shows. */
    uint64_t fingerprint, family;
    char operation[HPU_OPERATION_SIZE]; /* Empty if it is none, or the IOp has a label. */
    struct hpu_budget budget;
    /* An IOp whose budget is still open when a frame ends has two records, so that all else is
     * known of it without a later frame. Only the second has the whole budget. */
    bool provisional, repeated;

    /* Its part of the time in which some IOp was open: what no IOp that ended earlier has had. */
    uint64_t busy_from, busy_to;
    uint64_t own;      /* The time in its span that is in the span of no IOp that ended earlier. */
    uint64_t at_ns;    /* Its start's time of day; if it has none, reckoned from its arrival. */
    uint64_t hz;       /* Cycles in a second of the time of day. */
    uint64_t clock_hz; /* The stream's frequency when it ran. */
    /* Its own time, and as `idle` the gap before it, in cycles of `clock_hz`. A provisional record
     * has none. */
    struct hpu_uses uses;

    uint64_t oldest_open;  /* No later record has a lower number. */
    uint64_t end_position; /* No later event bears on it. */
    uint64_t lost;         /* If not 0, this is no IOp but a loss of that many events. */
};

/* HPU_NONE if it is incomplete, like its span. */
static inline uint64_t hpu_record_own(const struct hpu_iop_record *record)
{
    return hpu_iop_complete(&record->iop) ? record->own : HPU_NONE;
}

static inline uint64_t hpu_clock_hz(double mhz)
{
    return mhz < 1e12 ? (uint64_t)(mhz * 1e6 + 0.5) : 0;
}

/* All zeros is an empty one. The shapes come later than the records, and from another thread. */
struct hpu_record_list {
    struct hpu_buf fields;
    struct hpu_buf shapes; /* One for each, as hpu_record_put_shape writes it. */
    uint64_t count;
};

/* `previous` is the list's last record, or all zeros, and becomes this one. */
void hpu_record_list_add(struct hpu_record_list *list, struct hpu_iop_record *previous,
                         const struct hpu_iop_record *record);
void hpu_record_list_fini(struct hpu_record_list *list);

void hpu_record_put_shape(struct hpu_buf *shapes, uint64_t fingerprint, uint64_t family,
                          const char *operation);
/* Reads the one at `*offset` into the record, and moves on. Returns false if none is there. */
bool hpu_record_take_shape(const struct hpu_buf *shapes, size_t *offset,
                           struct hpu_iop_record *record);

/* Reads a list. The caller sets `list`, and may change the label of each record that it gets. */
struct hpu_record_reader {
    const struct hpu_record_list *list;
    struct hpu_iop_record record;
    uint64_t count; /* So far. It stops short of the list's at a record that is malformed. */
    size_t fields_offset, shapes_offset;
};

struct hpu_iop_record *hpu_record_next(struct hpu_record_reader *reader);

typedef void hpu_record_visitor(void *context, const struct hpu_iop_record *record);

/* Returns false, having visited the records before it, at one that is malformed. */
bool hpu_record_list_visit(const struct hpu_record_list *list, hpu_record_visitor *visit,
                           void *context);

/* Turns its times into cycles of a clock that is `ratio` times its own. The moments at which it
 * starts and is busy stay as they are unless `with_moments`. */
void hpu_record_retime(struct hpu_iop_record *record, double ratio, bool with_moments);

/* Its uses but `idle`, in nanoseconds of the time of day. */
struct hpu_uses hpu_record_uses_ns(const struct hpu_iop_record *record);

/* The time of day of a cycle near the record's start. */
uint64_t hpu_record_wall_ns(const struct hpu_iop_record *record, uint64_t time);
