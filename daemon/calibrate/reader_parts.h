/* What the files of the reader share. */
#pragma once

#include "daemon/calibrate/readings.h"

#define LONG_AGO (-1e18) /* When a run of answers began, if that was before a break. */

/* The simulator's loads and stores share one. A board's MEMORY has only the loads. */
enum element_id { MEMORY, STORES, ALU, PBS };

static inline enum element_id element_of(const struct hpu_cost_reader *reader, enum hpu_unit unit)
{
    if (unit == HPU_UNIT_ST && reader->pace.board)
        return STORES;
    return unit == HPU_UNIT_PBS ? PBS : unit == HPU_UNIT_ALU ? ALU : MEMORY;
}

static inline struct hpu_pbs_read *read_of(struct hpu_cost_reader *reader,
                                           const struct hpu_flight *flight)
{
    return &reader->unbroken.reads[flight - reader->machine->queues[HPU_UNIT_PBS].flights];
}

static inline double time_of(const struct hpu_cost_reader *reader, uint64_t time)
{
    return (double)(time - reader->unbroken.since);
}

static inline struct hpu_interval moment(const struct hpu_cost_reader *reader, uint64_t time)
{
    return (struct hpu_interval){time_of(reader, time), time_of(reader, time)};
}

/* When the signal came that the event in hand answers. A board picks it in a query's second cycle,
 * and logs it in the last. */
static inline struct hpu_interval signal_time(const struct hpu_cost_reader *reader, double since)
{
    const double logging = reader->pace.board ? reader->pace.query.low - 2 : 0;

    return (struct hpu_interval){since, time_of(reader, reader->machine->time) - logging};
}

static inline double longest_query(const struct hpu_cost_reader *reader)
{
    const struct hpu_resolution *pace = &reader->pace;

    return pace->query.high + pace->jitter + (pace->board ? 2 * HPU_PASS_CYCLES : 0);
}

static inline uint64_t held_by(const struct hpu_machine *machine, enum element_id element)
{
    if (element == MEMORY)
        return hpu_queue_length(&machine->queues[HPU_UNIT_LD]) +
               hpu_queue_length(&machine->queues[HPU_UNIT_ST]);
    return hpu_queue_length(&machine->queues[element == ALU ? HPU_UNIT_ALU : HPU_UNIT_PBS]);
}

static inline void at_least(struct hpu_limit *limit, uint64_t size)
{
    limit->least = HPU_MAX(limit->least, size);
}

static inline void at_most(struct hpu_limit *limit, uint64_t size, uint64_t samples)
{
    limit->most = HPU_MIN(limit->most, size);
    limit->samples += samples;
}

/* `flight` is NULL if the Issue was not seen. */
void hpu_reader_end_row(struct hpu_cost_reader *reader, struct hpu_element *element);
void hpu_reader_unlock_small(struct hpu_cost_reader *reader, enum hpu_unit unit,
                             const struct hpu_flight *flight, bool selected);
void hpu_reader_issue_small(struct hpu_cost_reader *reader, struct hpu_readings *into,
                            const struct hpu_event *event);

void hpu_reader_issue_pbs(struct hpu_cost_reader *reader, struct hpu_readings *into,
                          const struct hpu_flight *flight);
void hpu_reader_unlock_pbs(struct hpu_cost_reader *reader, struct hpu_readings *into,
                           const struct hpu_flight *flight);
void hpu_reader_retire_pbs(struct hpu_cost_reader *reader, struct hpu_readings *into,
                           const struct hpu_flight *flight);
bool hpu_reader_ends_batch(const struct hpu_cost_reader *reader, const struct hpu_event *event);
void hpu_reader_close_batch(struct hpu_cost_reader *reader);

/* What a batch took from being ready, and from opening. */
struct hpu_batch_durations {
    struct hpu_interval from_ready, from_opening;
};

/* At a PBS's RdUnlock. */
void hpu_board_fetch_table(struct hpu_cost_reader *reader, const struct hpu_flight *flight);
/* As a batch closes: its times, if it is whole, and then what it does to the next. */
struct hpu_batch_durations hpu_board_batch_durations(const struct hpu_cost_reader *reader,
                                                     uint64_t size);
void hpu_board_pass_batch(struct hpu_cost_reader *reader, uint64_t size);
