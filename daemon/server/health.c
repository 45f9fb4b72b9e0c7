#include "daemon/server/health.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/analysis/fold.h"
#include "daemon/server/streams.h"

/* The library sends five heartbeats a second. */
#define HEARTBEAT_LOST_NS (3 * HPU_SECOND)
#define RECENT_NS HPU_SECOND

bool hpu_health_is_silent(const struct hpu_stream *stream, uint64_t now_ns)
{
    /* A writer with no id is a script, which need send no heartbeats. */
    return stream->ledger.writers[0].id && now_ns - stream->heard_ns > HEARTBEAT_LOST_NS;
}

/* How long the feed has been there with no event. Time in which it was lost says nothing of the
 * board, and its first heartbeat may overtake the events that it has yet to read. */
static uint64_t quiet_ns(const struct hpu_stream *stream)
{
    return stream->heard_ns - HPU_MAX(stream->records_ns, stream->returned_ns);
}

enum hpu_stream_state hpu_health_of(const struct hpu_stream *stream)
{
    const struct hpu_machine *machine = hpu_analysis_machine(stream->ledger.analysis);
    uint64_t now_ns = hpu_now_ns();

    if (stream->ledger.analysis->ended)
        return HPU_CLOSED;
    if (!stream->writer || hpu_health_is_silent(stream, now_ns))
        return HPU_FEED_LOST;
    if (machine && (machine->pool > 0 || hpu_machine_in_flight(machine) > 0))
        return hpu_incidents_open(&stream->ledger.analysis->incidents, HPU_INCIDENT_STALL) ||
                       quiet_ns(stream) > stream->streams->config->stall_ns
                   ? HPU_STALLED
                   : HPU_RUNNING;
    return stream->ledger.analysis->position > 0 && now_ns - stream->records_ns < RECENT_NS
               ? HPU_RUNNING
               : HPU_IDLE;
}

const char *hpu_health_name(enum hpu_stream_state state)
{
    return (const char *[]){"closed", "feed-lost", "idle", "running", "stalled"}[state];
}

static void log_stall(struct hpu_stream *stream, const struct hpu_machine *machine)
{
    struct hpu_buf units = {0};
    char text[HPU_INSN_TEXT_SIZE];

    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        if (hpu_queue_length(&machine->queues[unit]) > 0)
            hpu_buf_printf(&units, "%soldest in %s: %s", units.size ? "; " : "",
                           hpu_unit_name(unit),
                           hpu_insn_text(hpu_queue_at(&machine->queues[unit], 0)->word, 0, text));
    if (units.size == 0)
        hpu_buf_puts(&units, "nothing is issued");
    hpu_monitor_stall(stream, hpu_buf_text(&units));

    const uint64_t since_ns =
        hpu_incidents_latest(&stream->ledger.analysis->incidents, HPU_INCIDENT_STALL)->from_ns;
    hpu_warn("stream %s is stalled: no event for %.1f s; %s", stream->ledger.name,
             (double)(int64_t)(hpu_wall_ns() - since_ns) / 1e9, hpu_buf_text(&units));
    hpu_buf_fini(&units);
}

void hpu_health_log_change(struct hpu_stream *stream)
{
    enum hpu_stream_state state = hpu_health_of(stream);

    if (state == stream->logged_state)
        return;
    if (state == HPU_STALLED)
        log_stall(stream, hpu_analysis_machine(stream->ledger.analysis));
    else if (stream->logged_state == HPU_STALLED)
        hpu_log("stream %s is no longer stalled, but %s", stream->ledger.name,
                hpu_health_name(state));
    else if (state == HPU_FEED_LOST && !stream->streams->config->is_private)
        hpu_log("stream %s has lost its feed", stream->ledger.name);
    stream->logged_state = state;
}
