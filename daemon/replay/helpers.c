/* Each stretch has a thread of its own, which shares nothing with the scan but a flag to stop it.
 * Its memory is set aside before it starts, and only if that keeps no query waiting. A stretch for
 * which there is no memory or no thread is left to the scan. So is one in which the helper meets
 * damage, a change of parameters or more than its memory can hold. */
#include "daemon/replay/helpers.h"

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/analysis/fold.h"

#define HELPER_BYTES (6 * HPU_MIB)
#define STACK_SIZE HPU_MIB
#define STRETCH_IOPS 2048
/* The frame before a seam is folded twice, so a shorter stretch would gain too little. */
#define LEAST_FRAMES 4
/* Enough for a few batches, after which the checkpoint's threshold has left no trace. */
#define LEAD_EVENTS 2048
/* After damage, or on what a release with other rules stored, no checkpoint may fit again. */
#define MOST_REFUSED 8

struct hpu_helper {
    struct hpu_helper *next;
    struct hpu_course stretch;
    uint64_t position, end_position;

    struct hpu_scan *twin; /* NULL until it starts. */
    pthread_t thread;
    bool running;
    atomic_bool dismissed;

    /* The thread's, while it runs. */
    struct hpu_meter meter;
    bool has_seam, spoilt;
    struct hpu_place seam;
    struct hpu_buf state;     /* At the seam, */
    struct hpu_params params; /* and these too. */
};

static void pack_state(struct hpu_scan *scan, struct hpu_buf *state)
{
    hpu_analysis_pack_checkpoint(scan->analysis, hpu_pack_map(state));
    hpu_pack_uints(state, (uint64_t[]){scan->range.from, scan->range.to}, 2);
    if (scan->twin_type->pack_state)
        scan->twin_type->pack_state(scan, state);
}

/* On the helper's thread */

static bool is_past_checkpoint(const struct hpu_helper *helper)
{
    const struct hpu_twin_type *type = helper->twin->twin_type;
    const struct hpu_analysis *analysis = helper->twin->analysis;
    const struct hpu_machine *machine = hpu_analysis_machine(analysis);

    HPU_EACH_SLOT (slot, machine)
        if (machine->iops[slot].position <= helper->position)
            return false;
    return analysis->position >= helper->position + LEAD_EVENTS &&
           (!type->unsettled || type->unsettled(helper->twin) > helper->position);
}

static void mark_seam(struct hpu_helper *helper, struct hpu_place next)
{
    struct hpu_scan *twin = helper->twin;

    helper->has_seam = true;
    helper->seam = next;
    helper->params = twin->analysis->params;
    pack_state(twin, &helper->state);
    hpu_stats_fini(&((struct hpu_fold *)twin->analysis->fold)->stats);
    twin->found.undated = 0;
    twin->done = (struct hpu_place){0};
}

static bool after_frame(void *context, struct hpu_place next)
{
    struct hpu_helper *helper = context;

    if (!helper->has_seam && is_past_checkpoint(helper))
        mark_seam(helper, next);
    helper->spoilt |= helper->dismissed || helper->meter.bytes > (ptrdiff_t)HELPER_BYTES;
    return !helper->spoilt;
}

/* Statistics under different parameters do not simply add up. */
static void after_piece(void *context, const struct hpu_piece *piece)
{
    struct hpu_helper *helper = context;
    const struct hpu_params *params = &helper->twin->analysis->params;

    (void)piece;
    helper->spoilt |= helper->has_seam && (params->freq_mhz != helper->params.freq_mhz ||
                                           hpu_params_change_batches(&helper->params, params));
}

static void *help(void *context)
{
    struct hpu_helper *helper = context;
    struct hpu_scan *twin = helper->twin;

    hpu_meter_use(&helper->meter);
    twin->done = (struct hpu_place){.segment = UINT64_MAX}; /* Muted, up to the seam. */

    const bool whole = hpu_scan_fold_stretch(
        twin, &helper->stretch,
        &(struct hpu_stretch_watcher){
            .context = helper, .after_piece = after_piece, .after_frame = after_frame});
    helper->spoilt |= !whole || !helper->has_seam || twin->found.damaged > 0 ||
                      twin->found.missing > 0 || twin->analysis->position != helper->end_position;
    return NULL;
}

/* Planning */

/* A checkpoint, or the end of the course; and how much lies before it. */
struct cut {
    struct hpu_place place;
    uint64_t position, iops, frames;
};

struct survey {
    struct cut *cuts;
    size_t count, capacity;
    struct cut end;
};

/* How many stretches' worth lie between two cuts. */
static double weight_of(const struct hpu_scan *scan, const struct cut *from, const struct cut *to)
{
    return HPU_MAX((double)(to->position - from->position) /
                       (double)scan->twin_type->stretch_events,
                   (double)(to->iops - HPU_MIN(from->iops, to->iops)) / STRETCH_IOPS);
}

enum survey_step { GO_ON, ENOUGH, COURSE_ENDS };

static enum survey_step survey_frame(struct survey *survey, const struct hpu_scan *scan,
                                     const struct hpu_course *course, const struct hpu_frame *frame)
{
    struct cut *end = &survey->end;

    if (!hpu_place_precedes(end->place, course->until))
        return COURSE_ENDS;
    if (frame->type == HPU_FRAME_RECORDS) {
        if (course->wanted && !hpu_range_wants(&scan->range, HPU_RECORD_EVENT, &frame->extent))
            return COURSE_ENDS;
        end->position = frame->extent.end_position;
        end->iops = frame->extent.end_iops;
        end->frames++;
    } else if (frame->type == HPU_FRAME_STATE || frame->type == HPU_FRAME_CHECKPOINT) {
        end->position = frame->extent.position;
        end->iops = frame->extent.iops;
        if (survey->count > 0 && weight_of(scan, survey->cuts, end) >= scan->threads)
            return ENOUGH;
        HPU_APPEND(survey->cuts, survey->count, survey->capacity, *end);
    }
    return GO_ON;
}

/* Reads headers until it has a stretch for each thread. Returns false if the course ends first. */
static bool survey_course(struct survey *survey, const struct hpu_scan *scan,
                          const struct hpu_course *course)
{
    struct hpu_place *at = &survey->end.place;
    enum survey_step step = GO_ON;
    struct hpu_error ignored;

    for (*at = course->here; at->segment < course->count;
         *at = (struct hpu_place){.segment = at->segment + 1}) {
        const uint64_t number = course->segments[at->segment];
        struct hpu_segment segment;

        if (number > scan->end.segment ||
            hpu_scan_open_segment(scan, number, &segment, &ignored) < 0)
            return false;
        for (segment.next = at->offset; step == GO_ON && segment.next < segment.size;) {
            at->offset = segment.next;
            step = hpu_segment_next(&segment, &ignored) == HPU_SEGMENT_FRAME
                       ? survey_frame(survey, scan, course, &segment.frame)
                       : COURSE_ENDS;
        }
        hpu_segment_close(&segment);
        if (step != GO_ON)
            break;
    }
    return step == ENOUGH;
}

static void add_stretch(struct hpu_helpers *helpers, const struct cut *from, const struct cut *to)
{
    struct hpu_helper *helper = hpu_alloc(1, sizeof *helper);

    helper->stretch = helpers->course;
    helper->stretch.here = from->place;
    helper->stretch.until = to->place;
    helper->position = from->position;
    helper->end_position = to->position;
    *(helpers->first ? &helpers->last->next : &helpers->first) = helper;
    helpers->last = helper;
}

/* The stretches of one round are equally long, so that the threads end together. */
static void plan_round(struct hpu_helpers *helpers, const struct hpu_scan *scan)
{
    struct survey survey = {0};
    unsigned left = scan->threads;

    helpers->course_ends = !survey_course(&survey, scan, &helpers->course);
    HPU_APPEND(survey.cuts, survey.count, survey.capacity, survey.end);

    const struct cut *from = survey.cuts, *end = &survey.cuts[survey.count - 1];
    for (const struct cut *to = from + 1; to <= end; to++) {
        if (to->frames - from->frames < LEAST_FRAMES ||
            weight_of(scan, from, to) * left < weight_of(scan, from, end))
            continue;
        add_stretch(helpers, from, to);
        from = to;
        left -= left > 1;
    }
    helpers->course.here = end->place;
    hpu_free(survey.cuts);
}

/* On the scan's thread */

static void never_wait(struct hpu_meter *meter, size_t coming_bytes)
{
    (void)meter, (void)coming_bytes;
}

static bool start(struct hpu_helper *helper, struct hpu_scan *scan)
{
    pthread_attr_t attributes;

    if (!hpu_meter_take_spare(HELPER_BYTES))
        return false;
    helper->twin = scan->twin_type->create(scan);
    helper->twin->range = scan->range;
    helper->twin->twin_type = scan->twin_type;
    helper->twin->check = NULL; /* The answer is for the query's own thread. */
    helper->meter.wait = never_wait;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    helper->running = pthread_create(&helper->thread, &attributes, help, helper) == 0;
    pthread_attr_destroy(&attributes);
    if (!helper->running)
        hpu_meter_add(-(ptrdiff_t)HELPER_BYTES);
    return helper->running;
}

static void keep_busy(struct hpu_helpers *helpers, struct hpu_scan *scan)
{
    struct hpu_helper *helper = helpers->first;

    while (helpers->running < scan->threads && helpers->refused < MOST_REFUSED) {
        while (helper && helper->twin)
            helper = helper->next;
        if (helper) {
            if (!start(helper, scan))
                return;
            helpers->running++;
        } else if (helpers->course_ends) {
            return;
        } else {
            plan_round(helpers, scan);
            helper = helpers->first;
        }
    }
}

/* What the thread still holds is the query's from now on. */
static void join(struct hpu_helpers *helpers, struct hpu_helper *helper)
{
    if (!helper->running)
        return;
    pthread_join(helper->thread, NULL);
    helper->running = false;
    helpers->running--;
    hpu_meter_add(helper->meter.bytes - (ptrdiff_t)HELPER_BYTES);
}

static void drop_first(struct hpu_helpers *helpers)
{
    struct hpu_helper *helper = helpers->first;

    helper->dismissed = true;
    join(helpers, helper);
    helpers->first = helper->next;
    if (helper->twin)
        helper->twin->twin_type->destroy(helper->twin);
    hpu_buf_fini(&helper->state);
    hpu_free(helper);
}

void hpu_helpers_dismiss(struct hpu_helpers *helpers)
{
    for (struct hpu_helper *helper = helpers->first; helper; helper = helper->next)
        helper->dismissed = true;
    while (helpers->first)
        drop_first(helpers);
}

static bool is_at_seam(const struct hpu_helper *helper, struct hpu_scan *scan)
{
    struct hpu_buf state = {0};

    pack_state(scan, &state);

    const bool same =
        state.size == helper->state.size && memcmp(state.data, helper->state.data, state.size) == 0;
    hpu_buf_fini(&state);
    return same;
}

static void take_over(struct hpu_scan *scan, struct hpu_scan *twin)
{
    struct hpu_analysis *analysis = scan->analysis;
    struct hpu_fold *fold = analysis->fold, *twin_fold = twin->analysis->fold;

    scan->twin_type->take_over(scan, twin);
    fold->machine = twin_fold->machine;
    hpu_stats_merge(&fold->stats, &twin_fold->stats);
    analysis->position = twin->analysis->position;
    analysis->params = twin->analysis->params;
    analysis->ended = twin->analysis->ended;
    analysis->lost += twin->analysis->lost;
    analysis->losses += twin->analysis->losses;
    scan->range = twin->range;
    scan->extent = twin->extent;
    scan->found.undated += twin->found.undated;
}

/* Returns false while the scan has yet to reach its seam. */
static bool settle_first(struct hpu_helpers *helpers, struct hpu_scan *scan, struct hpu_place here)
{
    struct hpu_helper *helper = helpers->first;

    if (helper->running) {
        join(helpers, helper);
        keep_busy(helpers, scan);
    }

    const bool usable = helper->has_seam && !helper->spoilt;
    if (usable && hpu_place_precedes(here, helper->seam))
        return false;
    if (usable && hpu_place_precedes(here, helper->stretch.until) && is_at_seam(helper, scan)) {
        take_over(scan, helper->twin);
        helpers->taken_to = helper->stretch.until;
        helpers->refused = 0;
        scan->found.shared++;
    } else if (helper->twin) {
        helpers->refused++;
        scan->found.redone++;
    }
    drop_first(helpers);
    return true;
}

static bool is_on_course(const struct hpu_helpers *helpers, const struct hpu_course *course)
{
    const struct hpu_course *planned = &helpers->course;

    return planned->wanted == course->wanted && !hpu_place_precedes(planned->here, course->here) &&
           memcmp(&planned->until, &course->until, sizeof course->until) == 0;
}

bool hpu_helpers_have_folded(struct hpu_helpers *helpers, struct hpu_scan *scan,
                             const struct hpu_course *course)
{
    while (helpers->first && is_on_course(helpers, course) &&
           !hpu_place_precedes(course->here, helpers->taken_to) &&
           !hpu_place_precedes(course->here, helpers->first->stretch.here) &&
           settle_first(helpers, scan, course->here))
        continue;
    return hpu_place_precedes(course->here, helpers->taken_to);
}

void hpu_helpers_send_ahead(struct hpu_helpers *helpers, struct hpu_scan *scan,
                            const struct hpu_course *course)
{
    if (!is_on_course(helpers, course)) {
        hpu_helpers_dismiss(helpers);
        helpers->course = *course;
        helpers->course_ends = false;
    }
    keep_busy(helpers, scan);
}
