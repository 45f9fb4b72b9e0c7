/* A writer's presence is one entry, whose end moves on whenever it is heard. The entry ends when
 * another writer comes, or when this one falls silent; the time up to the next is `unwatched`. A
 * writer that comes back to a restarted daemon has kept what happened meanwhile, or reports it as
 * lost, so its presence goes on. */
#include "daemon/server/monitor.h"

#include <inttypes.h>

#include "base/clock.h"
#include "daemon/analysis/fold.h"
#include "daemon/server/streams.h"

/* After a crash, an idle stream counts as watched up to this long before. */
#define SAVE_NS (60 * HPU_SECOND)
/* If it was the daemon that stood still, it has read the heartbeats by then. */
#define DOUBT_NS (250 * HPU_MS)
/* From what a board does to the news of it, while a feed polls. */
#define NEWS_NS (500 * HPU_MS)
/* An entry takes less than 128 bytes of a state, and a stream's log an eighth of history's share.
 */
#define SHARE_PER_ENTRY 1024
#define FEWEST_ENTRIES 64

static struct hpu_fold *fold_of(const struct hpu_stream *stream)
{
    const struct hpu_analysis *analysis = stream->ledger.analysis;

    return analysis->record_type == HPU_RECORD_EVENT ? analysis->fold : NULL;
}

static struct hpu_incidents *log_of(const struct hpu_stream *stream)
{
    return &stream->ledger.analysis->incidents;
}

/* Whether this writer's events ran at another time, as a file's did. */
static bool is_recording(const struct hpu_stream *stream)
{
    const size_t *latest = log_of(stream)->latest;

    return latest[HPU_INCIDENT_RECORDING] > latest[HPU_INCIDENT_PRESENCE];
}

/* The oldest that has not ended. */
static uint64_t open_iop(const struct hpu_machine *machine)
{
    uint64_t number = HPU_NONE;

    HPU_EACH_SLOT (slot, machine)
        if (machine->iops[slot].end == HPU_NONE)
            number = HPU_MIN(number, machine->iops[slot].number);
    return number;
}

static struct hpu_incident incident_at(const struct hpu_stream *stream, enum hpu_incident_kind kind,
                                       uint64_t from_ns, uint64_t to_ns)
{
    const struct hpu_machine *machine = &fold_of(stream)->machine;
    const uint64_t end_time = log_of(stream)->end_time;

    return (struct hpu_incident){.kind = kind,
                                 .from_ns = from_ns,
                                 .to_ns = HPU_MAX(from_ns, to_ns),
                                 .time = machine->time ? machine->time : end_time - 1,
                                 .iop = open_iop(machine)};
}

static void add(struct hpu_stream *stream, struct hpu_incident incident, const char *detail)
{
    const uint64_t share = hpu_retention_history_share(&stream->streams->config->retention);

    incident.detail = (char *)detail;
    hpu_incidents_add(
        log_of(stream), incident,
        HPU_MIN(HPU_MAX(share / SHARE_PER_ENTRY, FEWEST_ENTRIES), HPU_INCIDENT_LIMIT));
    stream->monitor.changed = true;
    stream->monitor.saved_ns = 0;
}

static void end_at(struct hpu_incident *incident, uint64_t to_ns)
{
    incident->to_ns = HPU_MAX(incident->from_ns, to_ns);
    incident->unsaved = true;
}

/* The time of day for what a writer says now, between two events. */
static uint64_t moment_ns(const struct hpu_stream *stream)
{
    return is_recording(stream) ? stream->monitor.event_ns : hpu_wall_ns();
}

/* Up to when a board's feed has told all, if it is heard at `now_ns`. */
static uint64_t reported_until_ns(const struct hpu_stream *stream, uint64_t now_ns)
{
    return HPU_MIN(now_ns, HPU_MAX(stream->monitor.event_ns + NEWS_NS, now_ns) - NEWS_NS);
}

static void on_anomaly(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop)
{
    struct hpu_stream *stream = context;
    const struct hpu_machine *machine = &fold_of(stream)->machine;

    if (anomaly != HPU_TIME_STEPPED_BACK && anomaly != HPU_SYNC_COLLISION)
        return;

    const uint64_t tied_ns = hpu_tie_wall_ns(&machine->tie, machine->time);
    const uint64_t at_ns = tied_ns != HPU_UNDATED ? tied_ns : moment_ns(stream);
    if (anomaly == HPU_TIME_STEPPED_BACK) {
        add(stream, incident_at(stream, HPU_INCIDENT_RESET, at_ns, at_ns), "time stepped back");
        return;
    }

    struct hpu_incident collision = incident_at(stream, HPU_INCIDENT_SYNC_COLLISION, at_ns, at_ns);
    char *detail = hpu_format("its SYNC is lost, since IOp %" PRIu64
                              " was still in the pool with the same sync_id",
                              iop->shares_id_with);
    collision.iop = iop->number;
    add(stream, collision, detail);
    hpu_free(detail);
}

void hpu_monitor_start(struct hpu_stream *stream)
{
    struct hpu_fold *fold = fold_of(stream);
    struct hpu_incidents *log = log_of(stream);
    const uint64_t written_ns = stream->ledger.written_wall_ns;

    if (!fold)
        return;
    fold->on_anomaly = on_anomaly;
    fold->anomaly_context = stream;

    const uint64_t tied_ns = hpu_tie_wall_ns(&fold->machine.tie, fold->machine.time);
    stream->monitor = (struct hpu_monitor){
        .event_ns = tied_ns != HPU_UNDATED ? tied_ns : written_ns, .saved_ns = hpu_now_ns()};
    /* An earlier release's stream has had no writer that we know of. */
    if (!hpu_incidents_latest(log, HPU_INCIDENT_PRESENCE) && stream->ledger.analysis->position > 0)
        log->known_from_ns = log->forgotten_ns = written_ns;
}

static void begin_presence(struct hpu_stream *stream, uint64_t now_ns)
{
    struct hpu_incident *gap = hpu_incidents_open(log_of(stream), HPU_INCIDENT_UNWATCHED);

    if (gap)
        end_at(gap, now_ns);
    add(stream, incident_at(stream, HPU_INCIDENT_PRESENCE, now_ns, now_ns), NULL);
    stream->monitor.ran_ns = 0;
}

static void begin_gap(struct hpu_stream *stream, const char *detail)
{
    const struct hpu_analysis *analysis = stream->ledger.analysis;
    struct hpu_incident *presence = hpu_incidents_latest(log_of(stream), HPU_INCIDENT_PRESENCE);

    if (hpu_incidents_heard_ns(log_of(stream)) == 0 ||
        hpu_incidents_open(log_of(stream), HPU_INCIDENT_UNWATCHED))
        return;
    /* A feed that is cut off has not sent what its next polls would have found. */
    if (presence && analysis->ring && !analysis->ended)
        end_at(presence, reported_until_ns(stream, presence->to_ns));
    add(stream,
        incident_at(stream, HPU_INCIDENT_UNWATCHED, hpu_incidents_heard_ns(log_of(stream)),
                    HPU_NONE),
        detail);
}

void hpu_monitor_writer(struct hpu_stream *stream, bool same)
{
    if (!fold_of(stream))
        return;
    if (!same) {
        begin_gap(stream, hpu_absence_text(stream->ledger.analysis->ended));
        begin_presence(stream, hpu_wall_ns());
    }
    hpu_monitor_heard(stream);
}

static void set_loading(struct hpu_stream *stream, struct hpu_incident *presence)
{
    const bool loading = stream->monitor.ran_ns / 2 > presence->to_ns - presence->from_ns;

    stream->monitor.changed |= loading != (presence->count > 0);
    presence->count = loading;
    presence->unsaved = true;
}

void hpu_monitor_heard(struct hpu_stream *stream)
{
    struct hpu_incident *presence = hpu_incidents_latest(log_of(stream), HPU_INCIDENT_PRESENCE);
    const uint64_t now_ns = hpu_wall_ns();

    if (!fold_of(stream))
        return;
    stream->monitor.silent_ns = 0;
    if (!presence || hpu_incidents_open(log_of(stream), HPU_INCIDENT_UNWATCHED) ||
        now_ns + SAVE_NS < presence->to_ns) /* The clock was set back. */
        begin_presence(stream, now_ns);
    else
        end_at(presence, HPU_MAX(now_ns, presence->to_ns));
    if (stream->monitor.ran_ns > 0)
        set_loading(stream, hpu_incidents_latest(log_of(stream), HPU_INCIDENT_PRESENCE));
}

/* A board's feed brings old events only when it catches up, and nobody watched those. */
static void follow_recording(struct hpu_stream *stream, uint64_t first_ns, uint64_t last_ns)
{
    struct hpu_incidents *log = log_of(stream);
    const struct hpu_incident *presence = hpu_incidents_latest(log, HPU_INCIDENT_PRESENCE);
    struct hpu_incident *recording = hpu_incidents_latest(log, HPU_INCIDENT_RECORDING);

    if (is_recording(stream)) {
        recording->from_ns = HPU_MIN(recording->from_ns, first_ns);
        end_at(recording, HPU_MAX(recording->to_ns, last_ns));
        stream->monitor.changed = true;
    } else if (presence && !stream->resumed &&
               (first_ns < presence->from_ns || last_ns > presence->to_ns + HPU_SECOND)) {
        add(stream, incident_at(stream, HPU_INCIDENT_RECORDING, first_ns, last_ns), NULL);
    }
}

/* Undated events that come much faster than they ran are a file's: the time of loading is not
 * watched. A board's feed brings such ones only as it starts. */
static void follow_undated(struct hpu_stream *stream, const void *events, size_t count)
{
    struct hpu_incident *presence = hpu_incidents_latest(log_of(stream), HPU_INCIDENT_PRESENCE);
    struct hpu_event first, last;

    if (!presence || stream->resumed)
        return;
    memcpy(&first, events, sizeof first);
    memcpy(&last, (const char *)events + (count - 1) * sizeof last, sizeof last);
    stream->monitor.ran_ns = hpu_add_times(
        stream->monitor.ran_ns, hpu_retime(last.time - HPU_MIN(first.time, last.time),
                                           1e3 / stream->ledger.analysis->params.freq_mhz));
    set_loading(stream, presence);
}

static void end_stall(struct hpu_stream *stream, uint64_t at_ns, bool went_on)
{
    struct hpu_incident *stall = hpu_incidents_open(log_of(stream), HPU_INCIDENT_STALL);

    if (!stall)
        return;
    end_at(stall, at_ns);
    stall->count = went_on;
}

static uint64_t wall_ns_at(const struct hpu_stream *stream, const void *events, size_t index)
{
    struct hpu_event event;

    memcpy(&event, (const char *)events + index * sizeof event, sizeof event);
    return hpu_tie_wall_ns(&fold_of(stream)->machine.tie, event.time);
}

void hpu_monitor_events(struct hpu_stream *stream, const void *events, size_t count)
{
    struct hpu_monitor *monitor = &stream->monitor;

    if (!fold_of(stream) || count == 0)
        return;

    const uint64_t first_ns = wall_ns_at(stream, events, 0);
    const uint64_t last_ns = wall_ns_at(stream, events, count - 1);
    const bool dated = first_ns != HPU_UNDATED && last_ns != HPU_UNDATED;

    if (dated)
        follow_recording(stream, first_ns, last_ns);
    else
        follow_undated(stream, events, count);
    end_stall(stream, dated ? first_ns : stream->ledger.written_wall_ns, true);
    if (monitor->in_loss && dated) {
        struct hpu_incident *loss = hpu_incidents_latest(log_of(stream), HPU_INCIDENT_LOSS);

        end_at(loss, is_recording(stream) ? first_ns : HPU_MIN(first_ns, loss->to_ns));
        monitor->changed = true;
    }
    monitor->in_loss = false;
    monitor->event_ns = dated ? last_ns : stream->ledger.written_wall_ns;
}

/* What was lost ran between the events on either side of it. */
static void add_loss(struct hpu_stream *stream, uint64_t count)
{
    struct hpu_monitor *monitor = &stream->monitor;
    const uint64_t now_ns = moment_ns(stream);
    const uint64_t from_ns = monitor->event_ns ? monitor->event_ns : now_ns;

    if (!monitor->in_loss)
        add(stream, incident_at(stream, HPU_INCIDENT_LOSS, from_ns, now_ns), NULL);

    struct hpu_incident *loss = hpu_incidents_latest(log_of(stream), HPU_INCIDENT_LOSS);
    loss->count += count;
    end_at(loss, now_ns);
    monitor->in_loss = monitor->changed = true;
}

static void add_reset(struct hpu_stream *stream, const struct hpu_mark *note)
{
    const uint64_t now_ns = moment_ns(stream);
    char code[HPU_NOTE_CODE_SIZE], text[HPU_NOTE_TEXT_SIZE];
    struct hpu_incident reset =
        incident_at(stream, HPU_INCIDENT_RESET, reported_until_ns(stream, now_ns), now_ns);

    hpu_text_copy(code, sizeof code, note->code);
    hpu_text_copy(text, sizeof text, note->text);
    reset.code = code;
    reset.count = HPU_MAX(note->count, 1);
    add(stream, reset, text);
}

static void add_change(struct hpu_stream *stream, const struct hpu_params *changes)
{
    const uint64_t now_ns = moment_ns(stream);
    struct hpu_buf detail = {0};

    hpu_params_describe_change(&detail, &stream->ledger.analysis->params, changes);
    if (detail.size > 0)
        add(stream, incident_at(stream, HPU_INCIDENT_PARAMETERS, now_ns, now_ns),
            hpu_buf_text(&detail));
    hpu_buf_fini(&detail);
}

/* The entry that the events of a capture have caused here as well, or NULL. */
static struct hpu_incident *find_twin(const struct hpu_stream *stream,
                                      const struct hpu_incident *incident, const char *detail)
{
    const struct hpu_incidents *log = log_of(stream);

    for (struct hpu_incident *twin = log->items; twin < log->items + log->count; twin++)
        if (twin->id >= stream->monitor.copy_id && !twin->copied && twin->kind == incident->kind &&
            twin->time == incident->time && strcmp(twin->detail, detail) == 0)
            return twin;
    return NULL;
}

/* An exported capture begins with an empty recording, which its events extend, and ends with its
 * stream's log, which knows better when things happened. So one that is cut short still has times.
 */
static void copy_entry(struct hpu_stream *stream, const struct hpu_mark *mark)
{
    const struct hpu_incident_mark *fields = &mark->incident;
    char detail[HPU_NOTE_TEXT_SIZE];

    if (fields->kind >= HPU_INCIDENT_KINDS || fields->kind == HPU_INCIDENT_PRESENCE ||
        fields->to_ns == HPU_NONE)
        return;

    const struct hpu_incident incident = {.kind = (enum hpu_incident_kind)fields->kind,
                                          .from_ns = fields->from_ns,
                                          .to_ns = fields->to_ns,
                                          .time = fields->time,
                                          .iop = fields->iop,
                                          .count = mark->count,
                                          .copied = fields->from_ns != HPU_NONE};
    hpu_text_copy(detail, sizeof detail, mark->text);

    struct hpu_incident *twin = incident.copied ? find_twin(stream, &incident, detail) : NULL;
    if (twin) {
        twin->from_ns = incident.from_ns;
        end_at(twin, incident.to_ns);
        twin->copied = stream->monitor.changed = true;
    } else if (incident.copied || incident.kind == HPU_INCIDENT_RECORDING) {
        add(stream, incident, detail);
    }
    if (!incident.copied && incident.kind == HPU_INCIDENT_RECORDING)
        stream->monitor.copy_id = hpu_incidents_latest(log_of(stream), incident.kind)->id;
}

void hpu_monitor_mark(struct hpu_stream *stream, const struct hpu_mark *mark)
{
    const bool has_events = stream->ledger.analysis->position > 0;

    if (!fold_of(stream))
        return;
    if (mark->kind == HPU_MARK_INCIDENT)
        copy_entry(stream, mark);
    if (mark->kind == HPU_MARK_LOSS)
        add_loss(stream, mark->count);
    if (mark->kind == HPU_MARK_LOSS || mark->kind == HPU_MARK_BREAK ||
        (mark->kind == HPU_MARK_END && !mark->resumable))
        end_stall(stream, hpu_wall_ns(), false);
    /* A reset just after the ring wraps shows only as events that do not continue the others. */
    if (mark->kind == HPU_MARK_NOTE && has_events &&
        (hpu_note_is_reset(mark->code) ||
         (stream->resumed && hpu_text_is(mark->code, "discontinuous"))))
        add_reset(stream, mark);
    if (has_events && (mark->kind == HPU_MARK_PARAMS || mark->kind == HPU_MARK_CLOCK))
        add_change(stream, &mark->params);
}

void hpu_monitor_stall(struct hpu_stream *stream, const char *detail)
{
    /* Not by the event's date, which may be a recording's. */
    const uint64_t from_ns = hpu_wall_ns() - (hpu_now_ns() - stream->records_ns);

    if (!hpu_incidents_open(log_of(stream), HPU_INCIDENT_STALL))
        add(stream,
            incident_at(stream, HPU_INCIDENT_STALL,
                        is_recording(stream) ? from_ns : stream->monitor.event_ns, HPU_NONE),
            detail);
}

void hpu_monitor_tend(struct hpu_stream *stream, bool feed_lost)
{
    struct hpu_monitor *monitor = &stream->monitor;
    const uint64_t now_ns = hpu_now_ns();

    if (!fold_of(stream) || !stream->writer)
        return;
    if (stream->ledger.writers[0].id == 0) /* A script, which need send no heartbeats. */
        hpu_monitor_heard(stream);
    if (feed_lost && monitor->silent_ns == 0)
        monitor->silent_ns = now_ns;
    if (feed_lost && now_ns - monitor->silent_ns >= DOUBT_NS)
        begin_gap(stream, "the producer sent no heartbeat");
    if (monitor->saved_ns == 0 || (!feed_lost && now_ns - monitor->saved_ns >= SAVE_NS))
        hpu_stream_save_incidents(stream);
}
