#include "daemon/calibrate/estimate.h"

#include "daemon/calibrate/batch_fit.h"

#define TOO_COARSE "the timestamps are too coarse to tell it within 2%"

struct sheet {
    const struct hpu_readings *readings;
    const struct hpu_resolution *pace;
    struct hpu_estimate *estimates;
};

/* The estimate for a member of struct hpu_hardware. */
#define OF(sheet, member) estimate_at(sheet, offsetof(struct hpu_hardware, member))

static struct hpu_estimate *estimate_at(const struct sheet *sheet, size_t offset)
{
    size_t index = 0;

    while (hpu_hardware_keys[index].offset != offset)
        index++;
    return &sheet->estimates[index];
}

static uint64_t allowed(const struct sheet *sheet, const struct hpu_estimate *estimate,
                        double value)
{
    const struct hpu_hardware_key *key = &hpu_hardware_keys[estimate - sheet->estimates];

    return (uint64_t)fmin(fmax(round(value), (double)key->least), (double)key->most);
}

/* The parameters are whole numbers, so a range shrinks to those in it. */
static struct hpu_interval whole(struct hpu_interval range)
{
    const double low = ceil(range.low - 0.01), high = floor(range.high + 0.01);

    return (struct hpu_interval){fmax(fmin(low, high), 0), fmax(fmax(low, high), 0)};
}

static void set_range(const struct sheet *sheet, struct hpu_estimate *estimate,
                      struct hpu_interval range)
{
    const struct hpu_hardware_key *key = &hpu_hardware_keys[estimate - sheet->estimates];

    range = whole(range);
    estimate->low = allowed(sheet, estimate, range.low);
    estimate->high = range.high >= (double)key->most && estimate->low < key->most
                         ? HPU_NONE
                         : allowed(sheet, estimate, range.high);
}

/* Gives `best` as the value if the range pins it, and else the reason. */
static void conclude(const struct sheet *sheet, struct hpu_estimate *estimate,
                     struct hpu_interval range, double best, const char *reason)
{
    const uint64_t value =
        allowed(sheet, estimate, fmin(fmax(best, whole(range).low), whole(range).high));

    set_range(sheet, estimate, range);
    estimate->note = reason;
    if (hpu_interval_pins(whole(range), (double)value)) {
        estimate->value = estimate->chosen = value;
        estimate->note = NULL;
    } else if (estimate->chosen < estimate->low || estimate->chosen > estimate->high) {
        estimate->chosen = value;
    }
}

static struct hpu_interval estimate_cost(const struct sheet *sheet, struct hpu_estimate *estimate,
                                         enum hpu_unit unit, const char *absent)
{
    const struct hpu_gauge *gauge = &sheet->readings->units[unit];

    estimate->samples = gauge->samples;
    estimate->note = absent;
    if (gauge->samples == 0)
        return (struct hpu_interval){1,
                                     (double)sheet->readings->quickest_read + sheet->pace->jitter};

    const struct hpu_interval constant = hpu_gauge_constant(gauge, sheet->pace);
    const bool varies = constant.low > constant.high + 0.01;
    const struct hpu_interval range = varies ? hpu_gauge_mean(gauge, sheet->pace) : constant;

    conclude(sheet, estimate, range, hpu_interval_middle(range), TOO_COARSE);
    if (varies) {
        set_range(sheet, estimate,
                  hpu_interval_hull(range, (struct hpu_interval){constant.high, constant.low}));
        if (estimate->value != HPU_NONE)
            estimate->note = "it varies, and this is its mean";
    }
    return range;
}

static void estimate_size(const struct sheet *sheet, struct hpu_estimate *estimate,
                          struct hpu_limit limit, const char *never_full)
{
    const bool at_odds = limit.most < limit.least;
    const double most = at_odds || limit.most == HPU_NONE ? INFINITY : (double)limit.most;

    estimate->samples = limit.samples;
    conclude(sheet, estimate, (struct hpu_interval){(double)limit.least, most}, (double)limit.least,
             at_odds ? "it seemed full at different sizes" : never_full);
}

static void estimate_query(const struct sheet *sheet)
{
    const struct hpu_gaps *issues = &sheet->readings->before_issue;
    const struct hpu_gaps *retires = &sheet->readings->before_retire;
    struct hpu_estimate *estimate = OF(sheet, query_cycles);
    const struct hpu_interval range = sheet->pace->query;

    estimate->samples = (sheet->pace->board ? 0 : issues->count) + retires->count;
    estimate->note = "no query was timed";
    if (estimate->samples > 0)
        conclude(sheet, estimate, range, hpu_interval_middle(range), "jitter may hide it");
}

static const char *why_unknown(const struct hpu_batch_fit *fit, enum hpu_batch_term term,
                               uint64_t flushed, uint64_t unflushed)
{
    const struct hpu_interval *ranges = fit->ranges;
    const bool maybe_full = ranges[HPU_CAPACITY].high > ranges[HPU_CAPACITY].low;

    if (term == HPU_CAPACITY)
        return "no batch is known to have been full";
    if (term == HPU_TIMER && ranges[term].high >= UINT32_MAX)
        return "no batch is known to have timed out";
    if (fit->slack > 0.01)
        return "the batches' times stray from the model's by over 1%";
    if (flushed == 0 && unflushed > 0 && maybe_full)
        return "no batch was flushed, so only the timeout and a batch's cost together are known";
    if (term == HPU_FLOOR && ranges[term].low < 1)
        return "no batch is known to be small enough to cost the floor";
    if (term == HPU_SLOPE && ranges[term].low < 1)
        return "no batch is known to be large enough to cost more than the floor";
    return "these batches do not part the timeout from the costs within 2%";
}

static void estimate_batches(const struct sheet *sheet, struct hpu_interval read,
                             const struct hpu_hardware *defaults)
{
    struct hpu_estimate *terms[HPU_BATCH_TERMS] = {OF(sheet, params.batch_capacity),
                                                   OF(sheet, params.batch_timeout),
                                                   OF(sheet, batch_floor), OF(sheet, batch_slope)};
    uint64_t flushed = 0, unflushed = 0;
    struct hpu_batch_fit fit;
    const bool fits = hpu_batch_fit(sheet->readings, sheet->pace, read, defaults, &fit);

    for (size_t size = 1; size <= HPU_BATCH_LIMIT; size++) {
        flushed += sheet->readings->batches[size].flushed.samples;
        unflushed += sheet->readings->batches[size].from_ready.samples;
    }
    for (enum hpu_batch_term term = 0; term < HPU_BATCH_TERMS; term++) {
        terms[term]->samples = flushed + unflushed;
        terms[term]->note = flushed + unflushed ? "the model does not fit these batches"
                                                : "there is no whole batch";
        if (sheet->readings->ipip)
            terms[term]->note = "IPIP has no batches";
        if (!fits)
            continue;
        terms[term]->chosen = allowed(sheet, terms[term], fit.chosen[term]);
        conclude(sheet, terms[term], fit.ranges[term], fit.chosen[term],
                 why_unknown(&fit, term, flushed, unflushed));
    }
    if (terms[HPU_FLOOR]->chosen == 0 && terms[HPU_SLOPE]->chosen == 0)
        terms[HPU_FLOOR]->chosen = 1; /* The model takes no batch that is free. */
}

/* The unit has room for a full batch whatever pbs_places is, so only more than that shows. */
static void estimate_places(const struct sheet *sheet)
{
    const uint64_t capacity = HPU_MIN(OF(sheet, params.batch_capacity)->high, HPU_BATCH_LIMIT);
    struct hpu_estimate *estimate = OF(sheet, pbs_places);
    struct hpu_limit limit = sheet->readings->places;
    const uint64_t seen = limit.least;

    if (seen <= capacity)
        limit.least = 1;
    estimate_size(sheet, estimate, limit,
                  limit.most == HPU_NONE ? "no PBS was seen to wait for a place"
                                         : "it may be no more than a batch's capacity");
    if (estimate->value == HPU_NONE && (estimate->chosen < seen || limit.most == seen) &&
        OF(sheet, params.batch_capacity)->chosen < seen)
        estimate->chosen = allowed(sheet, estimate, (double)seen);
}

/* A lost Refill makes its instruction seem to have waited, so once or twice is not enough. */
static void estimate_queue(const struct sheet *sheet)
{
    struct hpu_limit limit = sheet->readings->queue;

    if (limit.samples < 3)
        limit.most = HPU_NONE;
    estimate_size(sheet, OF(sheet, queue_size), limit,
                  "too few instructions were seen to wait for room in a queue");
}

size_t hpu_estimate_count(void)
{
    size_t count = 0;

    while (hpu_hardware_keys[count].name)
        count++;
    return count;
}

const struct hpu_hardware *hpu_estimate_defaults(const struct hpu_cost_reader *reader)
{
    if (!reader->pace.told)
        return HPU_DEFAULT_HARDWARE;
    return hpu_hardware_v80(reader->pace.board ? HPU_SCHEDULER_BOARD : HPU_SCHEDULER_SIMULATOR);
}

void hpu_estimate_all(const struct hpu_cost_reader *reader, struct hpu_estimate *estimates)
{
    const struct hpu_hardware *defaults = hpu_estimate_defaults(reader);
    const struct hpu_readings *readings = &reader->readings;
    const struct sheet all = {readings, &reader->pace, estimates}, *sheet = &all;
    struct hpu_hardware usual = *defaults;

    for (size_t i = 0; hpu_hardware_keys[i].name; i++)
        estimates[i] = (struct hpu_estimate){
            .value = HPU_NONE,
            .low = HPU_NONE,
            .high = HPU_NONE,
            .chosen = *hpu_hardware_field(&usual, &hpu_hardware_keys[i]),
            .note =
                reader->pace.told ? "no trace shows it" : "too few readings to show the scheduler"};
    if (!reader->pace.told)
        return;
    estimate_query(sheet);
    estimate_cost(sheet, OF(sheet, ld_cycles), HPU_UNIT_LD, "no load was timed");
    estimate_cost(sheet, OF(sheet, st_cycles), HPU_UNIT_ST, "no store was timed");
    estimate_cost(sheet, OF(sheet, alu_cycles), HPU_UNIT_ALU, "no ALU instruction was timed");
    estimate_batches(
        sheet, estimate_cost(sheet, OF(sheet, pbs_read_cycles), HPU_UNIT_PBS, "no PBS was timed"),
        defaults);
    if (readings->ipip)
        OF(sheet, pbs_places)->note = "IPIP has no batches";
    else
        estimate_places(sheet);
    estimate_size(sheet, OF(sheet, pool_size), readings->pool,
                  "the pool was not seen both full and empty");
    estimate_queue(sheet);
    estimate_size(sheet, OF(sheet, registers), readings->registers,
                  "a trace shows only the registers that are used");
}
