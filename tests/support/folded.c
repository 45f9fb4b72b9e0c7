#include "tests/support/folded.h"

#include <inttypes.h>

#include "base/random.h"
#include "daemon/analysis/analysis.h"

struct collector {
    struct folded *folded;
    struct hpu_buf batches;
};

static void put(struct hpu_buf *line, const uint64_t *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (cells[i] == HPU_NONE)
            hpu_buf_puts(line, " null");
        else
            hpu_buf_printf(line, " %" PRIu64, cells[i]);
    }
    hpu_buf_puts(line, "\n");
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct collector *collector = context;

    hpu_buf_printf(&collector->batches, "%" PRIu64 " %" PRIu64 " %s", iop->number, batch->size,
                   hpu_cause_name(batch->cause));
    put(&collector->batches,
        (uint64_t[]){batch->last_retire - iop->start, hpu_batch_latency(batch),
                     hpu_batch_service(batch), hpu_batch_timeout_lost(batch)},
        4);
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    struct folded *folded = ((struct collector *)context)->folded;

    folded->iops[iop->number % HPU_COUNT(folded->iops)] = *iop;
    folded->iop_count++;
}

static void lay_out(struct collector *collector, const struct hpu_stats *stats)
{
    struct folded *folded = collector->folded;
    struct hpu_buf latency = {0}, iops = {0};

    for (unsigned opcode = 0; opcode < HPU_OPCODES; opcode++) {
        const struct hpu_histogram *times = &stats->opcodes[opcode];

        if (times->count == 0)
            continue;
        hpu_buf_puts(&latency, hpu_opcode_name(opcode));
        put(&latency, (uint64_t[]){times->count, times->min, times->max, times->sum}, 4);
        folded->longest_instruction = HPU_MAX(folded->longest_instruction, times->max);
    }
    for (size_t i = 0; i < stats->size_count; i++)
        folded->longest_batch = HPU_MAX(folded->longest_batch, stats->sizes[i].latency.max);
    for (size_t i = 0; i < HPU_MIN(folded->iop_count, HPU_COUNT(folded->iops)); i++) {
        const struct hpu_iop *iop = &folded->iops[i];

        hpu_buf_printf(&iops, "%" PRIu64, iop->number);
        put(&iops,
            (uint64_t[]){hpu_iop_span(iop), iop->latest[HPU_RETIRE] - iop->first_retire,
                         iop->instructions, iop->pbs, iop->batches, iop->timeouts},
            6);
    }
    memcpy(folded->anomalies, stats->anomalies, sizeof folded->anomalies);
    folded->tables =
        (struct naive_tables){.latency = keep((char *)hpu_buf_text(&latency), free),
                              .batches = keep((char *)hpu_buf_text(&collector->batches), free),
                              .iops = keep((char *)hpu_buf_text(&iops), free)};
}

const struct folded *fold_trace(struct trace trace, const struct hpu_params *params, uint64_t seed)
{
    struct collector collector = {.folded = keep(hpu_alloc(1, sizeof(struct folded)), free)};
    const struct hpu_observer observer = {&collector, .batch = on_batch, .iop = on_iop};
    struct hpu_analysis *analysis = hpu_analysis_new(HPU_RECORD_EVENT);

    hpu_analysis_set_params(analysis, params);
    for (size_t at = 0, length; at < trace.count; at += length) {
        if (hpu_random_below(&seed, 8) == 0) {
            struct hpu_analysis *restored = hpu_analysis_copy(analysis);

            hpu_analysis_free(analysis);
            analysis = restored;
        }
        length = 1 + hpu_random_below(&seed, hpu_random(&seed) & 1 ? 3 : 300);
        length = HPU_MIN(length, trace.count - at);
        ((struct hpu_fold *)analysis->fold)->observer = &observer;
        hpu_analysis_records(analysis, trace.events + at, length);
    }
    hpu_analysis_mark(analysis, &(struct hpu_mark){.kind = HPU_MARK_BREAK});
    lay_out(&collector, &((struct hpu_fold *)analysis->fold)->stats);
    hpu_analysis_free(analysis);
    return collector.folded;
}

struct trace copy_trace(struct trace trace)
{
    void *copy = keep(hpu_alloc(trace.count, sizeof *trace.events), free);

    return (struct trace){memcpy(copy, trace.events, trace.count * sizeof *trace.events),
                          trace.count};
}

struct trace as_on_a_board(struct trace trace)
{
    trace = copy_trace(trace);
    for (struct hpu_event *event = trace.events; event < trace.events + trace.count; event++) {
        event->sync_id %= 16;
        if (event->kind == HPU_REFILL)
            *event = (struct hpu_event){
                .time = event->time, .kind = HPU_REFILL, .flags = HPU_EVENT_STALE};
    }
    return trace;
}
