/* A batch of b costs about max(floor, slope * b). Flushed and full ones start when they are ready,
 * and so show that cost. Any other takes the timeout and its cost from its opening, and the PBS
 * that just made it or just missed it bracket the timeout too.
 *
 * An unflushed batch that is smaller than another has timed out. Only those of the largest size can
 * be read two ways, as full or as timed out, so the doubts come from trying both. */
#include "daemon/analysis/evidence.h"

#include "proto/pack.h"
#include "proto/unpack.h"

/* What is let pass. Events are logged a few queries late, and the published times of a board's full
 * batch differ by 3%. */
#define SLACK_CYCLES 256
#define TIMER_SLACK(cycles) (SLACK_CYCLES + (cycles) / 50)
#define COST_SLACK(cycles) (SLACK_CYCLES + (cycles) / 25)

#define LONGEST (UINT64_C(1) << 48) /* So that no product overflows. */
#define HEADER_NUMBERS 8

static uint64_t less(uint64_t time, uint64_t part)
{
    return time > part ? time - part : 0;
}

static void keep_least(uint64_t *clue, uint64_t cycles)
{
    if (cycles < LONGEST && (*clue == 0 || cycles < *clue))
        *clue = cycles + 1;
}

static void begin_run(struct hpu_evidence *evidence, uint64_t run, const struct hpu_params *params)
{
    *evidence = (struct hpu_evidence){
        .params = {0, params->threshold, params->batch_capacity, params->batch_timeout},
        .run = run};
}

static bool is_read_with(const struct hpu_evidence *evidence, const struct hpu_params *params)
{
    return evidence->params.threshold == params->threshold &&
           evidence->params.batch_capacity == params->batch_capacity &&
           evidence->params.batch_timeout == params->batch_timeout;
}

/* The default threshold separates the batches of all known hardware, so only another is doubted. */
static bool note_threshold(struct hpu_evidence *evidence, const struct hpu_batch *batch)
{
    uint64_t usual = hpu_default_params.threshold,
             length = batch->last_retire - batch->first_retire;
    uint64_t gap = batch->first_retire - batch->origin;

    if (!batch->after_idle && gap < usual && batch->first_unlock < batch->free) {
        evidence->split_gap = HPU_MAX(evidence->split_gap, gap);
        return true;
    }
    if (evidence->params.threshold > usual && length >= usual &&
        (batch->last_unlock > batch->first_retire ||
         batch->size > evidence->params.batch_capacity)) {
        keep_least(&evidence->merged_gap, length / (batch->size - 1));
        return true;
    }
    return false;
}

void hpu_evidence_add(struct hpu_evidence *evidence, const struct hpu_machine *machine,
                      const struct hpu_params *params)
{
    const struct hpu_batch *batch = &machine->batch;
    const struct hpu_queue *queue = &machine->queues[HPU_UNIT_PBS];

    if (evidence->run != hpu_machine_run(machine) || !is_read_with(evidence, params))
        begin_run(evidence, hpu_machine_run(machine), params);
    if (batch->partial || machine->batch_in_doubt || batch->first_unlock == HPU_NONE ||
        batch->last_unlock == HPU_NONE || hpu_batch_may_be_cut(machine))
        return;
    evidence->largest = HPU_MAX(evidence->largest, batch->size);
    if (note_threshold(evidence, batch) || batch->size > HPU_EVIDENCE_SIZES ||
        batch->last_unlock > batch->first_retire)
        return;

    uint64_t opened = HPU_MAX(batch->first_unlock, batch->free);
    uint64_t ready = HPU_MAX(batch->last_unlock, opened), *clues = evidence->clues[batch->size];
    evidence->made = HPU_MAX(evidence->made, ready - opened);
    keep_least(&clues[batch->flushed ? HPU_CLUE_FLUSHED : HPU_CLUE_FROM_READY],
               batch->first_retire - ready);
    if (batch->flushed)
        return;
    keep_least(&clues[HPU_CLUE_FROM_OPENING], batch->first_retire - opened);
    if (hpu_queue_length(queue) > 0 && hpu_queue_at(queue, 0)->unlocked != HPU_NONE)
        keep_least(&clues[HPU_CLUE_MISSED],
                   less(hpu_queue_at(queue, 0)->unlocked, hpu_batch_earliest_timer(batch)));
}

static void keep_lesser(uint64_t *clue, uint64_t other)
{
    if (other && (*clue == 0 || other < *clue))
        *clue = other;
}

void hpu_evidence_append(struct hpu_evidence *evidence, const struct hpu_evidence *next)
{
    if (hpu_evidence_is_empty(next))
        return;
    if (evidence->run != next->run || !is_read_with(evidence, &next->params)) {
        *evidence = *next;
        return;
    }
    evidence->largest = HPU_MAX(evidence->largest, next->largest);
    evidence->made = HPU_MAX(evidence->made, next->made);
    evidence->split_gap = HPU_MAX(evidence->split_gap, next->split_gap);
    keep_lesser(&evidence->merged_gap, next->merged_gap);
    for (size_t size = 1; size <= HPU_EVIDENCE_SIZES; size++)
        for (enum hpu_clue clue = 0; clue < HPU_CLUES; clue++)
            keep_lesser(&evidence->clues[size][clue], next->clues[size][clue]);
}

bool hpu_evidence_shows_cost(const struct hpu_evidence *evidence)
{
    for (size_t size = 1; size <= HPU_EVIDENCE_SIZES; size++)
        if (evidence->clues[size][HPU_CLUE_FLUSHED])
            return true;
    return evidence->largest >= evidence->params.batch_capacity;
}

/* How to read the unflushed batches of the largest size. */
enum reading { AS_FULL, AS_TIMED_OUT, NOT_AT_ALL };

struct range {
    uint64_t least, most;
};

/* The timeouts that the clues allow: to the letter, and with the slack. */
struct timeouts {
    struct range exact, loose;
};

static void narrow(struct timeouts *timeouts, uint64_t least, uint64_t most, uint64_t slack)
{
    timeouts->exact.least = HPU_MAX(timeouts->exact.least, least);
    timeouts->loose.least = HPU_MAX(timeouts->loose.least, less(least, slack));
    if (most != HPU_NONE) {
        timeouts->exact.most = HPU_MIN(timeouts->exact.most, most);
        timeouts->loose.most = HPU_MIN(timeouts->loose.most, most + slack);
    }
}

/* No batch took less than its cost, so the slope is no steeper than this. */
static uint64_t steepest_slope(const struct hpu_evidence *evidence)
{
    uint64_t slope = LONGEST;

    for (size_t size = 1; size <= HPU_EVIDENCE_SIZES; size++)
        for (enum hpu_clue clue = HPU_CLUE_FLUSHED; clue <= HPU_CLUE_FROM_READY; clue++)
            if (evidence->clues[size][clue])
                slope = HPU_MIN(slope, evidence->clues[size][clue] / size + 1);
    return slope;
}

/* What a batch of `size` may cost, if one of `known` costs `cost`. */
static struct range cost_range(uint64_t size, uint64_t known, uint64_t cost, uint64_t slope)
{
    bool on_floor = cost > slope * known + 2 * COST_SLACK(cost);

    if (size > known)
        return (struct range){cost, HPU_MAX(cost, slope * size)};
    return (struct range){on_floor ? cost : cost * size / known, cost};
}

static struct timeouts find_timeouts(const struct hpu_evidence *evidence, enum reading reading)
{
    struct timeouts timeouts = {{0, HPU_NONE}, {0, HPU_NONE}};
    uint64_t slope = steepest_slope(evidence);

    narrow(&timeouts, evidence->made, HPU_NONE, TIMER_SLACK(evidence->made));
    for (size_t size = 1; size <= HPU_EVIDENCE_SIZES; size++) {
        uint64_t took = evidence->clues[size][HPU_CLUE_FROM_OPENING];
        uint64_t missed = evidence->clues[size][HPU_CLUE_MISSED];

        if (!took || (size == evidence->largest && reading != AS_TIMED_OUT))
            continue;
        narrow(&timeouts, 0, took, 0);
        if (missed)
            narrow(&timeouts, 0, missed, TIMER_SLACK(missed));
        for (size_t known = 1; known <= HPU_EVIDENCE_SIZES; known++) {
            uint64_t cost = evidence->clues[known][HPU_CLUE_FLUSHED];

            if (!cost && known == evidence->largest && reading == AS_FULL)
                cost = evidence->clues[known][HPU_CLUE_FROM_READY];
            if (!cost)
                continue;

            struct range costs = cost_range(size, known, cost, slope);
            narrow(&timeouts, less(took, costs.most), less(took, costs.least),
                   COST_SLACK(costs.most));
        }
    }
    return timeouts;
}

static bool allows(const struct timeouts *timeouts, uint64_t timeout)
{
    return timeouts->loose.least <= timeout && timeout <= timeouts->loose.most;
}

static bool allows_any(const struct timeouts *timeouts)
{
    return timeouts->loose.least <= timeouts->loose.most && timeouts->exact.most > SLACK_CYCLES;
}

bool hpu_evidence_shows_timer(const struct hpu_evidence *evidence)
{
    const bool full = evidence->largest >= evidence->params.batch_capacity;
    struct hpu_evidence costs = *evidence;

    costs.made = 0; /* In IPIP too, PBS that come apart may seem to be one batch. */

    const struct timeouts timeouts = find_timeouts(&costs, full ? AS_FULL : AS_TIMED_OUT);
    return timeouts.loose.least > 0 && allows_any(&timeouts);
}

/* Noise may have crossed the ends. */
static struct hpu_suspicion suggest(const struct timeouts *timeouts)
{
    struct range range = timeouts->exact;

    return (struct hpu_suspicion){true, HPU_MIN(range.least, range.most),
                                  HPU_MAX(range.least, range.most)};
}

static void doubt_oversize(const struct hpu_evidence *evidence, struct hpu_doubts *doubts)
{
    struct timeouts rest = find_timeouts(evidence, NOT_AT_ALL);
    struct timeouts timed = find_timeouts(evidence, AS_TIMED_OUT);
    uint64_t timeout = evidence->params.batch_timeout;

    doubts->both = !allows(&rest, timeout) && allows_any(&rest);
    if (doubts->both)
        doubts->timeout = suggest(&rest);

    bool full = doubts->both ? !allows_any(&timed) : !allows(&timed, timeout);
    doubts->capacity =
        (struct hpu_suspicion){true, evidence->largest, full ? evidence->largest : HPU_NONE};
}

/* Pieces of one batch leave no clue, so a clue this short is of a machine whose batches really do
 * follow each other within the usual threshold. */
static bool has_short_batches(const struct hpu_evidence *evidence)
{
    const uint64_t longest = 2 * hpu_default_params.threshold;

    for (size_t size = 1; size <= HPU_EVIDENCE_SIZES; size++)
        for (enum hpu_clue clue = HPU_CLUE_FLUSHED; clue <= HPU_CLUE_FROM_READY; clue++)
            if (evidence->clues[size][clue] && evidence->clues[size][clue] < longest)
                return true;
    return false;
}

struct hpu_doubts hpu_evidence_doubts(const struct hpu_evidence *evidence)
{
    const struct hpu_params *params = &evidence->params;
    struct hpu_doubts doubts = {.contradicted = true};
    uint64_t largest = evidence->largest;

    /* With the wrong threshold the batches are not the real ones, and say nothing more. */
    const bool split = evidence->split_gap && !has_short_batches(evidence);
    if (split || evidence->merged_gap) {
        doubts.threshold = split ? (struct hpu_suspicion){true, evidence->split_gap + 1, HPU_NONE}
                                 : (struct hpu_suspicion){true, 0, evidence->merged_gap - 1};
        return doubts;
    }
    if (largest > params->batch_capacity) {
        doubt_oversize(evidence, &doubts);
        return doubts;
    }

    bool full = largest == params->batch_capacity;
    struct timeouts as_read = find_timeouts(evidence, full ? AS_FULL : AS_TIMED_OUT);
    if (allows(&as_read, params->batch_timeout))
        return (struct hpu_doubts){0};

    struct timeouts otherwise = find_timeouts(evidence, full ? AS_TIMED_OUT : AS_FULL);
    bool capacity_alone = allows(&otherwise, params->batch_timeout);
    doubts.both = !capacity_alone && !allows_any(&as_read) && allows_any(&otherwise);
    if (doubts.both || allows_any(&as_read))
        doubts.timeout = suggest(doubts.both ? &otherwise : &as_read);
    if (doubts.both || capacity_alone)
        doubts.capacity = (struct hpu_suspicion){true, largest + full, full ? HPU_NONE : largest};
    return doubts;
}

void hpu_evidence_pack(struct hpu_buf *buf, const struct hpu_evidence *evidence)
{
    const struct hpu_params *params = &evidence->params;
    const uint64_t header[HEADER_NUMBERS] = {
        params->threshold, params->batch_capacity, params->batch_timeout, evidence->run,
        evidence->largest, evidence->made,         evidence->split_gap,   evidence->merged_gap,
    };
    size_t sizes = HPU_MIN(evidence->largest, HPU_EVIDENCE_SIZES);

    hpu_pack_array(buf, HEADER_NUMBERS + sizes);
    for (size_t i = 0; i < HEADER_NUMBERS; i++)
        hpu_pack_uint(buf, header[i]);
    for (size_t size = 1; size <= sizes; size++) {
        hpu_pack_array(buf, HPU_CLUES);
        for (enum hpu_clue clue = 0; clue < HPU_CLUES; clue++)
            hpu_pack_uint(buf, evidence->clues[size][clue]);
    }
}

bool hpu_evidence_unpack(const msgpack_object *packed, struct hpu_evidence *evidence)
{
    uint64_t n[HEADER_NUMBERS];

    if (!hpu_unpack_uints(packed, n, HEADER_NUMBERS))
        return false;
    *evidence = (struct hpu_evidence){.params = {0, n[0], n[1], n[2]},
                                      .run = n[3],
                                      .largest = n[4],
                                      .made = n[5],
                                      .split_gap = n[6],
                                      .merged_gap = n[7]};

    size_t sizes = HPU_MIN(packed->via.array.size - HEADER_NUMBERS, HPU_EVIDENCE_SIZES);
    for (size_t i = 0; i < sizes; i++)
        if (!hpu_unpack_uints(&packed->via.array.ptr[HEADER_NUMBERS + i], evidence->clues[i + 1],
                              HPU_CLUES))
            return false;
    return true;
}
