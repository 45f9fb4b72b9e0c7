#include "tests/support/naive.h"

#include <inttypes.h>

#include "base/random.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "tests/support/harness.h"
#include "tests/support/random_program.h"

struct naive {
    const struct hpu_event *first, *end;
    const struct hpu_params *params;
    bool *wakes; /* For each event, whether it is the first after idle. */
    uint64_t batches[256], timeouts[256];
    struct naive_tables *tables;
};

#define EACH(event, naive) \
    for (const struct hpu_event *(event) = (naive)->first; (event) < (naive)->end; (event)++)

static bool is_sync(const struct hpu_event *event)
{
    return event->word >> 26 == 0x10;
}

static bool is_pbs(const struct hpu_event *event, unsigned kind)
{
    return event->kind == kind && event->word >> 30 == 3;
}

static uint64_t time_of_earlier(const struct hpu_event *retire, unsigned kind)
{
    const struct hpu_event *event = retire;

    while (event->kind != kind || event->word != retire->word)
        event--;
    return event->time;
}

static uint64_t iop_start(const struct naive *naive, unsigned iop)
{
    const struct hpu_event *event = naive->first;

    while (event->sync_id != iop)
        event++;
    return event->time;
}

static const char *kept(struct hpu_buf *lines)
{
    hpu_buf_text(lines);
    return keep(lines->data, free);
}

static void find_idle(struct naive *naive)
{
    int64_t pool = 0, pbs = 0;
    bool idle = true;

    EACH (event, naive) {
        if (idle || (pbs == 0 && event->time - event[-1].time >= 20000)) {
            naive->wakes[event - naive->first] = true;
            pool = 0;
        }
        bool ends_iop = is_sync(event) && event->kind == HPU_ISSUE;
        pool += (event->kind == HPU_REFILL) - (event->kind == HPU_RETIRE) - ends_iop;
        pbs += is_pbs(event, HPU_ISSUE) - is_pbs(event, HPU_RETIRE);
        idle = ends_iop && pool <= 0;
    }
}

static const char *list_latency(const struct naive *naive)
{
    struct hpu_buf lines = {0};

    for (unsigned opcode = 0; opcode < 64; opcode++) {
        uint64_t count = 0, min = UINT64_MAX, max = 0, sum = 0;

        EACH (event, naive) {
            if (event->kind != HPU_RETIRE || event->word >> 26 != opcode)
                continue;
            uint64_t latency = event->time - time_of_earlier(event, HPU_ISSUE);
            count++, sum += latency;
            min = HPU_MIN(min, latency), max = HPU_MAX(max, latency);
        }
        if (count > 0)
            hpu_buf_printf(&lines, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                           hpu_opcode_name(opcode), count, min, max, sum);
    }
    return kept(&lines);
}

/* Lists the batch that `first` opens, and returns its last Retire. */
static const struct hpu_event *list_batch(struct naive *naive, const struct hpu_event *first,
                                          uint64_t origin, uint64_t free_at, struct hpu_buf *lines)
{
    const struct hpu_event *last = first;
    uint64_t size = 0;
    bool flush = false;

    for (const struct hpu_event *event = first;
         event < naive->end && event->time - last->time < naive->params->threshold &&
         !naive->wakes[event - naive->first];
         event++) {
        if (is_pbs(event, HPU_RETIRE)) {
            last = event;
            size++;
            flush |= event->word >> 29 & 1;
        }
    }

    bool full = size >= naive->params->batch_capacity, timeout = !full && !flush;
    uint64_t ready = HPU_MAX(time_of_earlier(last, HPU_RD_UNLOCK), free_at);
    uint64_t armed = HPU_MAX(time_of_earlier(first, HPU_RD_UNLOCK), free_at);
    uint64_t start = timeout ? HPU_MAX(ready, armed + naive->params->batch_timeout) : ready;

    hpu_buf_printf(lines, "%u %" PRIu64 " %s %" PRIu64 " %" PRIu64, first->sync_id, size,
                   full    ? "full"
                   : flush ? "flush"
                           : "timeout",
                   last->time - iop_start(naive, first->sync_id), last->time - origin);
    if (start > first->time)
        hpu_buf_puts(lines, " null null\n");
    else
        hpu_buf_printf(lines, " %" PRIu64 " %" PRIu64 "\n", first->time - start, start - ready);
    naive->tables->runs[naive->tables->run_count++] =
        (struct naive_run){.ready = ready, .start = start, .end = first->time, .size = size};
    naive->batches[first->sync_id]++;
    naive->timeouts[first->sync_id] += timeout;
    return last;
}

static const char *list_batches(struct naive *naive)
{
    struct hpu_buf lines = {0};
    uint64_t origin = 0, free_at = 0;

    EACH (event, naive) {
        const struct hpu_event *first = event;

        if (naive->wakes[event - naive->first])
            origin = free_at = event->time;
        if (is_pbs(event, HPU_RETIRE)) {
            event = list_batch(naive, first, origin, free_at, &lines);
            origin = event->time;
            free_at = first->time;
        }
    }
    return kept(&lines);
}

static const char *list_iops(const struct naive *naive)
{
    struct hpu_buf lines = {0};

    for (unsigned iop = 0;; iop++) {
        uint64_t end = 0, first_retire = UINT64_MAX, last_retire = 0, instructions = 0, pbs = 0;

        EACH (event, naive) {
            if (event->sync_id == iop && event->kind == HPU_RETIRE) {
                first_retire = HPU_MIN(first_retire, event->time);
                last_retire = event->time;
                instructions++;
                pbs += is_pbs(event, HPU_RETIRE);
            } else if (event->sync_id == iop && event->kind == HPU_ISSUE && is_sync(event)) {
                end = event->time;
            }
        }
        if (instructions == 0)
            return kept(&lines);
        naive->tables->spans[naive->tables->span_count++] =
            (struct naive_span){.start = iop_start(naive, iop), .end = end};
        hpu_buf_printf(
            &lines, "%u %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
            iop, end - iop_start(naive, iop), last_retire - first_retire, instructions, pbs,
            naive->batches[iop], naive->timeouts[iop]);
    }
}

struct naive_tables naive_analyse(struct trace trace, const struct hpu_params *params)
{
    struct naive naive = {.first = trace.events,
                          .end = trace.events + trace.count,
                          .params = params,
                          .wakes = keep(hpu_alloc(trace.count, sizeof(bool)), free)};
    struct naive_tables tables = {.latency = list_latency(&naive),
                                  .spans = keep(hpu_alloc(256, sizeof *tables.spans), free),
                                  .runs = keep(hpu_alloc(trace.count, sizeof *tables.runs), free)};

    naive.tables = &tables;
    find_idle(&naive);
    tables.batches = list_batches(&naive);
    tables.iops = list_iops(&naive);
    return tables;
}

/* The first moment after `now` at which anything starts or ends. */
static uint64_t next_change(const struct naive_tables *tables, uint64_t now, uint64_t next)
{
    for (size_t i = 0; i < tables->span_count + tables->run_count; i++) {
        const struct naive_run run =
            i < tables->run_count
                ? tables->runs[i]
                : (struct naive_run){.start = tables->spans[i - tables->run_count].start,
                                     .end = tables->spans[i - tables->run_count].end};
        const uint64_t moments[] = {run.ready, run.start, run.end};

        for (size_t k = 0; k < HPU_COUNT(moments); k++)
            if (moments[k] > now && moments[k] < next)
                next = moments[k];
    }
    return next;
}

/* The open IOp that ends first; NAIVE_ALL if none is open. */
static unsigned owner_at(const struct naive_tables *tables, uint64_t now)
{
    unsigned owner = NAIVE_ALL;

    for (unsigned i = 0; i < tables->span_count; i++)
        if (tables->spans[i].start <= now && now < tables->spans[i].end &&
            (owner == NAIVE_ALL || tables->spans[i].end < tables->spans[owner].end))
            owner = i;
    return owner;
}

struct naive_parts naive_divide(const struct naive_tables *tables, uint64_t from, uint64_t to,
                                unsigned iop)
{
    struct naive_parts parts = {0};

    for (uint64_t now = from, next; now < to; now = next) {
        const int64_t length = (int64_t)((next = next_change(tables, now, to)) - now);
        const unsigned owner = owner_at(tables, now);
        const struct naive_run *run = tables->runs, *none = run + tables->run_count;

        while (run < none && (now < run->ready || now >= run->end))
            run++;
        if (iop != NAIVE_ALL && owner != iop)
            continue;
        if (owner == NAIVE_ALL) {
            parts.idle += length;
        } else if (run == none) {
            parts.waiting += length;
        } else if (now < run->start) {
            parts.timeout += length;
        } else {
            parts.running += length;
            parts.used_places += length * (int64_t)run->size;
            parts.pieces++;
        }
    }
    return parts;
}

struct trace random_trace(uint64_t *seed, bool queued, uint64_t first_cycle)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload = {0};
    struct hpu_error err;
    struct trace trace;

    if (hpu_random(seed) & 1)
        config.machine = *hpu_hardware_v80(HPU_SCHEDULER_BOARD);
    config.queued = queued;
    config.first_cycle = first_cycle;
    config.iops = 1 + hpu_random_below(seed, 12);
    config.opportunistic = hpu_random(seed) & 1;
    config.gap = UINT64_C(12) << hpu_random_below(seed, 26);
    config.jitter = hpu_random_below(seed, 4);
    for (uint64_t i = 0; i < config.iops; i++) {
        size_t length = 1 + hpu_random_below(seed, hpu_random(seed) & 1 ? 12 : 200);

        hpu_workload_add(&workload, hpu_program_random(seed, length));
    }
    trace.events = keep(hpu_model_run(&config, &workload, &trace.count, &err), free);
    hpu_workload_fini(&workload);
    cr_assert_not_null(trace.events, "%s", err.message);
    return trace;
}
