#include "daemon/recorder/outliers.h"

#include "base/clock.h"
#include "daemon/replay/scan.h"

#define DAY_NS (86400 * HPU_SECOND)
#define SLOWEST_A_DAY 4
#define STALLS_A_DAY 2
#define STREAM_LIMIT 2560 /* All six for more than a year. */
/* Events kept on either side, for the instructions of its neighbours in the pool. */
#define MARGIN 1024

static bool are_rivals(const struct hpu_outlier *a, const struct hpu_outlier *b)
{
    return a->day == b->day && a->stall == b->stall;
}

static size_t places_for(const struct hpu_outlier *outlier)
{
    return outlier->stall ? STALLS_A_DAY : SLOWEST_A_DAY;
}

/* How many of its rivals in a list beat it. Of two that are as slow, the earlier wins. */
static size_t rank_in(const struct hpu_outlier *list, size_t count, const struct hpu_outlier *own)
{
    size_t rank = 0;

    for (size_t i = count; i-- > 0 && rank < places_for(own);)
        rank += are_rivals(&list[i], own) &&
                (list[i].span > own->span || (list[i].span == own->span && list[i].iop < own->iop));
    return rank;
}

/* A rival that has no place in the list any more; `count` if there is none. */
static size_t find_displaced(const struct hpu_outlier *list, size_t count,
                             const struct hpu_outlier *winner)
{
    size_t at = 0;

    while (at < count && !(are_rivals(&list[at], winner) &&
                           rank_in(list, count, &list[at]) >= places_for(winner)))
        at++;
    return at;
}

void hpu_outlier_candidates_add(void *context, const struct hpu_iop_record *record)
{
    struct hpu_outlier_candidates *candidates = context;
    const struct hpu_iop *iop = &record->iop;
    const struct hpu_outlier entry = {.iop = iop->number,
                                      .day = record->at_ns / DAY_NS,
                                      .span = record->busy_to - iop->start,
                                      .stall = iop->end == HPU_NONE,
                                      .position = iop->position,
                                      .end_position = record->end_position};

    /* An event mostly takes less than two bytes, so more than these would not fit. */
    if (record->lost > 0 || record->provisional || iop->start == HPU_NONE ||
        (iop->headless && !entry.stall) || entry.position < candidates->position ||
        entry.position >= candidates->end_position ||
        entry.end_position - entry.position + 2 * MARGIN > candidates->share / 4 ||
        rank_in(candidates->entries, candidates->count, &entry) >= places_for(&entry))
        return;
    HPU_APPEND(candidates->entries, candidates->count, candidates->capacity, entry);

    size_t out = find_displaced(candidates->entries, candidates->count, &entry);
    if (out < candidates->count || candidates->count > STREAM_LIMIT) {
        out = out < candidates->count ? out : 0;
        memmove(candidates->entries + out, candidates->entries + out + 1,
                (--candidates->count - out) * sizeof entry);
    }
}

static void drop(struct hpu_archive *archive, size_t index)
{
    struct hpu_outlier *outlier = &archive->outliers[index];

    hpu_archive_remove(archive, outlier->iop, HPU_OUTLIER_SUFFIX, outlier->size);
    memmove(outlier, outlier + 1, (--archive->outlier_count - index) * sizeof *outlier);
}

/* One that cannot be read has no span, and is the first to go. */
void hpu_outliers_load(struct hpu_archive *archive)
{
    struct hpu_codec codec = {0};
    struct hpu_error ignored;
    uint64_t *numbers;
    size_t count;

    hpu_list_numbered(archive->directory, HPU_OUTLIER_SUFFIX, &numbers, &count, &ignored);
    for (size_t i = 0; i < count; i++) {
        struct hpu_outlier outlier = {.iop = numbers[i]};
        struct hpu_segment file;
        const msgpack_object *map;

        if (hpu_segment_open_path(
                &file, hpu_numbered_path(archive->directory, numbers[i], HPU_OUTLIER_SUFFIX),
                UINT64_MAX, &ignored) == 0 &&
            hpu_segment_next(&file, &ignored) == HPU_SEGMENT_FRAME &&
            hpu_segment_map(&file, &codec, &map, &ignored) == 0) {
            hpu_get_uint(map, "day", &outlier.day, &ignored);
            hpu_get_uint(map, "span", &outlier.span, &ignored);
            hpu_get_bool(map, "stall", &outlier.stall, &ignored);
        }
        archive->derived_bytes += outlier.size = file.size;
        hpu_segment_close(&file);
        HPU_APPEND(archive->outliers, archive->outlier_count, archive->outlier_capacity, outlier);
    }
    hpu_codec_fini(&codec);
    hpu_free(numbers);
}

/* An outlier's capture in the making: a checkpoint made just before it, and the frames from there,
 * cut to size. */
struct copy {
    struct hpu_scan scan;
    const struct hpu_outlier *outlier;
    struct hpu_codec *codec;
    uint64_t end_position;
    struct hpu_extent whole, frame;
    struct hpu_buf records, marks, out;
};

static void put_map(struct copy *copy, enum hpu_frame_type type, struct hpu_buf *map)
{
    struct hpu_frame frame = {
        .type = (uint8_t)type, .record_type = HPU_RECORD_EVENT, .extent = copy->whole};

    hpu_frame_write_map(copy->codec, &frame, map, &copy->out);
    hpu_buf_fini(map);
}

static void begin_if_due(struct copy *copy)
{
    struct hpu_scan *scan = &copy->scan;
    const uint64_t position = scan->analysis->position, iops = hpu_analysis_iops(scan->analysis);
    struct hpu_buf payload = {0};

    if (copy->out.size > 0 || position < scan->pause)
        return;
    copy->frame = copy->whole = (struct hpu_extent){.position = position,
                                                    .end_position = position,
                                                    .iops = iops,
                                                    .end_iops = iops,
                                                    .wall_ns = HPU_NONE,
                                                    .min_time = HPU_NONE};

    struct hpu_map begin = hpu_pack_map(&payload);
    hpu_params_pack(begin, &scan->analysis->params);
    hpu_map_uint(begin, "day", copy->outlier->day);
    hpu_map_uint(begin, "span", copy->outlier->span);
    hpu_map_bool(begin, "stall", copy->outlier->stall);
    put_map(copy, HPU_FRAME_BEGIN, &payload);
    hpu_analysis_pack_checkpoint(scan->analysis, hpu_pack_map(&payload));
    put_map(copy, HPU_FRAME_CHECKPOINT, &payload);
    scan->pause = copy->end_position;
}

static void put_records(struct copy *copy)
{
    const struct hpu_scan *scan = &copy->scan;
    struct hpu_frame frame = {
        .type = HPU_FRAME_RECORDS, .record_type = HPU_RECORD_EVENT, .extent = copy->frame};

    frame.extent.end_position =
        frame.extent.position + copy->records.size / sizeof(struct hpu_event);
    frame.extent.end_iops = hpu_analysis_iops(scan->analysis);
    frame.extent.wall_ns = scan->extent.wall_ns;
    frame.extent.end_wall_ns = scan->extent.end_wall_ns;
    if (copy->records.size == 0 && copy->marks.size == 0)
        return;
    hpu_frame_write_records(copy->codec, &frame, copy->records.data, &copy->marks, &copy->out);
    hpu_extent_append(&copy->whole, &frame.extent);
    copy->frame =
        (struct hpu_extent){.position = frame.extent.end_position, .iops = frame.extent.end_iops};
    copy->records.size = copy->marks.size = 0;
}

static void on_piece(void *context, const struct hpu_piece *piece)
{
    struct copy *copy = context;
    struct hpu_scan *scan = &copy->scan;

    if (copy->out.size == 0) {
        begin_if_due(copy);
    } else if (!scan->stop) {
        hpu_buf_append(&copy->records, piece->records, piece->count * sizeof(struct hpu_event));
        if (piece->count == 0)
            hpu_frame_add_mark(&copy->marks, copy->records.size / sizeof(struct hpu_event),
                               &piece->mark);
        if ((scan->stop = scan->analysis->position >= copy->end_position))
            put_records(copy);
    }
}

static void on_step(void *context, enum hpu_scan_step step)
{
    struct copy *copy = context;

    if (step == HPU_SCAN_FRAME_BEGINS)
        begin_if_due(copy);
    else if (step == HPU_SCAN_FRAME_ENDS && copy->out.size > 0)
        put_records(copy);
}

/* One that takes more than half of the share is left out: being slow, it would outlast all the
 * others, and might then have to go itself. */
static int keep(struct hpu_archive *archive, struct hpu_codec *codec, struct hpu_outlier outlier,
                uint64_t share, struct hpu_error *err)
{
    struct copy copy = {
        .outlier = &outlier, .codec = codec, .end_position = outlier.end_position + MARGIN};
    struct hpu_scan *scan = &copy.scan;

    hpu_scan_open(scan, archive->directory, hpu_archive_end(archive), HPU_RECORD_EVENT);
    scan->context = &copy;
    scan->piece = on_piece;
    scan->step = on_step;
    scan->done = (struct hpu_place){.segment = HPU_NONE};
    scan->unsettled = scan->pause = outlier.position - HPU_MIN(outlier.position, MARGIN);

    int result = hpu_scan_walk(scan, err);
    if (result == 0 && copy.out.size > 0 && copy.out.size <= share / 2) {
        put_map(&copy, HPU_FRAME_END, &(struct hpu_buf){0});
        outlier.size = copy.out.size;
        result = hpu_archive_put(archive, outlier.iop, HPU_OUTLIER_SUFFIX, &copy.out, 0, err);
    }
    if (result == 0 && outlier.size > 0)
        HPU_APPEND(archive->outliers, archive->outlier_count, archive->outlier_capacity, outlier);
    hpu_scan_fini(scan);
    hpu_buf_fini(&copy.records);
    hpu_buf_fini(&copy.marks);
    hpu_buf_fini(&copy.out);
    return result;
}

static bool is_kept(const struct hpu_archive *archive, uint64_t iop)
{
    for (size_t i = archive->outlier_count; i-- > 0;)
        if (archive->outliers[i].iop == iop)
            return true;
    return false;
}

struct standing {
    size_t rank;
    uint64_t span;
};

static struct standing standing_of(const struct hpu_archive *archive, size_t index)
{
    /* Rivals were kept at about the same time. */
    const size_t from = index - HPU_MIN(index, 16),
                 to = HPU_MIN(index + 16, archive->outlier_count);
    const struct hpu_outlier *own = &archive->outliers[index];

    return (struct standing){.rank = rank_in(archive->outliers + from, to - from, own),
                             .span = own->span};
}

/* Every day's fourth goes before any third, and so on. Among equals the quickest goes, so that a
 * spike outlasts the slowest of an ordinary day. */
static bool goes_before(struct standing a, struct standing b)
{
    return a.rank != b.rank ? a.rank > b.rank : a.span < b.span;
}

/* Whether those that would outlast it fill the share. Its copy would cost a replay and a sync, and
 * be dropped at once. */
static bool finds_no_room(const struct hpu_archive *archive,
                          const struct hpu_outlier_candidates *candidates,
                          const struct hpu_outlier *entry)
{
    const struct standing own = {.rank = rank_in(candidates->entries, candidates->count, entry),
                                 .span = entry->span};
    uint64_t bytes = 0, smallest = UINT64_MAX;

    for (size_t i = 0; i < archive->outlier_count; i++) {
        const struct hpu_outlier *other = &archive->outliers[i];

        if (other->span > 0 && goes_before(own, standing_of(archive, i))) {
            bytes += other->size;
            smallest = HPU_MIN(smallest, other->size);
        }
    }
    return bytes > 0 && bytes + smallest > candidates->share;
}

int hpu_outliers_add(struct hpu_archive *archive, struct hpu_codec *codec,
                     struct hpu_outlier_candidates *candidates, struct hpu_error *err)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < candidates->count; i++) {
        const struct hpu_outlier *entry = &candidates->entries[i];

        if (rank_in(archive->outliers, archive->outlier_count, entry) >= places_for(entry) ||
            is_kept(archive, entry->iop) || finds_no_room(archive, candidates, entry))
            continue;
        result = keep(archive, codec, *entry, candidates->share, err);

        size_t out = find_displaced(archive->outliers, archive->outlier_count, entry);
        if (out < archive->outlier_count)
            drop(archive, out);
    }
    hpu_free(candidates->entries);
    return result;
}

void hpu_outliers_remove_all(struct hpu_archive *archive)
{
    while (archive->outlier_count > 0)
        drop(archive, archive->outlier_count - 1);
}

static size_t find_least(const struct hpu_archive *archive)
{
    size_t least = 0;
    struct standing lowest = {.span = UINT64_MAX};

    for (size_t i = 0; i < archive->outlier_count; i++) {
        const struct standing standing = standing_of(archive, i);

        if (standing.span == 0)
            return i;
        if (goes_before(standing, lowest)) {
            least = i;
            lowest = standing;
        }
    }
    return least;
}

void hpu_outliers_enforce(struct hpu_archive *archives, uint64_t share)
{
    for (;;) {
        struct hpu_archive *largest = NULL;
        uint64_t total = 0, most = 0;

        for (struct hpu_archive *archive = archives; archive; archive = archive->next) {
            uint64_t bytes = 0;

            while (archive->outlier_count > STREAM_LIMIT)
                drop(archive, find_least(archive));
            for (size_t i = 0; i < archive->outlier_count; i++)
                bytes += archive->outliers[i].size;
            total += bytes;
            largest = bytes > most ? archive : largest;
            most = HPU_MAX(most, bytes);
        }
        if (!largest || total <= share)
            return;
        drop(largest, find_least(largest));
    }
}
