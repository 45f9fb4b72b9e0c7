#include "daemon/spans/fold.h"

/* Spans that pass through both parts at a time: few enough to stay in the first-level cache. */
#define TILE ((size_t)256)

static void create(struct hpu_analysis *analysis)
{
    struct hpu_span_fold *fold = analysis->fold = hpu_alloc(1, sizeof *fold);

    fold->writer_texts.limit_bytes = HPU_WRITER_TEXTS_BYTES;
    hpu_ranks_init(&fold->ranks, HPU_LIVE_STEP_LIMITS);
}

struct hpu_writer_texts *hpu_span_fold_follow(struct hpu_analysis *analysis)
{
    struct hpu_span_fold *fold = analysis->fold;

    fold->only_writer_texts = true;
    fold->writer_texts.limit_bytes = HPU_WRITER_TEXTS_REPLAY_BYTES;
    return &fold->writer_texts;
}

static void empty(struct hpu_span_fold *fold)
{
    hpu_writer_texts_fini(&fold->writer_texts);
    hpu_span_groups_fini(&fold->groups);
    hpu_ranks_fini(&fold->ranks);
}

static void destroy(void *fold)
{
    empty(fold);
    hpu_free(fold);
}

static void take_records(void *state, uint64_t position, const void *records, size_t count)
{
    struct hpu_span_fold *fold = state;

    (void)position;
    for (size_t at = 0; at < count && !fold->only_writer_texts; at += TILE) {
        const uint8_t *tile = (const uint8_t *)records + at * sizeof(struct hpu_span);

        hpu_span_groups_add(&fold->groups, &fold->writer_texts, tile, HPU_MIN(TILE, count - at));
        hpu_ranks_add(&fold->ranks, &fold->writer_texts, tile, HPU_MIN(TILE, count - at));
    }
}

static void take_mark(void *state, const struct hpu_mark *mark)
{
    struct hpu_span_fold *fold = state;

    if (mark->kind == HPU_MARK_NAME) {
        hpu_writer_texts_define(&fold->writer_texts, mark->id, mark->text);
        hpu_writer_texts_place(&fold->writer_texts, mark->id, mark->site);
        if (mark->site.rank && !fold->only_writer_texts)
            hpu_ranks_get(&fold->ranks, mark->site.rank); /* It counts even if it has no steps. */
    } else if (mark->kind == HPU_MARK_BREAK) {
        hpu_ranks_break(&fold->ranks);
    }
}

static void pack_totals(const void *fold, struct hpu_buf *buf)
{
    hpu_span_fold_pack(fold, buf);
}

static int unpack_totals(void *fold, const msgpack_object *totals, struct hpu_error *err)
{
    empty(fold);
    hpu_ranks_init(&((struct hpu_span_fold *)fold)->ranks, HPU_LIVE_STEP_LIMITS);
    return hpu_span_fold_unpack(fold, totals, err);
}

const struct hpu_fold_type hpu_span_fold_type = {
    .create = create,
    .destroy = destroy,
    .records = take_records,
    .mark = take_mark,
    .pack_totals = pack_totals,
    .unpack_totals = unpack_totals,
};
