#include "daemon/recorder/reread.h"

#include "daemon/history/summariser.h"
#include "daemon/replay/summary_walk.h"

struct remaking {
    struct hpu_scan scan;
    struct hpu_summariser *summariser;
    struct hpu_shapes *shapes;
    struct hpu_buf found; /* The shapes so far. */
    struct hpu_extent extent;
    uint64_t end;
};

static void on_piece(void *context, const struct hpu_piece *piece)
{
    hpu_summariser_events(((struct remaking *)context)->summariser, piece->records, piece->count);
}

static void on_stretch_step(void *context, enum hpu_scan_step step)
{
    struct remaking *remaking = context;
    struct hpu_scan *scan = &remaking->scan;
    struct hpu_summariser *summariser = remaking->summariser;

    hpu_scan_drive(scan, step, &summariser->gatherer);
    if (step == HPU_SCAN_FRAME_BEGINS)
        return;
    if (step == HPU_SCAN_JUMPED || scan->muted) {
        hpu_stretch_free(hpu_summariser_cut(summariser));
        summariser->words.size = 0;
        return;
    }
    hpu_shapes_dequeue(remaking->shapes, &summariser->words, &remaking->found);
    hpu_extent_append(&remaking->extent, &scan->extent);
    if ((scan->stop = hpu_summariser_is_full(summariser)))
        remaking->end = scan->next_offset;
}

struct hpu_stretch *hpu_reread_stretch(const struct hpu_archive *archive, uint64_t number,
                                       struct hpu_cursor cursor, uint64_t end,
                                       struct hpu_shapes *shapes, struct hpu_error *err)
{
    struct remaking remaking = {
        .shapes = shapes,
        .extent = {.position = cursor.position,
                   .end_position = cursor.position,
                   .wall_ns = HPU_NONE,
                   .min_time = HPU_NONE},
        .end = end,
    };
    struct hpu_scan *scan = &remaking.scan;
    struct hpu_stretch *stretch = NULL;

    hpu_scan_open(scan, archive->directory, (struct hpu_place){number, end}, HPU_RECORD_EVENT);
    remaking.summariser = hpu_summariser_new(scan->analysis);
    scan->context = &remaking;
    scan->piece = on_piece;
    scan->step = on_stretch_step;
    scan->done = (struct hpu_place){number, cursor.offset};
    scan->unsettled = cursor.unsettled;
    if (hpu_scan_walk(scan, err) == 0) {
        hpu_shapes_dequeue(shapes, &remaking.summariser->words, &remaking.found);
        stretch = hpu_summariser_cut(remaking.summariser);
        stretch->begin = cursor.offset;
        stretch->end = remaking.end;
        stretch->extent = remaking.extent;
        stretch->flaws = scan->flaws;
        stretch->records.shapes = remaking.found;
        if (!scan->stop && !scan->reached_end) /* It found nothing to fold. */
            stretch->unsettled = cursor.unsettled;
    } else {
        hpu_buf_fini(&remaking.found);
    }
    hpu_summariser_free(remaking.summariser);
    hpu_scan_fini(scan);
    return stretch;
}

struct following {
    struct hpu_scan scan;
    struct hpu_gatherer gatherer;
    uint64_t position;
    hpu_record_visitor *visit;
    void *context;
};

static void on_settled(void *context, struct hpu_iop_record *record, const uint32_t *words)
{
    const struct following *following = context;

    (void)words;
    if (!following->scan.muted)
        following->visit(following->context, record);
}

static void on_following_step(void *context, enum hpu_scan_step step)
{
    struct following *following = context;
    struct hpu_scan *scan = &following->scan;

    hpu_scan_drive(scan, step, &following->gatherer);
    scan->stop = step == HPU_SCAN_FRAME_ENDS && !scan->muted &&
                 hpu_gatherer_unsettled(&following->gatherer, HPU_NONE) >= following->position;
}

int hpu_reread_unsettled(const struct hpu_archive *archive, uint64_t number,
                         struct hpu_cursor cursor, hpu_record_visitor *visit, void *context,
                         struct hpu_error *err)
{
    struct following following = {.position = cursor.position, .visit = visit, .context = context};
    struct hpu_scan *scan = &following.scan;

    hpu_scan_open(scan, archive->directory, hpu_archive_end(archive), HPU_RECORD_EVENT);

    struct hpu_fold *fold = scan->analysis->fold;
    const struct hpu_observer observer = hpu_gatherer_observer(&following.gatherer);

    following.gatherer =
        (struct hpu_gatherer){.fold = fold, .context = &following, .settled = on_settled};
    fold->observer = &observer;
    scan->context = &following;
    scan->step = on_following_step;
    scan->done = (struct hpu_place){number + 1, 0};
    scan->unsettled = cursor.unsettled;

    int result = hpu_scan_walk(scan, err);
    if (result == 0 && scan->reached_end) {
        HPU_EACH_SLOT (slot, &fold->machine)
            observer.iop(observer.context, &fold->machine.iops[slot]);
        hpu_gatherer_settle_all(&following.gatherer);
    }
    hpu_gatherer_clear(&following.gatherer);
    hpu_scan_fini(scan);
    return result;
}
