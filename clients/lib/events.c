/* The public calls for an HPU stream. */
#include "base/version.h"
#include "clients/lib/writer.h"
#include "hpu/event.h"

_Static_assert(sizeof(struct hputrace_event) == sizeof(struct hpu_event) &&
                   (int)HPUTRACE_TIMEOUT == HPU_TIMEOUT &&
                   (int)HPUTRACE_SYNC_V2 == HPU_EVENT_SYNC_V2 &&
                   (int)HPUTRACE_IPIP == HPU_EVENT_IPIP,
               "the public event is the canonical one");

static struct hpu_text text_or_none(const char *text)
{
    return hpu_text_of(text ? text : "");
}

const char *hputrace_version(void)
{
    return HPU_VERSION;
}

struct hputrace *hputrace_new(const char *stream)
{
    return hpu_writer_new(stream, HPU_RECORD_EVENT);
}

int hputrace_params(struct hputrace *trace, double freq_mhz, uint64_t threshold,
                    uint64_t batch_capacity, uint64_t batch_timeout)
{
    struct hpu_params params = {.freq_mhz = freq_mhz,
                                .threshold = threshold,
                                .batch_capacity = batch_capacity,
                                .batch_timeout = batch_timeout};
    const struct hpu_mark mark = {.kind = HPU_MARK_PARAMS, .params = params};

    return hpu_writer_mark(trace, &mark) < 0 ? -1 : 0;
}

int hputrace_events(struct hputrace *trace, const struct hputrace_event *events, size_t count)
{
    if (hpu_writer_timing(trace))
        return hpu_writer_refuse(trace, "the stream holds spans, not HPU events");
    return hpu_writer_records(trace, events, count);
}

int hputrace_label(struct hputrace *trace, const char *label)
{
    return hpu_writer_mark(trace,
                           &(struct hpu_mark){.kind = HPU_MARK_LABEL, .text = text_or_none(label)});
}

int hputrace_loss(struct hputrace *trace, uint64_t count)
{
    return hpu_writer_mark(trace, &(struct hpu_mark){.kind = HPU_MARK_LOSS, .count = count});
}

int hputrace_break(struct hputrace *trace)
{
    return hpu_writer_mark(trace, &(struct hpu_mark){.kind = HPU_MARK_BREAK});
}

int hputrace_clock(struct hputrace *trace, uint64_t cycle, uint64_t wall_ns, uint64_t error_ns)
{
    return hpu_writer_mark(
        trace,
        &(struct hpu_mark){.kind = HPU_MARK_CLOCK,
                           .tie = {.time = cycle, .wall_ns = wall_ns, .error_ns = error_ns}});
}

int hputrace_note(struct hputrace *trace, const char *code, uint64_t count, const char *message)
{
    return hpu_writer_mark(trace, &(struct hpu_mark){.kind = HPU_MARK_NOTE,
                                                     .text = text_or_none(message),
                                                     .code = text_or_none(code),
                                                     .count = count});
}

const char *hputrace_error(const struct hputrace *trace)
{
    return hpu_writer_error(trace)->message;
}
