/* A stream, or a range of it, as one capture file. For an IOp that is every event from its lead-in
 * to its SYNC, whosever they are, since a queued IOp makes no sense without the others. */
#include "base/clock.h"
#include "daemon/history/watched.h"
#include "daemon/replay/lead_in.h"
#include "daemon/replay/replay.h"
#include "daemon/replay/spans.h"

struct output {
    struct hpu_replay replay; /* For spans, only its scan. */
    struct hpu_writer_texts
        *writer_texts; /* Of spans. A memo says that the output has the definition. */
    struct hpu_codec codec;
    struct hpu_frame frame; /* The one that is filling. */
    struct hpu_extent whole;
    struct hpu_buf records, marks, bytes;

    uint64_t next_position; /* In the stream, of the record that would continue the output. */
    bool begun;
    uint64_t labelled; /* IOps below this number have had their label. */

    /* Of the events that it holds: */
    uint64_t first_iop;
    struct hpu_incident_range held; /* It ends before it starts while there are none. */
};

static size_t pending_count(const struct output *output)
{
    return output->frame.extent.end_position - output->frame.extent.position;
}

static void send_bytes(struct output *output)
{
    hpu_answer_data(&output->replay.scan.query->answer, output->bytes.data, output->bytes.size);
    output->bytes.size = 0;
}

static void write_records(struct output *output)
{
    struct hpu_extent *extent = &output->frame.extent;

    if (output->records.size == 0 && output->marks.size == 0)
        return;
    output->frame.type = HPU_FRAME_RECORDS;
    hpu_frame_write_records(&output->codec, &output->frame, output->records.data, &output->marks,
                            &output->bytes);
    send_bytes(output);
    hpu_extent_append(&output->whole, extent);
    extent->position = extent->end_position;
    output->records.size = output->marks.size = 0;
}

static void add_mark(struct output *output, const struct hpu_mark *mark)
{
    if (output->marks.size >= HPU_FRAME_RECORD_BYTES)
        write_records(output);
    hpu_frame_add_mark(&output->marks, pending_count(output), mark);
}

static void add_entry(struct output *output, struct hpu_incident entry)
{
    entry.id = 0;
    entry.iop = entry.iop != HPU_NONE && entry.iop >= output->first_iop
                    ? entry.iop - output->first_iop
                    : HPU_NONE;

    const struct hpu_mark mark = hpu_incident_mark(&entry);
    add_mark(output, &mark);
}

static void add_watched(struct output *output, uint64_t from_ns, uint64_t to_ns)
{
    add_entry(output, (struct hpu_incident){.kind = HPU_INCIDENT_RECORDING,
                                            .from_ns = from_ns,
                                            .to_ns = to_ns,
                                            .time = HPU_NONE,
                                            .code = (char *)"",
                                            .detail = (char *)"",
                                            .iop = HPU_NONE});
}

/* The time for which the output has all events: that which was asked for, if none were left out. */
static struct hpu_incident_range whole_time(const struct output *output, uint64_t now_ns)
{
    const struct hpu_scan *scan = &output->replay.scan;
    const struct hpu_range *range = &scan->range;
    struct hpu_incident_range whole = output->held;

    if (hpu_range_limits_iops(range) || range->since_time > 0 || range->until_time != HPU_NONE)
        return whole;
    if (scan->found.pruned == 0) {
        whole.since_ns = range->since_wall_ns;
        whole.since_time = 0;
    }
    whole.until_ns = HPU_MIN(range->until_wall_ns, HPU_MAX(now_ns, whole.until_ns));
    whole.until_time = HPU_NONE;
    return whole;
}

/* What still lasts ends with the export. */
static void add_log(struct output *output)
{
    const struct hpu_view *view = output->replay.scan.view;
    const struct hpu_incidents *log = &view->analysis->incidents;
    const bool loaded = output->replay.scan.range.loaded, dated = output->replay.scan.range.dated;
    const uint64_t now_ns = hpu_wall_ns();
    struct hpu_incident_range whole = whole_time(output, now_ns);
    struct hpu_watched_set watched;

    /* So that a range with no events, as of a stall, has times of day. */
    if (output->frame.extent.end_position == 0 && dated)
        add_mark(output, &(struct hpu_mark){.kind = HPU_MARK_CLOCK, .tie.wall_ns = now_ns});
    hpu_watched_init(&watched, log, view->watched ? now_ns : 0, loaded);
    hpu_watched_see(&watched, output->held.since_ns, output->held.until_ns);
    for (size_t i = 0; i < watched.count && dated; i++) {
        const uint64_t from_ns = HPU_MAX(watched.parts[i].from, whole.since_ns);
        const uint64_t to_ns = HPU_MIN(watched.parts[i].to, whole.until_ns);

        if (from_ns < to_ns)
            add_watched(output, from_ns, to_ns);
    }
    hpu_watched_fini(&watched);

    if (whole.since_ns == HPU_NONE) { /* The events have no time of day, or there are none. */
        whole.since_ns = 0;
        whole.until_ns = HPU_NONE;
    }
    for (size_t i = 0; i < log->count; i++) {
        struct hpu_incident entry = log->items[i];

        if (entry.to_ns == HPU_NONE)
            entry.to_ns = now_ns;
        if (!hpu_incident_is_listed(&entry, loaded) || !hpu_incident_meets(&entry, whole))
            continue;
        if (entry.kind == HPU_INCIDENT_UNWATCHED)
            entry.count = 1;
        add_entry(output, entry);
    }
}

static void begin(struct output *output, const struct hpu_params *params)
{
    const struct hpu_scan *scan = &output->replay.scan;
    const struct hpu_analysis *lifetime = scan->view->analysis;
    struct hpu_buf payload = {0};
    struct hpu_map map = hpu_pack_map(&payload);

    hpu_map_text(map, "stream", scan->view->name);
    hpu_params_pack(map, params);
    output->frame.type = HPU_FRAME_BEGIN;
    output->frame.record_type = (uint8_t)lifetime->record_type;
    output->frame.extent = output->whole = (struct hpu_extent){.wall_ns = scan->extent.wall_ns,
                                                               .end_wall_ns = scan->extent.wall_ns,
                                                               .min_time = UINT64_MAX};
    hpu_frame_write_map(&output->codec, &output->frame, &payload, &output->bytes);
    hpu_buf_fini(&payload);
    output->begun = true;
    if (output->replay.machine)
        add_watched(output, HPU_NONE, 0);

    for (size_t i = 0; i < lifetime->note_count; i++) {
        const struct hpu_note *note = &lifetime->notes[i];

        if (hpu_note_is_reset(hpu_text_of(note->code)))
            continue; /* These stay where they stand. */
        add_mark(output, &(struct hpu_mark){.kind = HPU_MARK_NOTE,
                                            .text = hpu_text_of(note->text),
                                            .code = hpu_text_of(note->code),
                                            .count = note->count});
    }
}

static void move_to(struct output *output, uint64_t position)
{
    const struct hpu_params *params = &output->replay.scan.analysis->params;
    const struct hpu_machine *machine = output->replay.machine;
    const bool continues = output->begun && position == output->next_position;

    if (!output->begun) {
        begin(output, params);
    } else if (!continues && machine) {
        add_mark(output, &(struct hpu_mark){.kind = HPU_MARK_BREAK});
        add_mark(output, &(struct hpu_mark){.kind = HPU_MARK_PARAMS, .params = *params});
    }
    if (!continues && machine && machine->tie.wall_ns != HPU_UNDATED)
        add_mark(output, &(struct hpu_mark){.kind = HPU_MARK_CLOCK, .tie = machine->tie});
    output->next_position = position + 1;
}

static void add_record(struct output *output, const void *record, size_t size)
{
    const struct hpu_extent *source = &output->replay.scan.extent;
    struct hpu_extent *extent = &output->frame.extent;

    if (output->records.size + size > HPU_FRAME_RECORD_BYTES)
        write_records(output);
    if (pending_count(output) == 0)
        extent->wall_ns = source->wall_ns;
    extent->end_wall_ns = source->end_wall_ns;
    extent->end_position++;
    hpu_buf_append(&output->records, record, size);
}

/* Whether the latest event is one of those that the chosen IOp needs. */
static bool serves_iop(const struct hpu_replay *replay)
{
    const struct hpu_machine *machine = replay->machine;

    HPU_EACH_SLOT (slot, machine)
        if (machine->iops[slot].end == HPU_NONE &&
            hpu_replay_selects_iop(replay, &machine->iops[slot]))
            return true;
    return machine->position >= replay->scan.range.lead_in &&
           machine->iops_begun <= replay->scan.range.first_iop;
}

static void hold(struct hpu_incident_range *held, uint64_t time, uint64_t wall_ns)
{
    held->since_time = HPU_MIN(held->since_time, time);
    held->until_time = HPU_MAX(held->until_time, time);
    if (wall_ns == HPU_UNDATED)
        return;
    held->since_ns = HPU_MIN(held->since_ns, wall_ns);
    held->until_ns = HPU_MAX(held->until_ns, wall_ns);
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct output *output = context;
    const struct hpu_replay *replay = &output->replay;

    (void)flight;
    if (!hpu_replay_selects_time(replay, event->time) ||
        (hpu_range_limits_iops(&replay->scan.range) && !serves_iop(replay)))
        return;
    move_to(output, replay->machine->position);
    hold(&output->held, event->time, hpu_tie_wall_ns(&replay->machine->tie, event->time));
    if (iop)
        output->first_iop = HPU_MIN(output->first_iop, iop->number);
    if (iop && iop->number >= output->labelled) {
        output->labelled = iop->number + 1;
        if (*iop->label)
            add_mark(output,
                     &(struct hpu_mark){.kind = HPU_MARK_LABEL, .text = hpu_text_of(iop->label)});
    }
    add_record(output, event, sizeof *event);
}

/* Each goes just before its first use, so that a range has the names defined ahead of it. */
static void add_names(struct output *output, const struct hpu_span *span)
{
    const uint32_t ids[] = {span->name, span->type, span->category, span->track, span->detail};

    for (size_t i = 0; i < HPU_COUNT(ids); i++) {
        struct hpu_writer_text *known = hpu_writer_texts_find(output->writer_texts, ids[i]);

        if (known && !known->memo) {
            known->memo = 1;
            add_mark(output, &(struct hpu_mark){.kind = HPU_MARK_NAME,
                                                .text = hpu_text_of(known->text),
                                                .id = ids[i],
                                                .site = known->site});
        }
    }
}

static void add_spans(struct output *output, const struct hpu_piece *piece)
{
    const struct hpu_scan *scan = &output->replay.scan;
    uint64_t position = scan->analysis->position - piece->count;

    for (size_t i = 0; i < piece->count; i++) {
        struct hpu_span span;

        if (hpu_scan_selects_span(scan, piece, i, &span)) {
            move_to(output, position + i);
            add_names(output, &span);
            add_record(output, &span, sizeof span);
        }
    }
}

static void on_piece(void *replay, const struct hpu_piece *piece)
{
    struct output *output = HPU_OWNER(replay, struct output, replay);
    const struct hpu_scan *scan = &output->replay.scan;
    struct hpu_mark mark = piece->mark;

    if (piece->count > 0) {
        if (!output->replay.machine)
            add_spans(output, piece);
        return;
    }
    if (mark.kind == HPU_MARK_LABEL ||
        (mark.kind == HPU_MARK_NOTE && !hpu_note_is_reset(mark.code)) || hpu_mark_is_local(&mark) ||
        mark.kind == HPU_MARK_NAME)
        return;
    if (mark.kind == HPU_MARK_PARAMS || mark.kind == HPU_MARK_CLOCK)
        mark.params = scan->analysis->params;
    if (!output->begun && !hpu_request_has_range(scan->query->request)) {
        begin(output, &scan->analysis->params);
        output->next_position = scan->analysis->position;
    }
    if (output->begun && ((output->writer_texts && mark.kind == HPU_MARK_BREAK) ||
                          output->next_position == scan->analysis->position ||
                          !hpu_request_has_range(scan->query->request)))
        add_mark(output, &mark);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    struct output output = {.first_iop = HPU_NONE,
                            .held = {.since_ns = HPU_NONE, .since_time = HPU_NONE}};
    struct hpu_replay *replay = &output.replay;
    bool events = query->views->analysis->record_type == HPU_RECORD_EVENT;
    uint64_t lead_in = HPU_NONE;

    if (events && query->request->iop != HPU_NONE && hpu_lead_in_find(query, &lead_in, err) < 0)
        return -1;
    if (events) {
        hpu_replay_init(replay, query, query->views);
        replay->scan.range.lead_in = lead_in;
    } else {
        hpu_scan_init(&replay->scan, query, query->views);
        output.writer_texts = hpu_span_fold_follow(replay->scan.analysis);
    }
    replay->all = (struct hpu_observer){.context = &output, .event = on_event};
    replay->scan.context = replay;
    replay->scan.piece = on_piece;

    int result = events ? hpu_replay_run(replay, err) : hpu_scan_run(&replay->scan, err);
    if (result == 0) {
        if (!output.begun)
            begin(&output, &query->views->analysis->params);
        if (events)
            add_log(&output);
        write_records(&output);
        output.frame.type = HPU_FRAME_END;
        output.frame.extent = output.whole;
        hpu_frame_write_map(&output.codec, &output.frame, &output.marks, &output.bytes);
        send_bytes(&output);
    }
    hpu_replay_fini(replay);
    hpu_codec_fini(&output.codec);
    hpu_buf_fini(&output.records);
    hpu_buf_fini(&output.marks);
    hpu_buf_fini(&output.bytes);
    return result;
}

const struct hpu_command hpu_capture_command = {hpu_query_always, run};
