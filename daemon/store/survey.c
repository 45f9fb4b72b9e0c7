#include "daemon/store/survey.h"

#include "base/clock.h"

/* Smaller states matter too little to retention to be worth a walk through every segment. */
#define LARGE_STATE (64 * HPU_KIB)

/* The positions that a segment's whole frames cover. */
struct reach {
    uint64_t from, to; /* HPU_NONE if it has no such frame. */
    uint64_t from_ns, to_ns;
    bool torn;
    uint64_t last_state_bytes;
};

/* A sealed segment's END says it all, unless its states must be measured. */
static struct reach measure(struct hpu_segment *segment, struct hpu_stored_segment *stored,
                            bool thorough)
{
    struct reach reach = {.from = HPU_NONE, .to = HPU_NONE};
    const struct hpu_frame *frame = &segment->frame;
    struct hpu_error ignored;

    if (hpu_segment_summary(segment)) {
        stored->end_wall_ns = frame->extent.end_wall_ns;
        stored->has_records = frame->extent.end_position > frame->extent.position;
        reach = (struct reach){.from = frame->extent.position,
                               .to = frame->extent.end_position,
                               .from_ns = frame->extent.wall_ns,
                               .to_ns = frame->extent.end_wall_ns};
        if (!thorough)
            return reach;
    }
    for (enum hpu_segment_step step;
         (step = hpu_segment_next(segment, &ignored)) > HPU_SEGMENT_END;) {
        reach.torn = step != HPU_SEGMENT_FRAME;
        if (reach.torn)
            continue;
        if (reach.from == HPU_NONE)
            reach.from_ns = frame->extent.wall_ns;
        reach.from = HPU_MIN(reach.from, frame->extent.position);
        reach.to_ns = frame->extent.end_wall_ns;
        reach.to = frame->extent.end_position;
        if (frame->type == HPU_FRAME_STATE) {
            reach.last_state_bytes = segment->next - segment->offset;
            stored->state_bytes += reach.last_state_bytes;
        }
    }
    return reach;
}

/* The newest first, since its state says how closely to look at the others. */
static int measure_all(struct hpu_archive *archive, const uint64_t *numbers, size_t count,
                       struct hpu_stored_segment *stored, struct reach *reaches,
                       struct hpu_error *err)
{
    for (size_t i = count, later_ns = hpu_wall_ns(); i-- > 0;) {
        struct hpu_segment segment;
        uint64_t newest = archive->newest_state_bytes;

        if (hpu_segment_open(&segment, archive->directory, numbers[i], UINT64_MAX, err) < 0)
            return -1;
        /* One that a failure left unended is as old as the next. */
        stored[i] = (struct hpu_stored_segment){.number = numbers[i],
                                                .size = segment.size,
                                                .end_wall_ns = later_ns,
                                                .has_records = true};
        reaches[i] = measure(&segment, &stored[i], newest == 0 || newest > LARGE_STATE);
        archive->newest_state_bytes = newest ? newest : reaches[i].last_state_bytes;
        later_ns = stored[i].end_wall_ns;
        hpu_segment_close(&segment);
    }
    return 0;
}

static void find_gaps(struct hpu_survey *survey, const uint64_t *numbers, size_t count,
                      const struct reach *reaches)
{
    struct hpu_gap gap = {.segment = numbers[0], .from = numbers[0] <= 1 ? 0 : HPU_NONE};
    uint64_t expected = numbers[0];

    for (size_t i = 0; i < count; i++) {
        if (reaches[i].from == HPU_NONE)
            continue;
        gap.to = reaches[i].from;
        gap.to_ns = reaches[i].from_ns;
        gap.clean &= numbers[i] == expected;
        /* What precedes the first segment was pruned. */
        if (i > 0 && gap.to > (gap.from == HPU_NONE ? 0 : gap.from))
            HPU_APPEND(survey->gaps, survey->gap_count, survey->gap_capacity, gap);
        expected = numbers[i] + 1;
        gap = (struct hpu_gap){.segment = numbers[i],
                               .from = reaches[i].to,
                               .from_ns = reaches[i].to_ns,
                               .clean = !reaches[i].torn};
    }
}

int hpu_survey_take(struct hpu_survey *survey, struct hpu_archive *archive, struct hpu_error *err)
{
    uint64_t *numbers;
    size_t count;

    if (hpu_list_numbered(archive->directory, HPU_SEGMENT_SUFFIX, &numbers, &count, err) < 0)
        return -1;
    if (count == 0)
        return 0;

    struct hpu_stored_segment *stored = hpu_alloc(count, sizeof *stored);
    struct reach *reaches = hpu_alloc(count, sizeof *reaches);
    int result = measure_all(archive, numbers, count, stored, reaches, err);

    for (size_t i = 0; result == 0 && i < count; i++) {
        if (stored[i].size >= sizeof(struct hpu_frame)) {
            hpu_archive_add_segment(archive, stored[i]);
            continue;
        }
        HPU_APPEND(survey->empty, survey->empty_count, survey->empty_capacity, numbers[i]);
    }
    if (result == 0)
        find_gaps(survey, numbers, count, reaches);
    hpu_free(reaches);
    hpu_free(stored);
    hpu_free(numbers);
    return result;
}

void hpu_survey_fini(struct hpu_survey *survey)
{
    hpu_free(survey->gaps);
    hpu_free(survey->empty);
}
