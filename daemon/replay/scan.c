/* The segments are visited in order, up to where the stream ended when the query began. One whose
 * END shows nothing wanted is passed over whole; in the others, each frame's header decides. After
 * passing frames over the scan is `behind`: before the next wanted frame it restores the latest
 * checkpoint that it saw, and folds what lies between.
 *
 * A caller that takes summaries gets each run of stretches that the range does not cut, and the
 * scan then treats their frames as ones to pass over. So only the edges of a range, and what has no
 * summary yet, are folded. An IOp that was kept as an outlier is read from its own file.
 *
 * A frame that is damaged or missing is passed over and counted, and the fold goes on as after a
 * loss. A checkpoint that cannot be used costs only time. A file that cannot be read, a frame of a
 * later release and a client that has left end the scan with an error. */
#include "daemon/replay/scan.h"

#include <unistd.h>

#include "daemon/replay/walk.h"

void hpu_scan_open(struct hpu_scan *scan, const char *directory, struct hpu_place end,
                   enum hpu_record_type type)
{
    *scan = (struct hpu_scan){.directory = directory,
                              .end = end,
                              .analysis = hpu_analysis_new(type),
                              .range = hpu_range_all()};
}

void hpu_scan_fini(struct hpu_scan *scan)
{
    hpu_analysis_free(scan->analysis);
    scan->analysis = NULL;
}

static bool is_wanted(const struct hpu_scan *scan, const struct hpu_extent *extent)
{
    return hpu_range_wants(&scan->range, scan->analysis->record_type, extent);
}

/* `last` is the place of the last frame of `extent`. */
static bool is_needed(const struct hpu_walk *walk, const struct hpu_extent *extent,
                      struct hpu_place last)
{
    const struct hpu_scan *scan = walk->scan;

    if (hpu_walk_is_done(walk, last) && extent->end_position < scan->unsettled)
        return false;
    return is_wanted(scan, extent) ||
           (!walk->behind && scan->is_busy && scan->is_busy(scan->context));
}

/* Brings the fold to `here`: from a checkpoint if one will do, else through all that it missed. */
static int catch_up(struct hpu_walk *walk, struct hpu_place here, struct hpu_error *err)
{
    struct hpu_course missed = hpu_walk_course_from(walk, walk->resume);

    missed.until = here;
    missed.wanted = false;
    if (walk->has_checkpoint && hpu_walk_restore_checkpoint(walk, &missed.here)) {
        walk->started = true;
        hpu_scan_tell(walk->scan, HPU_SCAN_JUMPED);
    }
    walk->behind = walk->has_checkpoint = false;
    return hpu_walk_fold_course(walk, missed, err);
}

static void fall_behind(struct hpu_walk *walk, struct hpu_place here)
{
    if (!walk->behind)
        walk->resume = here;
    walk->behind = true;
}

/* The first frame stands at the end of what is gone. */
static void note_oldest(struct hpu_walk *walk, struct hpu_segment *segment)
{
    struct hpu_scan *scan = walk->scan;
    const struct hpu_extent *oldest = &segment->frame.extent;
    uint64_t latest_ns = 0;
    const msgpack_object *map;
    struct hpu_error ignored;

    scan->found.frames = true;
    walk->oldest_position = oldest->position;
    if (segment->frame.type == HPU_FRAME_BEGIN &&
        hpu_segment_map(segment, &walk->codec, &map, &ignored) == 0)
        hpu_get_uint(map, "latest_wall_ns", &latest_ns, &ignored);
    if (hpu_range_reaches_before(&scan->range, oldest, latest_ns))
        scan->found.pruned = oldest->position;
}

/* Hands over the summaries from the frame at `here` on, for as long as they will serve. */
static int use_summaries(struct hpu_walk *walk, struct hpu_place here, struct hpu_error *err)
{
    struct hpu_scan *scan = walk->scan;
    struct hpu_summary_walk *summary_walk = &walk->summary_walk;
    bool more = hpu_summary_walk_start(summary_walk, scan, walk->numbers + here.segment,
                                       walk->count - here.segment, here.offset, &walk->codec);

    /* Only a replay counts what is missing before it. */
    more &= walk->behind || summary_walk->stretch.extent.position == scan->analysis->position;
    for (; more; more = hpu_summary_walk_next(summary_walk)) {
        const struct hpu_stretch *stretch = &summary_walk->stretch;

        if (hpu_range_has_arrivals(&scan->range, &stretch->extent) &&
            (stretch->reach.undated || !hpu_range_limits_wall(&scan->range)))
            hpu_walk_admit(walk, &stretch->extent);

        const enum hpu_overlap overlap = hpu_range_overlap(&scan->range, stretch);
        if (overlap == HPU_CUT || (overlap == HPU_APART && !is_wanted(scan, &stretch->extent)))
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
        if (hpu_scan_check(scan, err) < 0)
            return -1;
        if (scan->stop)
            break;
    }
    return 0;
}

static int visit_frame(struct hpu_walk *walk, size_t index, struct hpu_segment *segment,
                       struct hpu_error *err)
{
    struct hpu_scan *scan = walk->scan;
    const struct hpu_frame *frame = &segment->frame;
    const struct hpu_place here = {index, segment->offset};
    const struct hpu_course course = hpu_walk_course_from(walk, here);

    if (!walk->scan->found.frames)
        note_oldest(walk, segment);
    if (frame->type == HPU_FRAME_STATE || frame->type == HPU_FRAME_CHECKPOINT) {
        walk->state = frame->extent;
        if (walk->behind &&
            !(scan->first_checkpoint_only && (walk->has_checkpoint || walk->started))) {
            walk->checkpoint = here;
            walk->has_checkpoint = true;
        }
        return walk->behind ? 0 : hpu_walk_fold_frame(walk, &course, segment, err);
    }
    if (frame->type != HPU_FRAME_RECORDS)
        return 0;
    walk->has_records = true;
    if (hpu_range_misses_postdated(&scan->range, &frame->extent))
        scan->found.postdated += frame->extent.end_position - frame->extent.position;
    if (scan->stretch && !hpu_walk_is_done(walk, here) &&
        hpu_summary_walk_arrives(&walk->summary_walk, scan, walk->numbers[index], here.offset) &&
        is_needed(walk, &frame->extent, here) && use_summaries(walk, here, err) < 0)
        return -1;
    if (!is_needed(walk, &frame->extent, here)) {
        fall_behind(walk, here);
        return 0;
    }
    if (walk->behind && catch_up(walk, here, err) < 0)
        return -1;
    return hpu_walk_fold_frame(walk, &course, segment, err);
}

static bool can_pass_over(const struct hpu_walk *walk, size_t index, struct hpu_segment *segment)
{
    if (!hpu_segment_summary(segment))
        return false;

    struct hpu_extent extent = segment->frame.extent;
    if (segment->frame.sequence != HPU_END_HAS_EARLIEST ||
        hpu_range_is_postdated(&walk->scan->range, &extent))
        extent.wall_ns = 0;
    return !is_needed(walk, &extent, (struct hpu_place){index, segment->size - 1});
}

static int visit_segment(struct hpu_walk *walk, size_t index, struct hpu_error *err)
{
    struct hpu_segment segment;
    int result = hpu_walk_open_segment(walk, index, &segment, err);

    if (result <= 0)
        return result;
    /* The first one is always entered, for its checkpoint and for how far back the capture goes. */
    if (walk->scan->found.frames && can_pass_over(walk, index, &segment)) {
        walk->has_records |= segment.frame.extent.end_position > walk->oldest_position;
        fall_behind(walk, (struct hpu_place){index, 0});
        segment.next = segment.size;
    }
    while (!walk->scan->stop && result >= 0 &&
           (result = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END) {
        if (result == HPU_SEGMENT_FRAME)
            result = visit_frame(walk, index, &segment, err);
        else
            hpu_walk_note_damage(walk, err);
    }
    hpu_segment_close(&segment);
    return HPU_MIN(result, 0);
}

static int list_segments(struct hpu_walk *walk, struct hpu_error *err)
{
    const struct hpu_scan *scan = walk->scan;
    const char *directory = scan->directory;

    if (scan->range.first_iop == scan->range.last_iop) {
        walk->outlier = hpu_numbered_path(directory, scan->range.first_iop, HPU_OUTLIER_SUFFIX);
        if (scan->end.segment > 0 && access(walk->outlier, F_OK) == 0) {
            walk->numbers = hpu_alloc(walk->count = 1, sizeof *walk->numbers);
            return 0;
        }
        hpu_free(walk->outlier);
        walk->outlier = NULL;
    }
    return hpu_list_numbered(directory, HPU_SEGMENT_SUFFIX, &walk->numbers, &walk->count, err);
}

static void finish(struct hpu_walk *walk)
{
    hpu_helpers_dismiss(&walk->helpers);
    hpu_codec_fini(&walk->codec);
    hpu_summary_walk_fini(&walk->summary_walk);
    hpu_free(walk->outlier);
    hpu_free(walk->numbers);
}

int hpu_scan_find_last_time(struct hpu_scan *scan, uint64_t *time, struct hpu_error *err)
{
    struct hpu_walk walk = {.scan = scan};
    int result = list_segments(&walk, err);

    for (size_t i = 0; result >= 0 && i < walk.count; i++) {
        struct hpu_segment segment;

        if ((result = hpu_walk_open_segment(&walk, i, &segment, err)) <= 0)
            continue;
        while ((result = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END)
            if (result == HPU_SEGMENT_FRAME && segment.frame.type == HPU_FRAME_RECORDS)
                *time = HPU_MAX(*time, segment.frame.extent.max_time);
        hpu_segment_close(&segment);
    }
    finish(&walk);
    return HPU_MIN(result, 0);
}

/* An IOp joins the history when it ends. If all records are pruned, one that is still open is only
 * in the checkpoint. */
static void take_up_open_iops(struct hpu_walk *walk)
{
    struct hpu_place after;

    if (!walk->scan->with_pruned || walk->has_records || !walk->has_checkpoint ||
        !hpu_walk_restore_checkpoint(walk, &after))
        return;
    walk->behind = false;
    hpu_scan_tell(walk->scan, HPU_SCAN_JUMPED);
    walk->scan->extent = walk->state;
    hpu_scan_tell(walk->scan, HPU_SCAN_FRAME_BEGINS);
    hpu_walk_admit(walk, &walk->state);
}

int hpu_scan_walk(struct hpu_scan *scan, struct hpu_error *err)
{
    struct hpu_walk walk = {.scan = scan, .behind = true};
    int result = list_segments(&walk, err);

    scan->found = (struct hpu_scan_findings){.outlier = walk.outlier != NULL};
    for (size_t i = 0; result == 0 && !scan->stop && i < walk.count; i++)
        if (walk.numbers[i] <= scan->end.segment)
            result = visit_segment(&walk, i, err);
    take_up_open_iops(&walk);
    scan->reached_end = !scan->stop && !walk.behind;
    scan->muted = false;
    scan->flaws = scan->found.damaged + scan->found.missing;
    finish(&walk);
    return result;
}
