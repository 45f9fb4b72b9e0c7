#include "base/clock.h"
#include "base/socket.h"
#include "clients/common/tie_estimator.h"
#include "clients/lib/writer.h"
#include "clients/mockup/output.h"

/* Events that are later than this have run when they are sent, not when they were due. */
#define LATEST_NS (20 * HPU_MS)

struct stream_output {
    struct hpu_event_output output;
    struct hputrace *trace;
    const struct hpu_pace *pace;
    uint64_t origin;
    struct hpu_tie_estimator estimator;
};

static int report(const struct hputrace *trace, struct hpu_error *err)
{
    *err = *hpu_writer_error(trace);
    return -1;
}

static int date(struct stream_output *stream, const struct hpu_event *events, size_t count)
{
    if (stream->pace->mode != HPU_PACE_REALTIME || count == 0)
        return 0;

    const uint64_t now_ns = hpu_now_ns();
    const uint64_t due_ns = hpu_pace_due_ns(stream->pace, events->time - stream->origin);
    const struct hpu_sighting sighting = {
        .first = events->time,
        .last = events[count - 1].time,
        .since_ns = due_ns <= now_ns && now_ns - due_ns < LATEST_NS ? due_ns : now_ns - LATEST_NS,
        .now_ns = now_ns,
        .wall_ns = hpu_wall_ns()};

    if (!hpu_tie_estimator_see(&stream->estimator, &sighting))
        return 0;
    return hpu_writer_mark(
        stream->trace, &(struct hpu_mark){.kind = HPU_MARK_CLOCK, .tie = stream->estimator.sent});
}

static int write_stream(struct hpu_event_output *output, const char *label,
                        const struct hpu_event *events, size_t count, struct hpu_error *err)
{
    struct stream_output *stream = HPU_OWNER(output, struct stream_output, output);
    struct hputrace *trace = stream->trace;

    if (date(stream, events, count) < 0 || (label && *label && hputrace_label(trace, label) < 0) ||
        hputrace_events(trace, (const struct hputrace_event *)events, count) < 0)
        return report(trace, err);
    return 0;
}

static int close_stream(struct hpu_event_output *output, bool abandoned, struct hpu_error *err)
{
    struct stream_output *stream = HPU_OWNER(output, struct stream_output, output);
    int status = !abandoned && hputrace_close(stream->trace) < 0 ? report(stream->trace, err) : 0;

    hputrace_free(stream->trace);
    hpu_free(stream);
    return status;
}

struct hpu_event_output *hpu_output_stream(const char *socket, const char *name,
                                           const struct hpu_params *params,
                                           const struct hpu_pace *pace, uint64_t origin,
                                           struct hpu_error *err)
{
    if (hpu_socket_await(socket, err) < 0)
        return NULL;

    struct hputrace *trace = hputrace_new(name);
    if (hputrace_set_socket(trace, socket) < 0 || hputrace_open(trace) < 0 ||
        hputrace_params(trace, params->freq_mhz, params->threshold, params->batch_capacity,
                        params->batch_timeout) < 0) {
        report(trace, err);
        hputrace_free(trace);
        return NULL;
    }

    struct stream_output *stream = hpu_alloc(1, sizeof *stream);
    *stream = (struct stream_output){.output = {write_stream, close_stream},
                                     .trace = trace,
                                     .pace = pace,
                                     .origin = origin,
                                     .estimator = {.hz = (uint64_t)pace->per_second}};
    return &stream->output;
}
