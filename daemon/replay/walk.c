#include "daemon/replay/walk.h"

#include "daemon/analysis/machine.h"

int hpu_scan_check(const struct hpu_scan *scan, struct hpu_error *err)
{
    return scan->check ? scan->check(scan, err) : 0;
}

bool hpu_walk_is_done(const struct hpu_walk *walk, struct hpu_place place)
{
    return hpu_place_precedes((struct hpu_place){walk->numbers[place.segment], place.offset},
                              walk->scan->done);
}

void hpu_walk_note_damage(struct hpu_walk *walk, const struct hpu_error *err)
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

int hpu_walk_open_segment(struct hpu_walk *walk, size_t index, struct hpu_segment *segment,
                          struct hpu_error *err)
{
    if (walk->outlier
            ? hpu_segment_open_path(segment, hpu_strdup(walk->outlier), UINT64_MAX, err) == 0
            : hpu_scan_open_segment(walk->scan, walk->numbers[index], segment, err) == 0)
        return 1;
    return err->fault == HPU_FAULT_NOT_FOUND ? 0 : -1;
}

static void move_to(struct hpu_walk *walk, const struct hpu_extent *extent)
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

void hpu_walk_admit(struct hpu_walk *walk, const struct hpu_extent *extent)
{
    hpu_range_admit(&walk->scan->range, extent,
                    walk->scan->with_pruned && extent->position == walk->oldest_position);
}

void hpu_scan_tell(const struct hpu_scan *scan, enum hpu_scan_step step)
{
    if (scan->step)
        scan->step(scan->context, step);
}

static int fold_records(struct hpu_walk *walk, struct hpu_segment *segment, struct hpu_error *err)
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
    hpu_scan_tell(scan, HPU_SCAN_FRAME_BEGINS);
    for (struct hpu_piece piece; hpu_content_next(&content, &piece);) {
        const uint64_t until_pause = scan->pause - scan->analysis->position;

        if (until_pause > 0 && until_pause < piece.count) {
            content.next_record -= piece.count - until_pause;
            piece.count = until_pause;
        }
        if (piece.count > 0 && scan->range.dated && machine->tie.wall_ns == HPU_UNDATED) {
            hpu_walk_admit(walk, &scan->extent);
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
    hpu_scan_tell(scan, HPU_SCAN_FRAME_ENDS);
    return 0;
}

/* Where a segment does not continue the last, its first frames say what has changed meanwhile. */
static int take_up_segment(struct hpu_walk *walk, struct hpu_segment *segment,
                           struct hpu_error *err)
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

int hpu_walk_fold_frame(struct hpu_walk *walk, const struct hpu_course *course,
                        struct hpu_segment *segment, struct hpu_error *err)
{
    const struct hpu_frame *frame = &segment->frame;
    struct hpu_scan *scan = walk->scan;
    struct hpu_analysis *analysis = scan->analysis;
    int result = 0;

    scan->muted = hpu_walk_is_done(walk, course->here);
    if (frame->record_type != analysis->record_type)
        return 0;
    if (hpu_helpers_have_folded(&walk->helpers, scan, course))
        return hpu_scan_check(scan, err);
    if (frame->type == HPU_FRAME_RECORDS) {
        if (course->wanted && (!scan->range.dated || !hpu_range_limits_wall(&scan->range)))
            hpu_walk_admit(walk, &frame->extent);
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
        hpu_walk_note_damage(walk, err);
    if (walk->watcher &&
        !walk->watcher->after_frame(walk->watcher->context,
                                    (struct hpu_place){course->here.segment, segment->next}))
        return hpu_fail(err, "the helper has given up");
    return hpu_scan_check(scan, err);
}

struct hpu_course hpu_walk_course_from(const struct hpu_walk *walk, struct hpu_place here)
{
    return (struct hpu_course){.segments = walk->numbers,
                               .count = walk->count,
                               .here = here,
                               .until = {.segment = walk->count},
                               .wanted = true};
}

int hpu_walk_fold_course(struct hpu_walk *walk, struct hpu_course course, struct hpu_error *err)
{
    struct hpu_place *at = &course.here;
    int result = 0;

    for (; result >= 0 && hpu_place_precedes(*at, course.until);
         *at = (struct hpu_place){at->segment + 1, 0}) {
        struct hpu_segment segment;

        if ((result = hpu_walk_open_segment(walk, at->segment, &segment, err)) <= 0)
            continue;
        segment.next = at->offset;
        if (at->segment == course.until.segment)
            segment.size = course.until.offset;
        while (result >= 0 && (result = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END) {
            at->offset = segment.offset;
            if (result == HPU_SEGMENT_FRAME)
                result = hpu_walk_fold_frame(walk, &course, &segment, err);
        }
        hpu_segment_close(&segment);
    }
    return HPU_MIN(result, 0);
}

bool hpu_walk_restore_checkpoint(struct hpu_walk *walk, struct hpu_place *after)
{
    struct hpu_segment segment;
    const msgpack_object *map;
    struct hpu_error ignored;

    if (hpu_walk_open_segment(walk, walk->checkpoint.segment, &segment, &ignored) <= 0)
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

bool hpu_scan_fold_stretch(struct hpu_scan *scan, const struct hpu_course *stretch,
                           const struct hpu_stretch_watcher *watcher)
{
    struct hpu_walk walk = {.scan = scan,
                            .numbers = (uint64_t *)stretch->segments,
                            .count = stretch->count,
                            .watcher = watcher,
                            .started = true,
                            .checkpoint = stretch->here};
    struct hpu_course rest = *stretch;
    struct hpu_error ignored;
    bool whole = hpu_walk_restore_checkpoint(&walk, &rest.here);

    if (whole) {
        hpu_scan_tell(scan, HPU_SCAN_JUMPED);
        whole = hpu_walk_fold_course(&walk, rest, &ignored) == 0;
    }
    hpu_codec_fini(&walk.codec);
    return whole;
}
