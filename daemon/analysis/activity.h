/* Lifetime counters for monitoring. They are in nanoseconds, taken at the clock then in force, and
 * a label keeps the row that it first got, so none of them ever goes back. */
#pragma once

#include "daemon/analysis/machine.h"
#include "daemon/analysis/uses.h"

#define HPU_SPAN_LABELS 32
#define HPU_SPAN_BOUNDS 37

/* The spans of complete IOps. All zeros is an empty one. */
struct hpu_labelled_spans {
    /* The first labels to come; then one row, "(other)", for all the rest. The empty one always has
     * its own. */
    struct hpu_span_row {
        char label[HPU_LABEL_SIZE];
        uint64_t counts[HPU_SPAN_BOUNDS + 1]; /* Up to each bound; the last, above them all. */
        double sum_ns, own_ns;
    } rows[HPU_SPAN_LABELS + 2];
    size_t count;
};

/* 100 us to 100 s. Counts are stored by their index, and dashboards name the bounds. */
uint64_t hpu_span_bound_ns(size_t index);

struct hpu_iop_times {
    double span_ns;
    double own_ns; /* Its part of the busy time. */
};

void hpu_labelled_spans_add(struct hpu_labelled_spans *spans, const char *label,
                            struct hpu_iop_times times);

struct hpu_activity {
    double busy_ns;                                          /* Up to the machine's `busy_until`. */
    double timeout_lost_ns, empty_ns, useful_ns, unknown_ns; /* Of the batches that have closed. */
    double waiting_ns;
    struct hpu_labelled_spans spans; /* By their own label, which may be empty. */

    /* Those with no label again, by the name that they had when they ended. The fold does not know
     * that, so its owner adds them, and a replay after a crash cannot. They are stored only with
     * the position of a clean stop, and start from 0 after any other. */
    struct hpu_labelled_spans named;
    uint64_t stopped_at;
};

static inline double hpu_cycles_ns(uint64_t cycles, const struct hpu_params *params)
{
    return (double)cycles * 1e3 / params->freq_mhz;
}

static inline struct hpu_iop_times hpu_iop_times_of(const struct hpu_iop *iop,
                                                    const struct hpu_params *params)
{
    return (struct hpu_iop_times){.span_ns = hpu_cycles_ns(hpu_iop_span(iop), params),
                                  .own_ns = hpu_cycles_ns(iop->own, params)};
}

/* For how long some IOp has been open, including those that still are. */
double hpu_activity_busy_ns(const struct hpu_activity *activity, const struct hpu_machine *machine,
                            const struct hpu_params *params);
/* The part of that which had this use, as far as that is settled. Not for `idle`. */
double hpu_activity_use_ns(const struct hpu_activity *activity, enum hpu_use use);
void hpu_activity_add_batch(struct hpu_activity *activity, const struct hpu_batch *batch,
                            const struct hpu_params *params);
/* Gives `waiting` the busy time that no batch can have. Call it once a batch has closed. */
void hpu_activity_settle(struct hpu_activity *activity, const struct hpu_machine *machine,
                         const struct hpu_params *params);
/* Counts the time so far, ahead of an IOp's leaving the machine. Returns how much that adds. */
uint64_t hpu_activity_claim(struct hpu_activity *activity, struct hpu_machine *machine,
                            const struct hpu_params *params);
/* Completes the `own` of an IOp that has left the machine, and whose start is final. */
void hpu_activity_find_own(struct hpu_machine *machine, unsigned slot);

/* A stored format, as one value; docs/development/capture.md describes it. `map` may be NULL. */
void hpu_activity_pack(struct hpu_buf *buf, const struct hpu_activity *activity);
int hpu_activity_unpack(const msgpack_object *map, struct hpu_activity *activity,
                        struct hpu_error *err);
