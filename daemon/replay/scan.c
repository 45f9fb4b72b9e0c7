/* The segments are visited in order, up to where the stream ended when the query began. One whose
 * END shows nothing wanted is passed over whole; in the others, each frame's header decides. After
 * passing frames over the scan is `behind`: before the next wanted frame it restores the latest
 * checkpoint that it saw, and folds what lies between.
 *
 * A caller that takes summaries gets each run of stretches that the range does not cut, and the
 * scan then treats their frames as ones to pass over. So only the edges of a range, and what has no
 * summary yet, are folded. An IOp that was kept as an outlier is read from its own file.
 *
 * What can fail, and the warning that the answer then carries:
 *
 *   pruned           The oldest segment starts after position 0, and the range may reach there.
 *   damaged          A frame fails its checksum or is cut short, and is passed over.
 *   missing          Positions jump, through damage or because retention has just taken a segment.
 *                    The fold goes on as after a loss.
 *   undated          The stream is from a file, and the range leaves out what has no time of day.
 *   clock-set-back   The range leaves out records that are dated in the future.
 *
 * A checkpoint that cannot be used costs only time. A file that cannot be read, a frame of a later
 * release and a client that has left end the scan with an error. */
#include "daemon/replay/scan.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/analysis/machine.h"
#include "daemon/replay/summary_walk.h"

/* A range that ends this close to the present asks for all that has come. */
#define PRESENT_NS (60 * HPU_SECOND)

/* An IOp is dated when it shows itself, which may be under a later tie than its first event's. */
#define RETIE_NS (2 * HPU_SECOND)

struct walk {
    struct hpu_scan *scan;
    uint64_t *numbers; /* Of the segments; places here hold an index into it. */
    size_t count;
    struct hpu_codec codec;
    struct hpu_summary_walk summary_walk;
    char *outlier; /* The path of the one file to read, as segment 0; or NULL. */

    bool started; /* The fold has been given a place in the stream. */
    bool behind;  /* Frames have been passed over since `resume`. */
    struct hpu_place resume;
    bool has_checkpoint; /* There is one among them. */
    struct hpu_place checkpoint;
    bool only_first; /* Later checkpoints were made under another threshold. */

    bool dated; /* Some of an HPU stream has a time of day. */
    bool saw_oldest;
    uint64_t oldest_position;
    uint64_t now_ns;
    uint64_t pruned, missing, damaged, postdated, undated;
    struct hpu_error damage; /* The first. */
};

void hpu_scan_init(struct hpu_scan *scan, struct hpu_query *query, const struct hpu_view *view)
{
    const struct hpu_request *request = query->request;

    *scan = (struct hpu_scan){
        .query = query, .view = view, .analysis = hpu_analysis_new(view->analysis->record_type)};
    scan->range = (struct hpu_range){
        .first_iop = request->iop == HPU_NONE ? 0 : request->iop,
        .last_iop = request->iop,
        .since_wall_ns = request->since_wall_ns == HPU_NONE ? 0 : request->since_wall_ns,
        .until_wall_ns = request->until_wall_ns,
        .since_time = request->since_time == HPU_NONE ? 0 : request->since_time,
        .until_time = request->until_time,
        .until_record = request->until_record,
    };
    scan->from = scan->future_ns = HPU_NONE;
    scan->analysis->pinned = request->params;
    hpu_analysis_set_params(scan->analysis, &request->params);
}

void hpu_scan_fini(struct hpu_scan *scan)
{
    hpu_analysis_free(scan->analysis);
    scan->analysis = NULL;
}

bool hpu_scan_can_use_summaries(const struct hpu_scan *scan)
{
    const struct hpu_analysis *lifetime = scan->view->analysis;

    return !hpu_range_limits_iops(&scan->range) &&
           !hpu_params_change_batches(lifetime->params_varied ? &(struct hpu_params){0}
                                                              : &lifetime->params,
                                      &scan->analysis->pinned);
}

static bool is_postdated(const struct walk *walk, const struct hpu_extent *extent)
{
    return hpu_extent_latest_ns(extent) > walk->now_ns;
}

static bool is_in_wall_range(const struct walk *walk, const struct hpu_extent *extent)
{
    const struct hpu_range *range = &walk->scan->range;

    return hpu_extent_latest_ns(extent) >= range->since_wall_ns &&
           (hpu_extent_earliest_ns(extent) <= range->until_wall_ns ||
            hpu_extent_latest_ns(extent) > walk->scan->future_ns);
}

static bool may_have_run_in_range(const struct walk *walk, const struct hpu_extent *extent)
{
    enum hpu_record_type type = walk->scan->analysis->record_type;
    struct hpu_extent ran = {.wall_ns = extent->min_time,
                             .end_wall_ns = hpu_span_wall_ns(type, extent->max_time)};

    if (walk->dated) {
        ran.wall_ns = HPU_MAX(hpu_extent_earliest_ns(extent), RETIE_NS) - RETIE_NS;
        ran.end_wall_ns = HPU_MIN(hpu_extent_latest_ns(extent) + RETIE_NS,
                                  HPU_MAX(hpu_extent_latest_ns(extent), walk->now_ns));
    }
    return ran.end_wall_ns != HPU_UNDATED && is_in_wall_range(walk, &ran);
}

/* The time of loading must not stand in for a time of day. */
static bool goes_by_arrival(const struct hpu_scan *scan)
{
    return !scan->query->request->loaded || !hpu_range_limits_wall(&scan->range);
}

static bool is_wanted(const struct walk *walk, const struct hpu_extent *extent)
{
    const struct hpu_range *range = &walk->scan->range;

    if (hpu_range_limits_iops(range) &&
        (extent->end_iops <= range->first_iop || extent->iops > range->last_iop))
        return false;
    return (is_in_wall_range(walk, extent) || may_have_run_in_range(walk, extent)) &&
           extent->position <= range->until_record && extent->max_time >= range->since_time &&
           extent->min_time <= range->until_time;
}

static bool is_done(const struct walk *walk, struct hpu_place place)
{
    return hpu_place_precedes((struct hpu_place){walk->numbers[place.segment], place.offset},
                              walk->scan->done);
}

/* `last` is the place of the last frame of `extent`. */
static bool is_needed(const struct walk *walk, const struct hpu_extent *extent,
                      struct hpu_place last)
{
    const struct hpu_scan *scan = walk->scan;

    if (is_done(walk, last) && extent->end_position < scan->unsettled)
        return false;
    return is_wanted(walk, extent) ||
           (!walk->behind && scan->is_busy && scan->is_busy(scan->context));
}

static void note_damage(struct walk *walk, const struct hpu_error *err)
{
    if (walk->damaged++ == 0)
        walk->damage = *err;
}

/* Returns 0 if retention has just removed it. */
static int open_segment(struct walk *walk, size_t index, struct hpu_segment *segment,
                        struct hpu_error *err)
{
    const struct hpu_view *view = walk->scan->view;
    uint64_t number = walk->numbers[index];

    if (walk->outlier
            ? hpu_segment_open_path(segment, hpu_strdup(walk->outlier), UINT64_MAX, err) == 0
            : hpu_segment_open(segment, view->directory, number,
                               number == view->end.segment ? view->end.offset : UINT64_MAX,
                               err) == 0)
        return 1;
    return err->fault == HPU_FAULT_NOT_FOUND ? 0 : -1;
}

static void move_to(struct walk *walk, const struct hpu_extent *extent)
{
    struct hpu_scan *scan = walk->scan;
    uint64_t position = scan->analysis->position;

    if (extent->position != position) {
        struct hpu_piece loss = {
            .mark = {.kind = HPU_MARK_LOSS, .count = extent->position - position}};

        hpu_analysis_skip_to(scan->analysis, extent);
        if (walk->started && extent->position > position) {
            walk->missing += loss.mark.count;
            if (scan->piece)
                scan->piece(scan->context, &loss);
        }
    }
    walk->started = true;
}

static void admit_by_arrival(struct walk *walk, const struct hpu_extent *extent)
{
    struct hpu_scan *scan = walk->scan;

    if (goes_by_arrival(scan) && is_in_wall_range(walk, extent)) {
        const bool oldest = scan->with_pruned && extent->position == walk->oldest_position;

        scan->from = oldest ? 0 : HPU_MIN(scan->from, extent->position);
        scan->to = HPU_MAX(scan->to, extent->end_position);
    }
}

static void tell(const struct hpu_scan *scan, enum hpu_scan_step step)
{
    if (scan->step)
        scan->step(scan->context, step);
}

static int fold_records(struct walk *walk, struct hpu_segment *segment, struct hpu_error *err)
{
    struct hpu_scan *scan = walk->scan;
    const struct hpu_machine *machine = hpu_analysis_machine(scan->analysis);
    struct hpu_content content;

    if (hpu_segment_records(segment, &walk->codec, &content, err) < 0)
        return -1;
    scan->extent = segment->frame.extent;
    scan->next_offset = segment->next;
    move_to(walk, &scan->extent);
    tell(scan, HPU_SCAN_FRAME_BEGINS);
    for (struct hpu_piece piece; hpu_content_next(&content, &piece);) {
        const uint64_t until_pause = scan->pause - scan->analysis->position;

        if (until_pause > 0 && until_pause < piece.count) {
            content.next_record -= piece.count - until_pause;
            piece.count = until_pause;
        }
        if (piece.count > 0 && walk->dated && machine->tie.wall_ns == HPU_UNDATED) {
            admit_by_arrival(walk, &scan->extent);
            walk->undated += goes_by_arrival(scan) ? 0 : piece.count;
        }
        if (piece.count > 0)
            hpu_analysis_records(scan->analysis, piece.records, piece.count);
        else
            hpu_analysis_mark(scan->analysis, &piece.mark);
        if (scan->piece)
            scan->piece(scan->context, &piece);
    }
    tell(scan, HPU_SCAN_FRAME_ENDS);
    return 0;
}

/* Where a segment does not continue the last, its first frames say what has changed meanwhile. */
static int take_up_segment(struct walk *walk, struct hpu_segment *segment, struct hpu_error *err)
{
    struct hpu_analysis *analysis = walk->scan->analysis;
    const msgpack_object *map;
    struct hpu_params params;

    if (hpu_segment_map(segment, &walk->codec, &map, err) < 0 ||
        hpu_params_unpack(map, &params, err) < 0)
        return -1;
    move_to(walk, &segment->frame.extent);
    hpu_analysis_set_params(analysis, &params);
    if (!analysis->type->unpack_checkpoint)
        hpu_analysis_unpack_checkpoint(analysis, map);
    return 0;
}

static int fold_frame(struct walk *walk, size_t index, struct hpu_segment *segment,
                      struct hpu_error *err)
{
    const struct hpu_frame *frame = &segment->frame;
    struct hpu_analysis *analysis = walk->scan->analysis;
    const uint64_t lost = analysis->lost, losses = analysis->losses;
    int result = 0;

    walk->scan->muted = is_done(walk, (struct hpu_place){index, segment->offset});
    if (frame->record_type != analysis->record_type)
        return 0;
    if (frame->type == HPU_FRAME_RECORDS)
        result = fold_records(walk, segment, err);
    else if (frame->type == HPU_FRAME_STATE &&
             (!walk->started || frame->extent.position != analysis->position))
        result = take_up_segment(walk, segment, err);
    if (walk->scan->muted) {
        analysis->lost = lost;
        analysis->losses = losses;
    }
    if (result < 0 && err->fault != HPU_FAULT_PROTOCOL)
        return -1;
    if (result < 0)
        note_damage(walk, err);
    return hpu_answer_check(&walk->scan->query->answer, err);
}

static bool restore_checkpoint(struct walk *walk, struct hpu_place *after)
{
    struct hpu_segment segment;
    const msgpack_object *map;
    struct hpu_error ignored;

    if (open_segment(walk, walk->checkpoint.segment, &segment, &ignored) <= 0)
        return false;
    segment.next = walk->checkpoint.offset;

    bool restored = hpu_segment_next(&segment, &ignored) == HPU_SEGMENT_FRAME &&
                    hpu_segment_map(&segment, &walk->codec, &map, &ignored) == 0 &&
                    hpu_analysis_unpack_checkpoint(walk->scan->analysis, map);
    if (restored)
        *after = (struct hpu_place){walk->checkpoint.segment, segment.next};
    hpu_segment_close(&segment);
    return restored;
}

/* Brings the fold to `here`: from a checkpoint if one will do, else through all that it missed. */
static int catch_up(struct walk *walk, struct hpu_place here, struct hpu_error *err)
{
    struct hpu_place at = walk->resume;
    int result = 0;

    if (walk->has_checkpoint && restore_checkpoint(walk, &at)) {
        walk->started = true;
        tell(walk->scan, HPU_SCAN_JUMPED);
    }
    for (; result >= 0 && at.segment <= here.segment; at = (struct hpu_place){at.segment + 1, 0}) {
        struct hpu_segment segment;

        if ((result = open_segment(walk, at.segment, &segment, err)) <= 0)
            continue;
        segment.next = at.offset;
        if (at.segment == here.segment)
            segment.size = here.offset;
        while (result >= 0 && (result = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END)
            if (result == HPU_SEGMENT_FRAME)
                result = fold_frame(walk, at.segment, &segment, err);
        hpu_segment_close(&segment);
    }
    walk->behind = walk->has_checkpoint = false;
    return HPU_MIN(result, 0);
}

static void fall_behind(struct walk *walk, struct hpu_place here)
{
    if (!walk->behind)
        walk->resume = here;
    walk->behind = true;
}

/* The first frame stands at the end of what is gone. A record's own time may be 0 or step back, so
 * only the number of an IOp and the time of arrival can show that a range lies after that. */
static void note_oldest(struct walk *walk, struct hpu_segment *segment)
{
    const struct hpu_range *range = &walk->scan->range;
    const struct hpu_extent *oldest = &segment->frame.extent;
    uint64_t latest_ns = 0;
    const msgpack_object *map;
    struct hpu_error ignored;

    walk->saw_oldest = true;
    walk->oldest_position = oldest->position;
    if (segment->frame.type == HPU_FRAME_BEGIN &&
        hpu_segment_map(segment, &walk->codec, &map, &ignored) == 0)
        hpu_get_uint(map, "latest_wall_ns", &latest_ns, &ignored);
    if (range->since_wall_ns <= HPU_MAX(latest_ns, oldest->wall_ns) &&
        (range->first_iop < oldest->iops || !hpu_range_limits_iops(range)))
        walk->pruned = oldest->position;
}

/* Whether a range would take all that is undated in a run of frames, which is next in line. */
static bool arrived_in_range(const struct walk *walk, const struct hpu_extent *extent)
{
    const struct hpu_range *range = &walk->scan->range;

    return goes_by_arrival(walk->scan) && extent->wall_ns >= range->since_wall_ns &&
           extent->end_wall_ns <= range->until_wall_ns;
}

/* Hands over the summaries from the frame at `here` on, for as long as they will serve. */
static int use_summaries(struct walk *walk, struct hpu_place here, struct hpu_error *err)
{
    struct hpu_scan *scan = walk->scan;
    struct hpu_summary_walk *summary_walk = &walk->summary_walk;
    bool more = hpu_summary_walk_start(summary_walk, scan, walk->numbers + here.segment,
                                       walk->count - here.segment, here.offset, &walk->codec);

    /* Only a replay counts what is missing before it. */
    more &= walk->behind || summary_walk->stretch.extent.position == scan->analysis->position;
    for (; more; more = hpu_summary_walk_next(summary_walk)) {
        const struct hpu_stretch *stretch = &summary_walk->stretch;
        const bool arrived = arrived_in_range(walk, &stretch->extent);

        if (arrived && (stretch->reach.undated || !hpu_range_limits_wall(&scan->range)))
            admit_by_arrival(walk, &stretch->extent);

        const enum hpu_overlap overlap = hpu_stretch_overlap(scan, stretch, arrived);
        if (overlap == HPU_CUT || (overlap == HPU_APART && !is_wanted(walk, &stretch->extent)))
            break;
        if (overlap == HPU_WITHIN) {
            if (!scan->stretch(scan->context, stretch) &&
                !(hpu_summary_walk_load_records(summary_walk) &&
                  scan->stretch(scan->context, stretch)))
                break;
            scan->analysis->lost += stretch->lost;
            scan->analysis->losses += stretch->losses;
        }
        scan->done = (struct hpu_place){summary_walk->summaries.number, stretch->end};
        scan->unsettled = stretch->unsettled;
        if (hpu_answer_check(&scan->query->answer, err) < 0)
            return -1;
        if (scan->stop)
            break;
    }
    return 0;
}

static int visit_frame(struct walk *walk, size_t index, struct hpu_segment *segment,
                       struct hpu_error *err)
{
    struct hpu_scan *scan = walk->scan;
    const struct hpu_frame *frame = &segment->frame;
    struct hpu_place here = {index, segment->offset};

    if (!walk->saw_oldest)
        note_oldest(walk, segment);
    if (frame->type == HPU_FRAME_STATE || frame->type == HPU_FRAME_CHECKPOINT) {
        if (walk->behind && !(walk->only_first && (walk->has_checkpoint || walk->started))) {
            walk->checkpoint = here;
            walk->has_checkpoint = true;
        }
        return walk->behind ? 0 : fold_frame(walk, index, segment, err);
    }
    if (frame->type != HPU_FRAME_RECORDS)
        return 0;
    if (is_postdated(walk, &frame->extent) && !is_in_wall_range(walk, &frame->extent) &&
        scan->range.since_wall_ns <= walk->now_ns)
        walk->postdated += frame->extent.end_position - frame->extent.position;
    if (scan->stretch && !is_done(walk, here) &&
        hpu_summary_walk_arrives(&walk->summary_walk, scan, walk->numbers[index], here.offset) &&
        is_needed(walk, &frame->extent, here) && use_summaries(walk, here, err) < 0)
        return -1;
    if (!is_needed(walk, &frame->extent, here)) {
        fall_behind(walk, here);
        return 0;
    }
    if (walk->behind && catch_up(walk, here, err) < 0)
        return -1;
    if (!walk->dated || !hpu_range_limits_wall(&scan->range))
        admit_by_arrival(walk, &frame->extent);
    return fold_frame(walk, index, segment, err);
}

static bool can_pass_over(const struct walk *walk, size_t index, struct hpu_segment *segment)
{
    if (!hpu_segment_summary(segment))
        return false;

    struct hpu_extent extent = segment->frame.extent;
    if (segment->frame.sequence != HPU_END_HAS_EARLIEST || is_postdated(walk, &extent))
        extent.wall_ns = 0;
    return !is_needed(walk, &extent, (struct hpu_place){index, segment->size - 1});
}

static int visit_segment(struct walk *walk, size_t index, struct hpu_error *err)
{
    struct hpu_segment segment;
    int result = open_segment(walk, index, &segment, err);

    if (result <= 0)
        return result;
    /* The first one is always entered, for its checkpoint and for how far back the capture goes. */
    if (walk->saw_oldest && can_pass_over(walk, index, &segment)) {
        fall_behind(walk, (struct hpu_place){index, 0});
        segment.next = segment.size;
    }
    while (!walk->scan->stop && result >= 0 &&
           (result = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END) {
        if (result == HPU_SEGMENT_FRAME)
            result = visit_frame(walk, index, &segment, err);
        else
            note_damage(walk, err);
    }
    hpu_segment_close(&segment);
    return HPU_MIN(result, 0);
}

static void warn(struct walk *walk)
{
    struct hpu_scan *scan = walk->scan;
    const struct hpu_view *view = scan->view;
    struct hpu_answer *answer = &scan->query->answer;

    if (!walk->saw_oldest && !view->problem)
        walk->pruned = view->end_position;
    scan->forgotten = walk->pruned -= HPU_MIN(walk->pruned, scan->remembered);
    if (scan->reached_end && !walk->outlier && view->end_position > scan->analysis->position)
        walk->missing += view->end_position - scan->analysis->position;
    hpu_answer_warn(answer, "pruned", walk->pruned,
                    "the first %" PRIu64 " records are no longer stored; only lifetime "
                    "statistics and history count them",
                    walk->pruned);
    hpu_answer_warn(answer, "damaged", walk->damaged, "the capture is damaged: %s",
                    walk->damage.message);
    hpu_answer_warn(answer, "missing", walk->missing,
                    "%" PRIu64 " records are missing from the capture, and from this answer",
                    walk->missing);
    hpu_answer_warn(answer, "clock-set-back", walk->postdated,
                    "%" PRIu64 " records are dated in the future, since the clock was set back, "
                    "and the range leaves them out",
                    walk->postdated);
    hpu_answer_warn(answer, "undated", walk->undated,
                    "at least %" PRIu64
                    " records have no time of day, and the range leaves them out",
                    walk->undated);
    if (view->problem)
        hpu_answer_warn(answer, "not-recording", 1, "the stream is not being recorded: %s",
                        view->problem);
}

static int find_last_time(struct walk *walk, uint64_t *time, struct hpu_error *err)
{
    int result = 0;

    for (size_t i = 0; result >= 0 && i < walk->count; i++) {
        struct hpu_segment segment;

        if ((result = open_segment(walk, i, &segment, err)) <= 0)
            continue;
        while ((result = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END)
            if (result == HPU_SEGMENT_FRAME && segment.frame.type == HPU_FRAME_RECORDS)
                *time = HPU_MAX(*time, segment.frame.extent.max_time);
        hpu_segment_close(&segment);
    }
    return HPU_MIN(result, 0);
}

/* Moves one end of the range to the stream's own clock, on which `last` is the present. */
static int count_back(const struct hpu_scan *scan, uint64_t age_ns, uint64_t last, uint64_t *time,
                      struct hpu_error *err)
{
    const struct hpu_analysis *lifetime = scan->view->analysis;
    struct hpu_params params = lifetime->params;

    hpu_params_apply(&params, &scan->analysis->pinned);

    double mhz = lifetime->record_type == HPU_RECORD_SPAN ? 1e3 : params.freq_mhz;
    double age = (double)age_ns * mhz / 1e3;
    if (age_ns == HPU_NONE || mhz == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "%s has no time of day: give --since and --until as @N on its own "
                           "clock%s",
                           scan->view->name,
                           mhz > 0 ? ", or as an age such as 10ms before its end" : "");
    *time = age < (double)last ? last - (uint64_t)age : 0;
    return 0;
}

static int go_by_own_clock_if_undated(struct walk *walk, struct hpu_error *err)
{
    struct hpu_scan *scan = walk->scan;
    const struct hpu_request *request = scan->query->request;
    struct hpu_range *range = &scan->range;
    uint64_t last = 0;

    if (goes_by_arrival(scan) || walk->dated)
        return 0;
    if (find_last_time(walk, &last, err) < 0)
        return -1;
    if (hpu_span_wall_ns(scan->analysis->record_type, last) != HPU_UNDATED)
        return 0;
    if ((range->since_wall_ns > 0 &&
         count_back(scan, request->since_age_ns, last, &range->since_time, err) < 0) ||
        (range->until_wall_ns != HPU_NONE &&
         count_back(scan, request->until_age_ns, last, &range->until_time, err) < 0))
        return -1;
    range->since_wall_ns = 0;
    range->until_wall_ns = HPU_NONE;
    return 0;
}

static int list_segments(struct walk *walk, struct hpu_error *err)
{
    const struct hpu_scan *scan = walk->scan;
    const char *directory = scan->view->directory;

    if (scan->range.first_iop == scan->range.last_iop) {
        walk->outlier = hpu_numbered_path(directory, scan->range.first_iop, HPU_OUTLIER_SUFFIX);
        if (scan->view->end.segment > 0 && access(walk->outlier, F_OK) == 0) {
            walk->numbers = hpu_alloc(walk->count = 1, sizeof *walk->numbers);
            return 0;
        }
        hpu_free(walk->outlier);
        walk->outlier = NULL;
    }
    return hpu_list_numbered(directory, HPU_SEGMENT_SUFFIX, &walk->numbers, &walk->count, err);
}

int hpu_scan_run(struct hpu_scan *scan, struct hpu_error *err)
{
    const struct hpu_view *view = scan->view;
    const struct hpu_machine *machine = hpu_analysis_machine(view->analysis);
    uint64_t threshold = scan->analysis->pinned.threshold;
    struct walk walk = {.scan = scan, .behind = true, .now_ns = hpu_wall_ns()};
    int result = list_segments(&walk, err);

    walk.dated = machine && machine->ever_dated;
    if (result == 0)
        result = go_by_own_clock_if_undated(&walk, err);
    if (scan->range.until_wall_ns <= walk.now_ns &&
        walk.now_ns - scan->range.until_wall_ns < PRESENT_NS)
        scan->future_ns = walk.now_ns;
    walk.only_first = threshold && (view->analysis->params_varied ||
                                    threshold != view->analysis->params.threshold);
    for (size_t i = 0; result == 0 && !scan->stop && i < walk.count; i++)
        if (walk.numbers[i] <= view->end.segment)
            result = visit_segment(&walk, i, err);
    scan->reached_end = !scan->stop && !walk.behind;
    scan->muted = false;
    scan->flaws = walk.damaged + walk.missing;
    if (result == 0 && !scan->quiet)
        warn(&walk);
    hpu_codec_fini(&walk.codec);
    hpu_summary_walk_fini(&walk.summary_walk);
    hpu_free(walk.outlier);
    hpu_free(walk.numbers);
    return result;
}
