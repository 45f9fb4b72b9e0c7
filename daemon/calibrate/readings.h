/* Reads the model's costs and sizes off a stream's events, in bounded state and with no I/O. It
 * takes several passes over the same fold. The first finds the scheduler and its pace, which the
 * second needs. A board's batches overlap by a time that depends on their costs, so a third reads
 * them again with what the second found. */
#pragma once

#include "daemon/analysis/fold.h"
#include "daemon/calibrate/gauge.h"
#include "hpu/model/pipeline.h"

#define HPU_BURST_WORDS 32

enum hpu_batch_term { HPU_CAPACITY, HPU_TIMER, HPU_FLOOR, HPU_SLOPE, HPU_BATCH_TERMS };

/* Between two events that are one query apart. */
struct hpu_gaps {
    uint64_t count, least, most, sum;
};

/* What is known of a size. `samples` counts the times that it was reached. */
struct hpu_limit {
    uint64_t least, most, samples;
};

/* A batch opens when its first member waits at an idle unit, and is ready when its last does. On a
 * board, the times leave out the pipeline's stages around the rotation. */
struct hpu_batch_readings {
    struct hpu_gauge flushed;                  /* From ready to the end. The rest have no flush: */
    struct hpu_gauge from_ready, from_opening; /* to the end; */
    double missed; /* the least from opening to a PBS that it left behind. */
};

struct hpu_readings {
    struct hpu_gaps before_issue, before_retire;
    uint64_t early_issues;  /* Made while the pool had room and the IOp more to give. */
    uint64_t late_issues;   /* Put off for Refills, though their units were free. */
    uint64_t late_openings; /* The same just after a break, where units may only seem idle; */
    bool strangers;         /* as they did if work from before a break was seen. */
    bool ipip;
    uint64_t quickest_read, quickest_pbs; /* From Issue to RdUnlock, and from there to Retire. */
    struct hpu_gauge units[HPU_UNIT_PBS + 1]; /* For a PBS, its read. */
    struct hpu_limit pool, queue, places, registers;
    uint64_t largest;                                       /* Batch. */
    double made;                                            /* The longest from opening to ready. */
    struct hpu_batch_readings batches[HPU_BATCH_LIMIT + 1]; /* By size. */
};

struct hpu_cost_reader {
    const struct hpu_machine *machine; /* Borrowed: the fold's. */
    const struct hpu_params *params;   /* Likewise. */
    unsigned passes;                   /* That have begun. */
    struct hpu_resolution pace;
    struct hpu_interval known[HPU_BATCH_TERMS]; /* From the pass before. */
    struct hpu_readings readings;
    uint64_t gaps; /* Times that readings were taken back, since events are missing unmarked. */

    struct hpu_readings sound;    /* As of an IOp's end, or a break. */
    struct hpu_readings unproven; /* As of a later end, at which work was in flight. */
    struct hpu_readings ignored;  /* Takes what is not selected. */

    /* Since the latest break. Times in doubles count from `since`. */
    struct hpu_unbroken {
        bool begun, spoiled, dropped;
        uint64_t since, position;
        uint32_t cold_at;
        bool waiting; /* For what was in flight at `unproven`, which is up to `tails`. */
        uint32_t tails[HPU_UNITS];
        struct hpu_event previous;
        uint32_t kinds; /* Of the latest events. */
        bool opening;   /* `previous` was the first of an IOp. */

        /* No signal of the latest RdUnlocks that came back to back is older than this; and
         * likewise of RdUnlocks and Retires. */
        double unlocks_since, answers_since;
        uint64_t answers_position;

        /* The events since the scheduler last slept, and what each small unit held then. */
        struct hpu_event burst[HPU_BURST_WORDS];
        size_t burst_length;

        struct hpu_element {
            bool reading;            /* All that it has yet to read was seen to be issued, */
            bool synced;             /* and so was all that it holds. */
            uint64_t held;           /* 0 if that is not known. */
            uint64_t unlocked;       /* Its latest RdUnlock, */
            struct hpu_interval end; /* and when that instruction ended. */
            /* Instructions of one unit that ran back to back up to there. */
            enum hpu_unit unit;
            uint64_t count;
            struct hpu_interval start;
        } elements[4];

        struct hpu_pool_level {
            int64_t level, lowest, full; /* Refills less departures. */
            int64_t rise;                /* The most above the lowest before it. */
            int64_t asleep;              /* The level when the scheduler last slept. */
            uint64_t times_full;
            bool from_empty;
        } pool;

        struct hpu_pbs_read {
            struct hpu_interval end;
            struct hpu_interval start, table; /* When it could begin, and a board had its table. */
            uint64_t position;
            bool had_place;
            bool unhindered;     /* Nor did it wait for other tables. */
        } reads[HPU_QUEUE_SIZE]; /* Beside the fold's flights. */

        struct hpu_interval last_read;
        struct hpu_pipeline early, late; /* A board's is between these. */

        uint64_t stranger; /* The latest Retire of a PBS from before the break. */

        struct hpu_open_batch {
            uint64_t size, position;
            bool whole, flushed, selected, none_left;
            struct hpu_interval opened, ready, end;
            struct hpu_interval table; /* Its last member's. */
            uint64_t outputs;
            double next_read;
            struct hpu_interval left,
                previous_left; /* Its latest member, and the last before it. */
        } batch;
    } unbroken;
};

/* Starts a pass. Before the first, the reader is all zeros. */
void hpu_reader_begin(struct hpu_cost_reader *reader, const struct hpu_machine *machine,
                      const struct hpu_params *params);

/* What the fold's observer is told. What is not selected gives no reading, but is followed. */
void hpu_reader_event(struct hpu_cost_reader *reader, const struct hpu_event *event,
                      const struct hpu_flight *flight, bool selected);
void hpu_reader_dropped(void *reader, const struct hpu_flight *flight, const struct hpu_iop *iop);
void hpu_reader_iop(void *reader, const struct hpu_iop *iop);

/* Ends a pass. */
void hpu_reader_finish(struct hpu_cost_reader *reader);
bool hpu_reader_needs_pass(const struct hpu_cost_reader *reader);
