/* The HPU fold, behind the interface that all record types share. */
#include "daemon/analysis/analysis.h"
#include "daemon/analysis/checkpoint.h"
#include "daemon/analysis/fold.h"

static void create(struct hpu_analysis *analysis)
{
    analysis->fold = hpu_alloc(1, sizeof(struct hpu_fold));
    hpu_fold_init(analysis->fold, &analysis->params);
}

static void destroy(void *fold)
{
    hpu_fold_fini(fold);
    hpu_free(fold);
}

static void take_records(void *fold, uint64_t position, const void *records, size_t count)
{
    hpu_fold_events(fold, position, records, count);
}

static void take_mark(void *fold, const struct hpu_mark *mark)
{
    hpu_fold_mark(fold, mark);
}

static void pack_totals(const void *fold, struct hpu_buf *buf)
{
    const struct hpu_fold *own = fold;

    hpu_activity_pack(hpu_map_key(hpu_stats_pack(buf, &own->stats), "activity"), &own->activity);
}

static int unpack_totals(void *fold, const msgpack_object *totals, struct hpu_error *err)
{
    struct hpu_fold *own = fold;

    if (hpu_activity_unpack(hpu_get(totals, "activity"), &own->activity, err) < 0)
        return -1;
    return hpu_stats_unpack(totals, &own->stats, err);
}

static void pack_checkpoint(const void *fold, struct hpu_buf *buf)
{
    hpu_checkpoint_pack(buf, &((const struct hpu_fold *)fold)->machine);
}

static bool unpack_checkpoint(void *fold, const msgpack_object *checkpoint)
{
    return hpu_checkpoint_unpack(checkpoint, &((struct hpu_fold *)fold)->machine);
}

static uint64_t *iops_begun(void *fold)
{
    return &((struct hpu_fold *)fold)->machine.iops_begun;
}

const struct hpu_fold_type hpu_event_fold_type = {
    .create = create,
    .destroy = destroy,
    .records = take_records,
    .mark = take_mark,
    .pack_totals = pack_totals,
    .unpack_totals = unpack_totals,
    .pack_checkpoint = pack_checkpoint,
    .unpack_checkpoint = unpack_checkpoint,
    .iops_begun = iops_begun,
};

const struct hpu_machine *hpu_analysis_machine(const struct hpu_analysis *analysis)
{
    const struct hpu_fold *fold = analysis->fold;

    return analysis->type == &hpu_event_fold_type ? &fold->machine : NULL;
}
