/* Sorts the IOps of several streams into kinds, and finds each stream's median run of each kind.
 * Within a stream, a kind is a label, or else a fingerprint. Across streams, kinds are matched by
 * label, and those that this leaves over by fingerprint. Or else by order: the nth IOp of every
 * stream is one kind. */
#pragma once

#include "base/text_table.h"
#include "daemon/explain/median.h"

#define HPU_KIND_LIMIT 4096
#define HPU_PAIR_LIMIT 65536 /* Of kinds by order. */

/* One stream's runs of a kind. */
struct hpu_kind_runs {
    struct hpu_run median; /* Its weight is their number, which may be 0. */
    uint64_t fingerprint;  /* HPU_NONE if none is common to them. */
    uint64_t own_sum;
    uint64_t overlapped; /* Those that have less than their span to themselves. */
    char label[HPU_LABEL_SIZE];
};

struct hpu_kind {
    char label[HPU_LABEL_SIZE]; /* The first that a stream gave it; may be empty. */
    uint64_t fingerprint;       /* Likewise; HPU_NONE if none was common to a stream's runs. */
    struct hpu_kind_runs *runs; /* By stream. */
};

struct hpu_iop_matcher {
    size_t streams;
    unsigned percent; /* The percentile that stands for the median. */
    bool by_order;
    struct hpu_kind *kinds;
    size_t count, capacity;

    uint64_t incomplete;  /* Runs left out for lack of a start or an end, */
    uint64_t nameless;    /* for lack of both a label and a fingerprint, */
    uint64_t crowded_out; /* and for lack of room. */
    uint64_t approximate; /* Medians that are not exact. */

    size_t stream; /* In hand, with its kinds so far. */
    struct hpu_text_table own;
    struct hpu_buf listed; /* By order: its IOps, as they ended. */
};

void hpu_iop_matcher_init(struct hpu_iop_matcher *matcher, size_t streams, unsigned percent,
                          bool by_order);
void hpu_iop_matcher_fini(struct hpu_iop_matcher *matcher);

/* Takes an IOp of the stream in hand. An incomplete one only keeps its place in the order. */
void hpu_iop_matcher_add(struct hpu_iop_matcher *matcher, const struct hpu_iop *iop,
                         uint64_t fingerprint, uint64_t own_time, const struct hpu_budget *budget);
void hpu_iop_matcher_end_stream(struct hpu_iop_matcher *matcher);

/* Whether every stream has it. */
bool hpu_iop_matcher_is_common(const struct hpu_iop_matcher *matcher, const struct hpu_kind *kind);

/* Whether the stream's IOps overlap enough to matter: a tenth of the runs of some kind do. */
bool hpu_iop_matcher_overlaps(const struct hpu_iop_matcher *matcher, size_t stream);
