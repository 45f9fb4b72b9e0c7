/* Each message of a writer is folded at once, so live answers never wait for the disk, and is
 * added to the job that is filling. That goes to the recorder when it is full, after FILL_NS, or
 * when a writer or a query asks, along with a checkpoint, a state or a roll if one is due. When the
 * job comes back, queries may read that far, and the writer's messages are settled.
 *
 * What can fail:
 *
 *   the disk     The job comes back unrecorded. Its records stay in the statistics, the writer is
 *                told, and a roll is tried every RETRY_NS until one succeeds.
 *   the writer   The same one resumes after its last settled message; another starts after a break.
 *   the clock    If it is set back, the job ends there, so that no frame spans the step.
 *   the daemon   What was not settled is gone, and its writer sends it again. */
#include "daemon/server/stream.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/analysis/machine.h"
#include "daemon/history/summariser.h"
#include "daemon/server/health.h"
#include "daemon/server/streams.h"

/* The longest that records wait for the recorder, and so the grain of their wall time. */
#define FILL_NS (500 * HPU_MS)
/* A smaller step back of the wall clock is ridden out; after a larger one, the old time was wrong.
 */
#define CLOCK_SET_NS (60 * HPU_SECOND)
#define FLOOD_NS (10 * HPU_MS) /* To fill a job: over 6 million events a second. */
#define RETRY_NS (250 * HPU_MS)
/* In records: the most that a query replays before its range, and that a restart replays. */
#define CHECKPOINT_EVERY (UINT64_C(1) << 17)
#define STATE_EVERY (UINT64_C(1) << 22)

static struct hpu_activity *activity_of(const struct hpu_stream *stream)
{
    return &((struct hpu_fold *)stream->ledger.analysis->fold)->activity;
}

static void begin_summaries(struct hpu_stream *stream)
{
    struct hpu_activity *activity = activity_of(stream);

    stream->summariser = hpu_summariser_new(stream->ledger.analysis);
    if (activity->stopped_at != stream->ledger.analysis->position)
        activity->named = (struct hpu_labelled_spans){0};
    activity->stopped_at = 0;
}

static void count_by_name(struct hpu_stream *stream, const struct hpu_job *job)
{
    const struct hpu_iop_times *times = (const struct hpu_iop_times *)job->spans.data;
    struct hpu_iop_record record = {0};

    for (size_t offset = 0; hpu_record_take_shape(&job->shapes, &offset, &record); times++)
        if (times->span_ns >= 0)
            hpu_labelled_spans_add(&activity_of(stream)->named,
                                   hpu_catalogue_find(stream->streams->names.catalogue,
                                                      stream->ledger.owner,
                                                      hpu_record_kind(&record)),
                                   *times);
}

struct hpu_stream *hpu_stream_new(struct hpu_streams *streams, const struct hpu_ledger *ledger,
                                  struct hpu_archive *archive)
{
    struct hpu_stream *stream = hpu_alloc(1, sizeof *stream);

    stream->streams = streams;
    stream->ledger = *ledger;
    stream->archive = archive;
    stream->end_position = stream->state_position = ledger->analysis->position;
    hpu_monitor_start(stream);
    if (archive) {
        hpu_watched_init(&archive->watched, &ledger->analysis->incidents, HPU_NONE, false);
        archive->owner = ledger->owner;
        archive->record_type = ledger->analysis->record_type;
        stream->end = hpu_archive_end(archive);
        stream->problem = archive->failing ? hpu_strdup(archive->problem.message) : NULL;
        if (hpu_analysis_machine(ledger->analysis))
            begin_summaries(stream);
    }
    return stream;
}

void hpu_stream_free(struct hpu_stream *stream)
{
    hpu_summariser_free(stream->summariser);
    hpu_analysis_free(stream->ledger.analysis);
    hpu_archive_free(stream->archive);
    hpu_free(stream->problem);
    hpu_free(stream);
}

static struct hpu_job *filling(struct hpu_stream *stream)
{
    if (!stream->filling) {
        stream->filling = hpu_alloc(1, sizeof *stream->filling);
        stream->filling->frame.extent = (struct hpu_extent){
            .position = stream->ledger.analysis->position,
            .iops = hpu_analysis_iops(stream->ledger.analysis),
            .wall_ns = stream->ledger.written_wall_ns,
        };
        stream->filling_since_ns = hpu_now_ns();
        if (stream->summariser)
            stream->summariser->gatherer.arrival_ns = stream->ledger.written_wall_ns;
    }
    return stream->filling;
}

static size_t filled_count(struct hpu_stream *stream)
{
    return stream->ledger.analysis->position - filling(stream)->frame.extent.position;
}

static void attach_state(struct hpu_stream *stream, struct hpu_job *job)
{
    const struct hpu_ledger *ledger = &stream->ledger;

    if (job->action == HPU_JOB_NOTHING || job->action == HPU_JOB_DELETE)
        return;
    stream->checkpoint_position = ledger->analysis->position;
    if (job->action == HPU_JOB_CHECKPOINT) {
        hpu_analysis_pack_checkpoint(ledger->analysis, hpu_pack_map(&job->state));
        return;
    }
    stream->state_position = ledger->analysis->position;
    hpu_ledger_pack_state(ledger, &job->state);
    if (job->action == HPU_JOB_STATE)
        return;
    hpu_ledger_pack_begin(ledger, &job->begin);
    stream->has_segment = stream->rolling = true;
    stream->rolled_ns = hpu_now_ns();
}

/* A stretch that is not whole has an IOp from before a restart, and is left for a replay to make.
 */
static void attach_summary(struct hpu_summariser *summariser, struct hpu_job *job)
{
    const bool whole = summariser->whole;

    hpu_gatherer_end_frame(&summariser->gatherer);
    job->words = summariser->words;
    job->spans = summariser->spans;
    summariser->words = summariser->spans = (struct hpu_buf){0};
    job->cuts = job->action != HPU_JOB_DELETE &&
                (job->action >= HPU_JOB_CLOSE || hpu_summariser_is_full(summariser));
    if (job->cuts)
        job->stretch = hpu_summariser_cut(summariser);
    if (!whole) {
        hpu_stretch_free(job->stretch);
        job->stretch = NULL;
    }
}

/* Only to a frame that is written anyway, or that `hpu_stream_save_incidents` has asked for. */
static void attach_incidents(struct hpu_stream *stream, struct hpu_job *job)
{
    struct hpu_incidents *log = &stream->ledger.analysis->incidents;
    struct hpu_monitor *monitor = &stream->monitor;

    if (monitor->changed) {
        job->watched = hpu_alloc(1, sizeof *job->watched);
        hpu_watched_init(job->watched, log, HPU_NONE, false);
        monitor->changed = false;
    }
    if (stream->has_segment && job->action != HPU_JOB_DELETE &&
        (job->records || job->marks.size > 0 || monitor->saved_ns == 0)) {
        hpu_incidents_save(log, &job->marks, filled_count(stream));
        monitor->saved_ns = hpu_now_ns();
    }
}

void hpu_stream_submit(struct hpu_stream *stream, enum hpu_job_action action)
{
    const struct hpu_ledger *ledger = &stream->ledger;
    struct hpu_job *job = filling(stream);

    job->archive = stream->archive;
    job->owner = stream;
    job->action = action;
    job->frame.extent.end_position = ledger->analysis->position;
    job->frame.extent.end_iops = hpu_analysis_iops(ledger->analysis);
    job->frame.extent.end_wall_ns = HPU_MAX(job->frame.extent.end_wall_ns, ledger->written_wall_ns);
    job->frame.writer = ledger->writers[0].id;
    job->frame.sequence = ledger->writers[0].sequence;
    if (stream->summariser && action == HPU_JOB_CLOSE)
        activity_of(stream)->stopped_at = ledger->analysis->position;
    attach_incidents(stream, job);
    attach_state(stream, job);
    if (stream->summariser)
        attach_summary(stream->summariser, job);

    stream->filling = NULL;
    stream->jobs++;
    stream->streams->submitted++;
    hpu_recorder_submit(stream->streams->recorder, job);
}

void hpu_stream_prune_further(struct hpu_stream *stream, const struct hpu_job *last)
{
    filling(stream)->first_kept = last->first_kept;
    hpu_stream_submit(stream, HPU_JOB_PRUNE);
}

static bool roll_is_due(const struct hpu_stream *stream)
{
    return stream->archive->wants_roll && !stream->rolling &&
           (!stream->problem || hpu_now_ns() - stream->rolled_ns >= RETRY_NS);
}

static enum hpu_job_action due_action(const struct hpu_stream *stream)
{
    const struct hpu_analysis *analysis = stream->ledger.analysis;
    /* A state at the end shortens the next start, which a private daemon does not have. */
    const bool at_rest = analysis->ended && !stream->streams->config->is_private;

    if (roll_is_due(stream))
        return HPU_JOB_ROLL;
    if (analysis->position - stream->state_position >= (at_rest ? CHECKPOINT_EVERY : STATE_EVERY))
        return HPU_JOB_STATE;
    if (analysis->position - stream->checkpoint_position >= CHECKPOINT_EVERY &&
        analysis->type->pack_checkpoint)
        return HPU_JOB_CHECKPOINT;
    return HPU_JOB_NOTHING;
}

static void settle(struct hpu_stream *stream, uint64_t sequence, bool on_disk, bool answer)
{
    struct hpu_settlement *settlement = &stream->settlement;

    settlement->due |= answer || sequence > settlement->sequence;
    settlement->sequence = sequence;
    settlement->on_disk = on_disk;
}

void hpu_stream_flush(struct hpu_stream *stream, bool answer)
{
    if (!stream->archive) {
        settle(stream, stream->ledger.writers[0].sequence, true, answer);
    } else if (stream->filling || answer) {
        filling(stream)->answer = answer;
        hpu_stream_submit(stream, stream->has_segment ? due_action(stream) : HPU_JOB_NOTHING);
    }
}

static void note_time(struct hpu_stream *stream)
{
    struct hpu_ledger *ledger = &stream->ledger;
    uint64_t wall_ns = hpu_wall_ns(), *latest_ns = &stream->streams->latest_wall_ns;
    bool set_back = wall_ns + CLOCK_SET_NS < ledger->written_wall_ns;

    if (set_back)
        hpu_stream_flush(stream, false);
    if (set_back || wall_ns > ledger->written_wall_ns)
        ledger->written_wall_ns = wall_ns;
    ledger->latest_wall_ns = *latest_ns = HPU_MAX(*latest_ns + 1, wall_ns);
}

/* A frame holds whole messages, so that a writer can resume after any frame. */
static void prepare(struct hpu_stream *stream, size_t record_bytes)
{
    struct hpu_ledger *ledger = &stream->ledger;
    const struct hpu_machine *machine = hpu_analysis_machine(ledger->analysis);
    const bool dated = machine && machine->tie.wall_ns != HPU_UNDATED;

    /* What is undated goes by its frame's times, which dated records would widen. */
    if (dated != stream->dated && stream->filling && filled_count(stream) > 0)
        hpu_stream_flush(stream, false);
    stream->dated = dated;
    if (stream->filling &&
        (filled_count(stream) * hpu_record_size(ledger->analysis->record_type) + record_bytes >
             HPU_FRAME_RECORD_BYTES ||
         stream->filling->marks.size > HPU_FRAME_RECORD_BYTES)) {
        stream->filling->in_flood = hpu_now_ns() - stream->filling_since_ns < FLOOD_NS;
        hpu_stream_flush(stream, false);
    }
    note_time(stream);
    if (stream->archive && !stream->has_segment)
        hpu_stream_submit(stream, HPU_JOB_ROLL);
}

void hpu_stream_save_incidents(struct hpu_stream *stream)
{
    if (!stream->archive || stream->deleting)
        return;
    if (!stream->has_segment)
        hpu_stream_submit(stream, HPU_JOB_ROLL);
    stream->monitor.saved_ns = 0;
    filling(stream);
}

void hpu_stream_hear(struct hpu_stream *stream)
{
    const uint64_t now_ns = hpu_now_ns();

    if (hpu_health_is_silent(stream, now_ns))
        stream->returned_ns = now_ns;
    stream->heard_ns = now_ns;
    hpu_monitor_heard(stream);
}

static void taken(struct hpu_stream *stream, uint64_t sequence)
{
    if (sequence)
        stream->ledger.writers[0].sequence = sequence;
    if (!stream->archive)
        hpu_stream_flush(stream, false);
}

/* So that a range finds a frame by when its events ran, however late they arrived. */
static void cover_times_of_day(struct hpu_extent *extent, const struct hpu_tie *tie,
                               const uint8_t *events, size_t count)
{
    struct hpu_event first, last;

    memcpy(&first, events, sizeof first);
    memcpy(&last, events + (count - 1) * sizeof last, sizeof last);

    uint64_t first_ns = hpu_tie_wall_ns(tie, first.time);
    if (first_ns != HPU_UNDATED)
        extent->wall_ns = HPU_MIN(extent->wall_ns, first_ns);
    extent->end_wall_ns = HPU_MAX(extent->end_wall_ns, hpu_tie_wall_ns(tie, last.time));
}

void hpu_stream_records(struct hpu_stream *stream, uint64_t sequence, const void *records,
                        size_t count)
{
    size_t size = hpu_record_size(stream->ledger.analysis->record_type);
    const struct hpu_machine *machine = hpu_analysis_machine(stream->ledger.analysis);

    prepare(stream, count * size);
    if (stream->archive) {
        struct hpu_job *job = filling(stream);

        if (!job->records)
            job->records = hpu_recorder_draft(stream->streams->recorder);
        hpu_draft_add(job->records, stream->ledger.analysis->record_type, records, count);
        if (stream->dated && count > 0)
            cover_times_of_day(&job->frame.extent, &machine->tie, records, count);
    }
    if (stream->summariser)
        hpu_summariser_events(stream->summariser, records, count);
    hpu_monitor_events(stream, records, count);
    hpu_analysis_records(stream->ledger.analysis, records, count);
    if (count > 0)
        stream->records_ns = stream->heard_ns;
    taken(stream, sequence);
}

void hpu_stream_mark(struct hpu_stream *stream, uint64_t sequence, const struct hpu_mark *mark)
{
    prepare(stream, 0);
    hpu_monitor_mark(stream, mark);
    if (mark->kind == HPU_MARK_INCIDENT) {
        hpu_stream_save_incidents(stream); /* As an entry of this stream's log. */
    } else {
        if (stream->archive)
            hpu_frame_add_mark(&filling(stream)->marks, filled_count(stream), mark);
        hpu_analysis_mark(stream->ledger.analysis, mark);
    }
    taken(stream, sequence);
}

void hpu_stream_switch_writer(struct hpu_stream *stream, uint64_t id, uint64_t resumes_at,
                              uint64_t source)
{
    const struct hpu_analysis *analysis = stream->ledger.analysis;

    stream->records_ns = stream->heard_ns = hpu_now_ns();
    stream->resumed = resumes_at != HPU_NONE;
    if (id != 0 && id == stream->ledger.writers[0].id) {
        hpu_monitor_writer(stream, true);
        return;
    }
    hpu_stream_flush(stream, false);
    hpu_monitor_writer(stream, false);
    hpu_ledger_switch_writer(&stream->ledger, id);
    stream->settlement = (struct hpu_settlement){0};
    if (resumes_at == HPU_NONE && analysis->ring)
        hpu_stream_mark(stream, 0, &(struct hpu_mark){.kind = HPU_MARK_RING});
    if (source != 0 && source == analysis->source && *analysis->cursor_text)
        return; /* It goes on in the middle of an input, or sends the break itself. */
    /* A crash took what the writer was told of, and it has gone on from there. */
    if (resumes_at != HPU_NONE && resumes_at > analysis->position && stream->archive)
        hpu_stream_mark(
            stream, 0,
            &(struct hpu_mark){.kind = HPU_MARK_LOSS, .count = resumes_at - analysis->position});
    else if (resumes_at != analysis->position)
        hpu_stream_mark(stream, 0, &(struct hpu_mark){.kind = HPU_MARK_BREAK});
}

static void note_outcome(struct hpu_stream *stream, struct hpu_job *job)
{
    if (job->failing && !stream->problem)
        hpu_warn("stream %s is not being recorded: %s", stream->ledger.name, job->problem);
    else if (!job->failing && stream->problem)
        hpu_log("stream %s is being recorded again", stream->ledger.name);
    hpu_free(stream->problem);
    stream->problem = job->failing ? hpu_strdup(job->problem) : NULL;
    stream->rolling &= job->action < HPU_JOB_CLOSE;
}

void hpu_stream_job_done(struct hpu_stream *stream, struct hpu_job *job)
{
    const struct hpu_frame *frame = &job->frame;
    uint64_t unrecorded = job->recorded ? 0 : frame->extent.end_position - frame->extent.position;

    stream->jobs--;
    stream->end = job->end;
    stream->end_position = frame->extent.end_position;
    stream->ledger.unrecorded += unrecorded;
    note_outcome(stream, job);
    count_by_name(stream, job);
    if (frame->writer == stream->ledger.writers[0].id) {
        stream->settlement.unrecorded += unrecorded;
        settle(stream, frame->sequence, job->recorded, job->answer);
    }
}

void hpu_stream_tend(struct hpu_stream *stream)
{
    hpu_health_log_change(stream);
    hpu_monitor_tend(stream, stream->logged_state == HPU_FEED_LOST);
    if (!stream->archive || stream->deleting)
        return;
    if (roll_is_due(stream))
        hpu_stream_submit(stream, HPU_JOB_ROLL);
    else if (stream->filling && hpu_now_ns() - stream->filling_since_ns >= FILL_NS)
        hpu_stream_flush(stream, false);
}

struct hpu_view hpu_stream_view(const struct hpu_stream *stream)
{
    const struct hpu_ledger *ledger = &stream->ledger;
    uint64_t wall_ns = hpu_wall_ns();
    const enum hpu_stream_state state = hpu_health_of(stream);
    struct hpu_view view = {
        .name = ledger->name,
        .analysis = ledger->analysis,
        .state = hpu_health_name(state),
        .watched = state != HPU_CLOSED && state != HPU_FEED_LOST,
        .age_ns = ledger->analysis->position ? wall_ns - HPU_MIN(wall_ns, ledger->written_wall_ns)
                                             : HPU_NONE,
    };

    if (stream->archive) {
        view.directory = stream->archive->directory;
        view.end = stream->streams->lock.lost ? (struct hpu_place){0} : stream->end;
        view.end_position = stream->end_position;
        view.stored_bytes = stream->archive->stored_bytes + stream->archive->derived_bytes;
        view.segments = stream->archive->stored_segments;
        view.unrecorded = ledger->unrecorded;
        view.problem = stream->problem;
    }
    return view;
}
