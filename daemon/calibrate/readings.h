/* Reads the model's costs and sizes off a stream's events, in bounded state and with no I/O. It
 * takes two passes over the same fold: the first finds the pace, which the second needs. */
#pragma once

#include "daemon/analysis/fold.h"
#include "daemon/calibrate/gauge.h"
#include "hpu/model/hardware.h"

#define HPU_BURST_WORDS 32

/* Between two events that the model puts one query apart. */
struct hpu_gaps {
    uint64_t count, least, most, sum;
};

/* What is known of a size. `samples` counts the times that it was reached. */
struct hpu_limit {
    uint64_t least, most, samples;
};

/* A batch opens when its first member waits at an idle unit, and is ready when its last does. */
struct hpu_batch_readings {
    struct hpu_gauge flushed;                  /* From ready to the end. The rest have no flush: */
    struct hpu_gauge from_ready, from_opening; /* to the end; */
    double missed; /* the least from opening to a PBS that it left behind. */
};

struct hpu_readings {
    struct hpu_gaps before_issue, before_retire;
    uint64_t early_issues; /* Made while the pool had room and the IOp more to give. */
    uint64_t quickest_read, quickest_pbs; /* From Issue to RdUnlock, and from there to Retire. */
    struct hpu_gauge units[HPU_UNIT_PBS + 1]; /* For a PBS, its read. */
    struct hpu_limit pool, queue, places, registers;
    uint64_t largest;                                       /* Batch. */
    double made;                                            /* The longest from opening to ready. */
    struct hpu_batch_readings batches[HPU_BATCH_LIMIT + 1]; /* By size. */
};

struct hpu_cost_reader {
    const struct hpu_machine *machine; /* Borrowed: the fold's. */
    struct hpu_resolution pace;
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
        bool opening; /* That was the first of an IOp. */

        /* The first of the RdUnlocks, and of the RdUnlocks and Retires, that came back to back. */
        double unlocks_began, answers_began;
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
        } elements[3];

        struct hpu_pool_level {
            int64_t level, lowest, full; /* Refills less departures. */
            int64_t rise;                /* The most above the lowest before it. */
            int64_t asleep;              /* The level when the scheduler last slept. */
            uint64_t times_full;
            bool from_empty;
        } pool;

        struct hpu_pbs_read {
            struct hpu_interval end;
            uint64_t position;
            bool had_place;
        } reads[HPU_QUEUE_SIZE]; /* Beside the fold's flights. */

        uint64_t stranger; /* The latest Retire of a PBS from before the break. */

        struct hpu_open_batch {
            uint64_t size, position;
            bool whole, flushed, selected, none_left;
            struct hpu_interval opened, ready, end;
            double next_read;
        } batch;
    } unbroken;
};

void hpu_reader_init(struct hpu_cost_reader *reader, const struct hpu_machine *machine);

/* What the fold's observer is told. What is not selected gives no reading, but is followed. */
void hpu_reader_event(struct hpu_cost_reader *reader, const struct hpu_event *event,
                      const struct hpu_flight *flight, bool selected);
void hpu_reader_dropped(void *reader, const struct hpu_flight *flight, const struct hpu_iop *iop);
void hpu_reader_iop(void *reader, const struct hpu_iop *iop);

/* Ends a pass. */
void hpu_reader_finish(struct hpu_cost_reader *reader);
/* Starts the second. */
void hpu_reader_rewind(struct hpu_cost_reader *reader, const struct hpu_machine *machine);
