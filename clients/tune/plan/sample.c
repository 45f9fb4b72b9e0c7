#include "clients/tune/plan/sample.h"

#include <inttypes.h>

#include "base/random.h"
#include "base/sort.h"
#include "clients/common/result.h"
#include "clients/common/traced_program.h"

#define SAMPLED_INSTRUCTIONS 500000
#define STRETCHES 16
#define SHORTEST_STRETCH 24 /* IOps. */
#define LEAD_IN 24          /* IOps before a stretch that are read for what they stored. */

enum { IOP, LABEL, FINGERPRINT, START, SPAN, GAP, INSTRUCTIONS, PBS, COLUMNS };

struct run {
    uint64_t iop, key, start, end, own, instructions;
    bool after_idle;
};

struct reading {
    struct hpu_tune *tune;
    struct hpu_plan_sample *sample;
    struct hpu_tune_source source;

    int columns[COLUMNS];
    size_t tables;
    struct run *runs; /* The complete IOps. */
    size_t count, capacity;
    uint64_t instructions, latest_end, incomplete, unknown_gaps;

    /* By place. Each holds a number plus 1, or 0. */
    uint64_t *last_call; /* To store it. */
    uint64_t *last_iop;  /* Likewise, which tells an IOp's scratch from its inputs. */
};

void hpu_plan_list_settle(struct hpu_plan_list *list)
{
    size_t kept = 0;

    hpu_sort_numbers(list->items, list->count);
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || list->items[i] != list->items[kept - 1])
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static int on_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    static const char *const names[COLUMNS] = {"iop",  "label", "fingerprint",  "start",
                                               "span", "gap",   "instructions", "pbs"};
    struct reading *reading = context;

    if (reading->tables++ > 0)
        return 0;
    for (size_t i = 0; i < COLUMNS; i++)
        if ((reading->columns[i] = hpu_heading_find(heading, names[i])) < 0)
            return hpu_fail(err, "the daemon's list of IOps has no column '%s'", names[i]);
    return 0;
}

/* Each scalar has a fingerprint of its own, so the label comes first. */
static uint64_t key_of(const struct hpu_value *row)
{
    const struct hpu_text name = row[row[LABEL].kind == HPU_TEXT ? LABEL : FINGERPRINT].text;
    uint64_t key = hpu_mix64(hpu_mix64(row[INSTRUCTIONS].uint) + row[PBS].uint);

    for (size_t i = 0; i < name.size; i++)
        key = hpu_mix64(key + (unsigned char)name.data[i]);
    return key;
}

static int on_iop(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct reading *reading = context;
    struct hpu_value row[COLUMNS];

    (void)err;
    if (reading->tables > 1)
        return 0;
    for (size_t i = 0; i < COLUMNS; i++)
        row[i] = cells[reading->columns[i]];
    if (row[FINGERPRINT].kind != HPU_TEXT || row[SPAN].kind != HPU_UINT) {
        reading->incomplete++;
        return 0;
    }

    const uint64_t start = row[START].uint, end = start + row[SPAN].uint;
    const uint64_t from = HPU_MAX(start, reading->latest_end);
    const struct run run = {.iop = row[IOP].uint,
                            .key = key_of(row),
                            .start = start,
                            .end = end,
                            .own = HPU_MAX(end, from) - from,
                            .instructions = row[INSTRUCTIONS].uint,
                            .after_idle = start >= reading->latest_end};

    if (reading->count > 0 && row[GAP].kind == HPU_UINT)
        reading->sample->idle += row[GAP].uint;
    else if (reading->count > 0)
        reading->unknown_gaps++;
    reading->sample->busy += run.own;
    reading->instructions += run.instructions;
    reading->latest_end = HPU_MAX(end, reading->latest_end);
    HPU_APPEND(reading->runs, reading->count, reading->capacity, run);
    return 0;
}

static int list_iops(struct reading *reading, struct hpu_error *err)
{
    struct hpu_tune *tune = reading->tune;
    struct hpu_request request = reading->source.iops;

    hpu_range_settle(&tune->since, &tune->until);
    request.since_wall_ns = tune->since.wall_ns;
    request.since_time = tune->since.time;
    request.until_wall_ns = tune->until.wall_ns;
    request.until_time = tune->until.time;
    request.loaded = tune->file;
    if (tune->file) {
        request.since_age_ns = tune->since.age_ns;
        request.until_age_ns = tune->until.age_ns;
    }
    if (hpu_client_query(&reading->source.client, &request,
                         &(struct hpu_receiver){.heading = on_heading, .row = on_iop}, reading,
                         err) < 0)
        return -1;

    const char *where = hpu_request_has_range(&request) ? " in that range" : "";
    if (reading->count == 0 && reading->incomplete > 0)
        return hpu_fail(err, "%s holds no complete IOp%s, only %" PRIu64 " with events missing",
                        reading->source.name, where, reading->incomplete);
    if (reading->count == 0)
        return hpu_fail(err, "%s holds no complete IOp%s: none that is stored began there",
                        reading->source.name, where);
    if (reading->incomplete)
        hpu_tune_warn(tune, "partial-iops", reading->incomplete,
                      "IOps whose programs are not whole are left out of every row, with their "
                      "time: %" PRIu64,
                      reading->incomplete);
    if (reading->unknown_gaps)
        hpu_tune_warn(
            tune, "unknown-gaps", reading->unknown_gaps,
            "gaps of unknown length are left out, so queuing may gain more than is shown: %" PRIu64,
            reading->unknown_gaps);
    reading->sample->iops = reading->count;
    return 0;
}

/* Notes that call number `position` stored what this program does. */
static void follow_memory(struct reading *reading, struct hpu_plan_call *call, size_t position)
{
    const struct hpu_heap *heap = &reading->tune->model.machine.heap;

    for (size_t i = 0; i < call->program.count; i++) {
        const uint32_t word = call->program.words[i];

        if (hpu_insn_unit(word) > HPU_UNIT_ST)
            continue;

        const uint32_t place = hpu_heap_place(heap, word);
        if (hpu_insn_unit(word) == HPU_UNIT_ST) {
            reading->last_call[place] = position + 1;
            reading->last_iop[place] = call->iop + 1;
            if (hpu_place_mode(place) != HPU_MEMORY_HEAP)
                hpu_plan_list_add(&call->outputs, place);
        } else if (reading->last_iop[place] != call->iop + 1) {
            hpu_plan_list_add(&call->inputs, place);
            if (reading->last_call[place])
                hpu_plan_list_add(&call->needs, reading->last_call[place] - 1);
        }
    }
    hpu_plan_list_settle(&call->inputs);
    hpu_plan_list_settle(&call->outputs);
    hpu_plan_list_settle(&call->needs);
}

static void call_fini(struct hpu_plan_call *call)
{
    hpu_program_fini(&call->program);
    hpu_free(call->inputs.items);
    hpu_free(call->outputs.items);
    hpu_free(call->needs.items);
}

/* A fingerprint ignores flushes, and the time does not. */
static int vet(const struct reading *reading, struct hpu_plan_call *call, struct hpu_error *err)
{
    for (size_t i = 0; i < call->program.count; i++) {
        const uint32_t word = call->program.words[i];

        if (hpu_program_check_word(word, reading->tune->model.machine.registers, err) < 0)
            return hpu_error_wrap(err, "IOp %" PRIu64 ", instruction %zu", call->iop, i);
        call->key += hpu_insn_flushes(word);
    }
    return 0;
}

/* The first `lead_in` runs stand for the calls that end the sample so far. So what depends on them
 * depends on those, and a chain is not broken where two stretches meet. */
static int read_stretch(struct reading *reading, const struct run *runs, size_t count,
                        size_t lead_in, struct hpu_error *err)
{
    struct hpu_plan_sample *sample = reading->sample;
    struct hpu_traced_iop *iops = hpu_alloc(count, sizeof *iops);
    struct hpu_request request = reading->source.iops;
    const size_t first = sample->count - lead_in;

    request.since_time = runs->start;
    request.until_time = 0;
    for (size_t i = 0; i < count; i++) {
        iops[i] =
            (struct hpu_traced_iop){.number = runs[i].iop, .instructions = runs[i].instructions};
        request.until_time = HPU_MAX(request.until_time, runs[i].end);
    }
    memset(reading->last_call, 0, HPU_PLACES * sizeof *reading->last_call);

    int status = hpu_traced_programs(&reading->source.client, &request, iops, count, err);
    for (size_t i = 0; i < count; i++) {
        struct hpu_plan_call call = {.iop = runs[i].iop,
                                     .key = runs[i].key,
                                     .own = runs[i].own,
                                     .after_idle = runs[i].after_idle,
                                     .program = iops[i].program};

        if (status == 0)
            status = vet(reading, &call, err);
        follow_memory(reading, &call, first + i);
        if (i < lead_in) {
            call_fini(&call);
        } else {
            sample->sampled_busy += call.own;
            HPU_APPEND(sample->calls, sample->count, sample->capacity, call);
        }
    }
    hpu_free(iops);
    return status;
}

static int read_calls(struct reading *reading, struct hpu_error *err)
{
    const size_t count = reading->count, mean = reading->instructions / count + 1;
    const size_t length = HPU_MAX(SAMPLED_INSTRUCTIONS / STRETCHES / mean, SHORTEST_STRETCH);

    if (count <= STRETCHES * (length + LEAD_IN))
        return read_stretch(reading, reading->runs, count, 0, err);
    for (size_t i = 0; i < STRETCHES; i++) {
        const size_t first = (count - length) * i / (STRETCHES - 1), lead_in = i ? LEAD_IN : 0;

        if (read_stretch(reading, reading->runs + first - lead_in, lead_in + length, lead_in, err) <
            0)
            return -1;
    }
    hpu_tune_warn(reading->tune, "sampled", reading->sample->count,
                  "%zu of the %zu IOps were replayed, in %d evenly spaced stretches, and the times "
                  "scaled to them all",
                  reading->sample->count, count, STRETCHES);
    return 0;
}

static int read_range(struct reading *reading, struct hpu_error *err)
{
    struct hpu_tune *tune = reading->tune;
    struct hpu_tune_source *source = &reading->source;
    struct hpu_params first = {0}, last = {0};

    if (hpu_tune_source_open(tune, source, err) < 0 || list_iops(reading, err) < 0)
        return -1;
    if (hpu_tune_source_params(tune, source, reading->runs->iop, &first, err) < 0 ||
        hpu_tune_source_params(tune, source, reading->runs[reading->count - 1].iop, &last, err) < 0)
        return hpu_error_wrap(err, "%s", source->name);
    if (first.freq_mhz != last.freq_mhz || first.batch_capacity != last.batch_capacity ||
        first.batch_timeout != last.batch_timeout)
        return hpu_fail(err,
                        "the clock, the capacity or the timeout of %s changes in the range; keep "
                        "to one side with --since or --until",
                        source->name);
    if (hpu_tune_adopt_params(tune, &last, source->name, err) < 0)
        return -1;
    return read_calls(reading, err) < 0 ? hpu_error_wrap(err, "%s", source->name) : 0;
}

int hpu_plan_sample_read(struct hpu_tune *tune, struct hpu_plan_sample *sample,
                         struct hpu_error *err)
{
    struct reading reading = {.tune = tune,
                              .sample = sample,
                              .last_call = hpu_alloc(HPU_PLACES, sizeof *reading.last_call),
                              .last_iop = hpu_alloc(HPU_PLACES, sizeof *reading.last_iop)};
    const int status = read_range(&reading, err);

    hpu_tune_source_close(&reading.source);
    hpu_free(reading.runs);
    hpu_free(reading.last_call);
    hpu_free(reading.last_iop);
    return status;
}

void hpu_plan_sample_fini(struct hpu_plan_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        call_fini(&sample->calls[i]);
    hpu_free(sample->calls);
}
