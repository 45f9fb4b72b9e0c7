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

#include "daemon/analysis/machine.h"
#include "daemon/replay/helpers.h"
#include "daemon/replay/summary_walk.h"

struct walk {
    struct hpu_scan *scan;
    uint64_t *numbers; /* Of the segments; places here hold an index into it. */
    size_t count;
    struct hpu_codec codec;
    struct hpu_summary_walk summary_walk;
    struct hpu_helpers helpers;
    const struct hpu_stretch_watcher *watcher; /* If this is a helper's walk. */
    char *outlier; /* The path of the one file to read, as segment 0; or NULL. */

    bool started; /* The fold has been given a place in the stream. */
    bool behind;  /* Frames have been passed over since `resume`. */
    struct hpu_place resume;
    bool has_checkpoint; /* There is one among them. */
    struct hpu_place checkpoint;

    uint64_t oldest_position;
    bool has_records;        /* Some frame of records is still stored. */
    struct hpu_extent state; /* Of the latest checkpoint. */
};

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

static int check(const struct hpu_scan *scan, struct hpu_error *err)
{
    return scan->check ? scan->check(scan, err) : 0;
}

static bool is_wanted(const struct hpu_scan *scan, const struct hpu_extent *extent)
{
    return hpu_range_wants(&scan->range, scan->analysis->record_type, extent);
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
    return is_wanted(scan, extent) ||
           (!walk->behind && scan->is_busy && scan->is_busy(scan->context));
}

static void note_damage(struct walk *walk, const struct hpu_error *err)
{
    struct hpu_scan_findings *found = &walk->scan->found;

    if (found->damaged++ == 0)
        found->damage = *err;
}

int hpu_scan_open_segment(const struct hpu_scan *scan, uint64_t number, struct hpu_segment *segment,
                          struct hpu_error *err)
{
    return hpu_segment_open(segment, scan->directory, number,
                            number == scan->end.segment ? scan->end.offset : UINT64_MAX, err);
}

/* Returns 0 if retention has just removed it. */
static int open_segment(struct walk *walk, size_t index, struct hpu_segment *segment,
                        struct hpu_error *err)
{
    if (walk->outlier
            ? hpu_segment_open_path(segment, hpu_strdup(walk->outlier), UINT64_MAX, err) == 0
            : hpu_scan_open_segment(walk->scan, walk->numbers[index], segment, err) == 0)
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
            scan->found.missing += loss.mark.count;
            if (scan->piece)
                scan->piece(scan->context, &loss);
        }
    }
    walk->started = true;
}

static void admit_by_arrival(struct walk *walk, const struct hpu_extent *extent)
{
    hpu_range_admit(&walk->scan->range, extent,
                    walk->scan->with_pruned && extent->position == walk->oldest_position);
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
    const uint64_t lost = scan->analysis->lost, losses = scan->analysis->losses;
    const struct hpu_frame *frame = &segment->frame;
    const size_t size = (frame->extent.end_position - frame->extent.position) * frame->record_size;
    struct hpu_content content;

    if (size > walk->codec.records.capacity) /* The buffers for a frame are about to grow. */
        hpu_meter_wait(2 * size);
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
        if (piece.count > 0 && scan->range.dated && machine->tie.wall_ns == HPU_UNDATED) {
            admit_by_arrival(walk, &scan->extent);
            scan->found.undated += hpu_range_goes_by_arrival(&scan->range) ? 0 : piece.count;
        }
        if (piece.count > 0)
            hpu_analysis_records(scan->analysis, piece.records, piece.count);
        else
            hpu_analysis_mark(scan->analysis, &piece.mark);
        if (scan->piece)
            scan->piece(scan->context, &piece);
        if (walk->watcher)
            walk->watcher->after_piece(walk->watcher->context, &piece);
    }
    if (scan->muted) {
        scan->analysis->lost = lost;
        scan->analysis->losses = losses;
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

/* The frame is the first of `course`. */
static int fold_frame(struct walk *walk, const struct hpu_course *course,
                      struct hpu_segment *segment, struct hpu_error *err)
{
    const struct hpu_frame *frame = &segment->frame;
    struct hpu_scan *scan = walk->scan;
    struct hpu_analysis *analysis = scan->analysis;
    int result = 0;

    scan->muted = is_done(walk, course->here);
    if (frame->record_type != analysis->record_type)
        return 0;
    if (hpu_helpers_have_folded(&walk->helpers, scan, course))
        return check(scan, err);
    if (frame->type == HPU_FRAME_RECORDS) {
        if (course->wanted && (!scan->range.dated || !hpu_range_limits_wall(&scan->range)))
            admit_by_arrival(walk, &frame->extent);
        if (scan->twin_type && scan->threads > 1)
            hpu_helpers_send_ahead(&walk->helpers, scan, course);
        result = fold_records(walk, segment, err);
    } else if (frame->type == HPU_FRAME_STATE &&
               (!walk->started || frame->extent.position != analysis->position)) {
        result = take_up_segment(walk, segment, err);
    }
    if (result < 0 && err->fault != HPU_FAULT_PROTOCOL)
        return -1;
    if (result < 0)
        note_damage(walk, err);
    if (walk->watcher &&
        !walk->watcher->after_frame(walk->watcher->context,
                                    (struct hpu_place){course->here.segment, segment->next}))
        return hpu_fail(err, "the helper has given up");
    return check(scan, err);
}

static struct hpu_course course_from(const struct walk *walk, struct hpu_place here)
{
    return (struct hpu_course){.segments = walk->numbers,
                               .count = walk->count,
                               .here = here,
                               .until = {.segment = walk->count},
                               .wanted = true};
}

static int fold_course(struct walk *walk, struct hpu_course course, struct hpu_error *err)
{
    struct hpu_place *at = &course.here;
    int result = 0;

    for (; result >= 0 && hpu_place_precedes(*at, course.until);
         *at = (struct hpu_place){at->segment + 1, 0}) {
        struct hpu_segment segment;

        if ((result = open_segment(walk, at->segment, &segment, err)) <= 0)
            continue;
        segment.next = at->offset;
        if (at->segment == course.until.segment)
            segment.size = course.until.offset;
        while (result >= 0 && (result = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END) {
            at->offset = segment.offset;
            if (result == HPU_SEGMENT_FRAME)
                result = fold_frame(walk, &course, &segment, err);
        }
        hpu_segment_close(&segment);
    }
    return HPU_MIN(result, 0);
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
    struct hpu_course missed = course_from(walk, walk->resume);

    missed.until = here;
    missed.wanted = false;
    if (walk->has_checkpoint && restore_checkpoint(walk, &missed.here)) {
        walk->started = true;
        tell(walk->scan, HPU_SCAN_JUMPED);
    }
    walk->behind = walk->has_checkpoint = false;
    return fold_course(walk, missed, err);
}

bool hpu_scan_fold_stretch(struct hpu_scan *scan, const struct hpu_course *stretch,
                           const struct hpu_stretch_watcher *watcher)
{
    struct walk walk = {.scan = scan,
                        .numbers = (uint64_t *)stretch->segments,
                        .count = stretch->count,
                        .watcher = watcher,
                        .started = true,
                        .checkpoint = stretch->here};
    struct hpu_course rest = *stretch;
    struct hpu_error ignored;
    bool whole = restore_checkpoint(&walk, &rest.here);

    if (whole) {
        tell(scan, HPU_SCAN_JUMPED);
        whole = fold_course(&walk, rest, &ignored) == 0;
    }
    hpu_codec_fini(&walk.codec);
    return whole;
}

static void fall_behind(struct walk *walk, struct hpu_place here)
{
    if (!walk->behind)
        walk->resume = here;
    walk->behind = true;
}

/* The first frame stands at the end of what is gone. */
static void note_oldest(struct walk *walk, struct hpu_segment *segment)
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

        if (hpu_range_has_arrivals(&scan->range, &stretch->extent) &&
            (stretch->reach.undated || !hpu_range_limits_wall(&scan->range)))
            admit_by_arrival(walk, &stretch->extent);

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
        if (check(scan, err) < 0)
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
    const struct hpu_place here = {index, segment->offset};
    const struct hpu_course course = course_from(walk, here);

    if (!walk->scan->found.frames)
        note_oldest(walk, segment);
    if (frame->type == HPU_FRAME_STATE || frame->type == HPU_FRAME_CHECKPOINT) {
        walk->state = frame->extent;
        if (walk->behind &&
            !(scan->first_checkpoint_only && (walk->has_checkpoint || walk->started))) {
            walk->checkpoint = here;
            walk->has_checkpoint = true;
        }
        return walk->behind ? 0 : fold_frame(walk, &course, segment, err);
    }
    if (frame->type != HPU_FRAME_RECORDS)
        return 0;
    walk->has_records = true;
    if (hpu_range_misses_postdated(&scan->range, &frame->extent))
        scan->found.postdated += frame->extent.end_position - frame->extent.position;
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
    return fold_frame(walk, &course, segment, err);
}

static bool can_pass_over(const struct walk *walk, size_t index, struct hpu_segment *segment)
{
    if (!hpu_segment_summary(segment))
        return false;

    struct hpu_extent extent = segment->frame.extent;
    if (segment->frame.sequence != HPU_END_HAS_EARLIEST ||
        hpu_range_is_postdated(&walk->scan->range, &extent))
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
            note_damage(walk, err);
    }
    hpu_segment_close(&segment);
    return HPU_MIN(result, 0);
}

static int list_segments(struct walk *walk, struct hpu_error *err)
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

static void finish(struct walk *walk)
{
    hpu_helpers_dismiss(&walk->helpers);
    hpu_codec_fini(&walk->codec);
    hpu_summary_walk_fini(&walk->summary_walk);
    hpu_free(walk->outlier);
    hpu_free(walk->numbers);
}

int hpu_scan_find_last_time(struct hpu_scan *scan, uint64_t *time, struct hpu_error *err)
{
    struct walk walk = {.scan = scan};
    int result = list_segments(&walk, err);

    for (size_t i = 0; result >= 0 && i < walk.count; i++) {
        struct hpu_segment segment;

        if ((result = open_segment(&walk, i, &segment, err)) <= 0)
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
static void take_up_open_iops(struct walk *walk)
{
    struct hpu_place after;

    if (!walk->scan->with_pruned || walk->has_records || !walk->has_checkpoint ||
        !restore_checkpoint(walk, &after))
        return;
    walk->behind = false;
    tell(walk->scan, HPU_SCAN_JUMPED);
    walk->scan->extent = walk->state;
    tell(walk->scan, HPU_SCAN_FRAME_BEGINS);
    admit_by_arrival(walk, &walk->state);
}

int hpu_scan_walk(struct hpu_scan *scan, struct hpu_error *err)
{
    struct walk walk = {.scan = scan, .behind = true};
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
