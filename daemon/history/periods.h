/* IOps added up by period and by kind. The rows of `history` are made of these, and so is what is
 * kept of pruned time. */
#pragma once

#include "base/text_table.h"
#include "daemon/analysis/histogram.h"
#include "daemon/history/record.h"

#define HPU_DAY_NS (UINT64_C(86400) * 1000000000)

/* What tells IOps apart, and what a name is looked up by. */
struct hpu_iop_kind {
    uint64_t fingerprint, family; /* Or HPU_NONE. */
    const char *label;            /* Borrowed; may be empty. */
    const char *operation;        /* Likewise. */
};

#define HPU_NO_KIND         \
    ((struct hpu_iop_kind){ \
        .fingerprint = HPU_NONE, .family = HPU_NONE, .label = "", .operation = ""})

static inline struct hpu_iop_kind hpu_record_kind(const struct hpu_iop_record *record)
{
    return (struct hpu_iop_kind){.fingerprint = record->fingerprint,
                                 .family = record->family,
                                 .label = record->iop.label,
                                 .operation = record->operation};
}

/* All zeros is an empty one. */
struct hpu_iop_sums {
    struct hpu_histogram spans; /* Of the complete IOps, */
    uint64_t slowest;           /* and the first with the greatest. */
    uint64_t incomplete, pbs, batches;
    uint64_t timeouts, incomplete_timeouts; /* The second is a part of the first. */
    uint64_t members, places, timeout_lost;
    uint64_t busy; /* In the unit of the periods. */
    uint64_t lost;

    struct hpu_uses cycles; /* Of all the records. */
    struct hpu_uses dated;  /* In nanoseconds, of those with a time of day, without `idle`. */
    uint64_t unmeasured;    /* IOps that an earlier release stored, which are not in `cycles`. */
    /* Those of pruned time that have no time of day or ran unwatched, and so are not in `dated`. */
    uint64_t unseen_iops, unseen_pbs;
};

/* Leaves `busy` and the uses alone. */
void hpu_iop_sums_add(struct hpu_iop_sums *sums, const struct hpu_iop_record *record);
void hpu_iop_sums_merge(struct hpu_iop_sums *into, const struct hpu_iop_sums *other);

/* A copy in cycles of a clock that is `ratio` times its own. The caller finishes its `spans`. */
struct hpu_iop_sums hpu_iop_sums_retimed(const struct hpu_iop_sums *sums, double ratio);

static inline uint64_t hpu_iop_sums_iops(const struct hpu_iop_sums *sums)
{
    return sums->spans.count + sums->incomplete;
}

static inline bool hpu_iop_sums_is_empty(const struct hpu_iop_sums *sums)
{
    return hpu_iop_sums_iops(sums) == 0 && sums->busy == 0 && sums->lost == 0 &&
           hpu_uses_total(&sums->cycles) == 0 && hpu_uses_total(&sums->dated) == 0;
}

static inline bool hpu_iop_sums_is_batchless(const struct hpu_iop_sums *sums)
{
    return sums->pbs > 0 && sums->members == 0;
}

struct hpu_cell {
    uint64_t start;    /* A multiple of the length. */
    uint64_t clock_hz; /* Of its cycles; 0 if that is not told apart, or was not stored. */
    uint32_t kind;
    uint32_t siblings; /* In the cell of no kind: how many others the period has. */
    struct hpu_iop_sums sums;
};

/* The caller sets the first two fields, and leaves the rest zero. */
struct hpu_periods {
    uint64_t length;
    /* A period with half this many kinds takes no new fingerprint, and with this many no new kind
     * at all. 0 for no limit. */
    uint32_t kind_limit;
    uint64_t clock_hz; /* Of what is added next, if the caller tells clocks apart. */

    struct hpu_cell *cells; /* In order of creation. */
    size_t count, capacity;
    struct hpu_hash_index index;
    struct hpu_text_table kinds;
    uint32_t latest;  /* The cell that was found last, plus 1. */
    uint64_t blurred; /* IOps that found no room for their kind. */
};

void hpu_periods_fini(struct hpu_periods *periods);

struct hpu_iop_kind hpu_periods_kind(const struct hpu_periods *periods,
                                     const struct hpu_cell *cell);

/* The sums to add this many IOps of a kind to, at a moment. Valid until the next call. */
struct hpu_iop_sums *hpu_periods_at(struct hpu_periods *periods, uint64_t moment,
                                    struct hpu_iop_kind kind, uint64_t iops);
/* Shares the time from `from` to before `to` among its periods. */
void hpu_periods_add_busy(struct hpu_periods *periods, struct hpu_iop_kind kind, uint64_t from,
                          uint64_t to);

/* Adds all of `other`, whose length divides this one's. */
void hpu_periods_merge(struct hpu_periods *periods, const struct hpu_periods *other);
/* The new length is a multiple of the old. */
void hpu_periods_coarsen(struct hpu_periods *periods, uint64_t length, uint32_t kind_limit);

/* As entries of a larger map. A stored format, which docs/development/capture.md describes. */
void hpu_periods_pack(struct hpu_map map, const struct hpu_periods *periods);
/* Into all zeros. */
int hpu_periods_unpack(const msgpack_object *map, struct hpu_periods *periods,
                       struct hpu_error *err);
