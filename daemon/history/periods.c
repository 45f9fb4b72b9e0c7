#include "daemon/history/periods.h"

#include "daemon/analysis/clocks.h"

/* A kind is interned as its two numbers, its label with a terminator, and its operation. Kind 0 is
 * HPU_NO_KIND. */
#define KIND_HEAD (2 * sizeof(uint64_t))
#define USE_FIELDS (2 * HPU_USES + 1) /* Two more may follow. */

/* The fields that simply add up, in their stored order. */
static const size_t offsets[] = {
    offsetof(struct hpu_iop_sums, incomplete),
    offsetof(struct hpu_iop_sums, pbs),
    offsetof(struct hpu_iop_sums, batches),
    offsetof(struct hpu_iop_sums, timeouts),
    offsetof(struct hpu_iop_sums, incomplete_timeouts),
    offsetof(struct hpu_iop_sums, members),
    offsetof(struct hpu_iop_sums, places),
    offsetof(struct hpu_iop_sums, timeout_lost),
    offsetof(struct hpu_iop_sums, busy),
    offsetof(struct hpu_iop_sums, lost),
};

static uint64_t *sum_of(const struct hpu_iop_sums *sums, size_t index)
{
    return (uint64_t *)((char *)sums + offsets[index]);
}

static void note_slowest(struct hpu_iop_sums *sums, uint64_t span, uint64_t number)
{
    if (sums->spans.count == 0 || span > sums->spans.max ||
        (span == sums->spans.max && number < sums->slowest))
        sums->slowest = number;
}

void hpu_iop_sums_add(struct hpu_iop_sums *sums, const struct hpu_iop_record *record)
{
    const struct hpu_iop *iop = &record->iop;

    sums->lost += record->lost;
    if (record->lost > 0)
        return;
    if (hpu_iop_complete(iop)) {
        note_slowest(sums, hpu_iop_span(iop), iop->number);
        hpu_histogram_add(&sums->spans, hpu_iop_span(iop));
    } else {
        sums->incomplete++;
        sums->incomplete_timeouts += iop->timeouts;
    }
    sums->pbs += iop->pbs;
    sums->batches += iop->batches;
    sums->timeouts += iop->timeouts;
    sums->members += iop->members;
    sums->places += iop->places;
    sums->timeout_lost += iop->timeout_lost;
}

void hpu_iop_sums_merge(struct hpu_iop_sums *into, const struct hpu_iop_sums *other)
{
    if (other->spans.count > 0)
        note_slowest(into, other->spans.max, other->slowest);
    hpu_histogram_merge(&into->spans, &other->spans);
    for (size_t i = 0; i < HPU_COUNT(offsets); i++)
        *sum_of(into, i) += *sum_of(other, i);
    hpu_uses_add(&into->cycles, &other->cycles);
    hpu_uses_add(&into->dated, &other->dated);
    into->unmeasured += other->unmeasured;
    into->unseen_iops += other->unseen_iops;
    into->unseen_pbs += other->unseen_pbs;
}

struct hpu_iop_sums hpu_iop_sums_retimed(const struct hpu_iop_sums *sums, double ratio)
{
    struct hpu_iop_sums retimed = *sums;

    retimed.spans = (struct hpu_histogram){0};
    hpu_histogram_merge_retimed(&retimed.spans, &sums->spans, ratio);
    retimed.timeout_lost = hpu_retime(sums->timeout_lost, ratio);
    retimed.cycles =
        hpu_uses_fitted(&sums->cycles, hpu_retime(hpu_uses_total(&sums->cycles), ratio));
    return retimed;
}

void hpu_periods_fini(struct hpu_periods *periods)
{
    for (size_t i = 0; i < periods->count; i++)
        hpu_histogram_fini(&periods->cells[i].sums.spans);
    hpu_free(periods->cells);
    hpu_hash_index_fini(&periods->index);
    hpu_text_table_fini(&periods->kinds);
    *periods = (struct hpu_periods){0};
}

static struct hpu_iop_kind kind_of(const struct hpu_periods *periods, uint32_t id)
{
    const char *text = hpu_text_table_text(&periods->kinds, id).data;
    uint64_t head[2];

    if (id == 0)
        return HPU_NO_KIND;
    memcpy(head, text, KIND_HEAD);
    return (struct hpu_iop_kind){.fingerprint = head[0],
                                 .family = head[1],
                                 .label = text + KIND_HEAD,
                                 .operation = strchr(text + KIND_HEAD, '\0') + 1};
}

struct hpu_iop_kind hpu_periods_kind(const struct hpu_periods *periods, const struct hpu_cell *cell)
{
    return kind_of(periods, cell->kind);
}

static bool is_no_kind(struct hpu_iop_kind kind)
{
    return (kind.fingerprint & kind.family) == HPU_NONE && !*kind.label;
}

/* HPU_NO_ITEM if it is new and not to be added. */
static uint32_t id_of(struct hpu_periods *periods, struct hpu_iop_kind kind, bool add)
{
    char text[KIND_HEAD + HPU_LABEL_SIZE + HPU_OPERATION_SIZE];

    if (is_no_kind(kind))
        return 0;
    memcpy(text, (uint64_t[]){kind.fingerprint, kind.family}, KIND_HEAD);

    const char *end = stpcpy(stpcpy(text + KIND_HEAD, kind.label) + 1, kind.operation);
    const struct hpu_text key = {text, (size_t)(end - text)};
    const uint32_t id = hpu_text_table_find(&periods->kinds, key);
    return id ? id : add ? hpu_text_table_add(&periods->kinds, key) : HPU_NO_ITEM;
}

static struct hpu_cell *find(struct hpu_periods *periods, uint64_t start, uint32_t kind, bool add)
{
    const uint32_t hash = hpu_hash_pair(start + periods->clock_hz, kind);
    uint32_t at;

    for (uint32_t probes = 0;
         (at = hpu_hash_index_next(&periods->index, hash, &probes)) != HPU_NO_ITEM;)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no cells, no entry in the index. */
        if (periods->cells[at].start == start && periods->cells[at].kind == kind &&
            periods->cells[at].clock_hz == periods->clock_hz)
            return &periods->cells[at];
    if (!add)
        return NULL;
    periods->cells =
        hpu_grow(periods->cells, &periods->capacity, periods->count + 1, sizeof *periods->cells);
    hpu_hash_index_add(&periods->index, hash, (uint32_t)periods->count);
    periods->cells[periods->count] =
        (struct hpu_cell){.start = start, .clock_hz = periods->clock_hz, .kind = kind};
    return &periods->cells[periods->count++];
}

/* NULL if the period has `limit` kinds without this one. */
static struct hpu_cell *find_room(struct hpu_periods *periods, uint64_t start,
                                  struct hpu_iop_kind kind, uint32_t limit)
{
    const uint32_t id = id_of(periods, kind, false);
    struct hpu_cell *cell = id == HPU_NO_ITEM ? NULL : find(periods, start, id, id == 0);

    if (cell)
        return cell;
    if (limit > 0) {
        uint32_t *siblings = &find(periods, start, 0, true)->siblings;

        if (*siblings >= limit)
            return NULL;
        ++*siblings;
    }
    return find(periods, start, id_of(periods, kind, true), true);
}

struct hpu_iop_sums *hpu_periods_at(struct hpu_periods *periods, uint64_t moment,
                                    struct hpu_iop_kind kind, uint64_t iops)
{
    const struct hpu_cell *latest = periods->latest ? &periods->cells[periods->latest - 1] : NULL;
    const uint64_t start = latest && moment - latest->start < periods->length
                               ? latest->start
                               : moment - moment % periods->length;
    const uint32_t limit = periods->kind_limit;

    if (latest && latest->start == start && latest->kind == 0 && is_no_kind(kind) &&
        latest->clock_hz == periods->clock_hz)
        return &periods->cells[periods->latest - 1].sums;

    struct hpu_cell *cell =
        find_room(periods, start, kind, kind.fingerprint == HPU_NONE ? limit : limit / 2);

    if (!cell) {
        periods->blurred += iops;
        kind.fingerprint = HPU_NONE;
        cell = find_room(periods, start, kind, limit);
    }
    if (!cell)
        cell = find(periods, start, 0, true);
    periods->latest = (uint32_t)(cell - periods->cells) + 1;
    return &cell->sums;
}

void hpu_periods_add_busy(struct hpu_periods *periods, struct hpu_iop_kind kind, uint64_t from,
                          uint64_t to)
{
    while (from < to) {
        struct hpu_iop_sums *sums = hpu_periods_at(periods, from, kind, 0);
        const uint64_t left = periods->length - (from - periods->cells[periods->latest - 1].start);
        const uint64_t part = HPU_MIN(left, to - from);

        sums->busy += part;
        from += part;
    }
}

void hpu_periods_merge(struct hpu_periods *periods, const struct hpu_periods *other)
{
    periods->blurred += other->blurred;
    for (size_t i = 0; i < other->count; i++) {
        const struct hpu_cell *cell = &other->cells[i];

        periods->clock_hz = cell->clock_hz;
        if (!hpu_iop_sums_is_empty(&cell->sums))
            hpu_iop_sums_merge(hpu_periods_at(periods, cell->start, kind_of(other, cell->kind),
                                              hpu_iop_sums_iops(&cell->sums)),
                               &cell->sums);
    }
}

void hpu_periods_coarsen(struct hpu_periods *periods, uint64_t length, uint32_t kind_limit)
{
    struct hpu_periods coarse = {.length = length, .kind_limit = kind_limit};

    hpu_periods_merge(&coarse, periods);
    hpu_periods_fini(periods);
    *periods = coarse;
}

static void pack_uses(struct hpu_buf *buf, const struct hpu_iop_sums *sums)
{
    hpu_pack_array(buf, USE_FIELDS + (sums->unseen_iops ? 2 : 0));
    for (enum hpu_use use = 0; use < HPU_USES; use++) {
        hpu_pack_uint(buf, sums->cycles.time[use]);
        hpu_pack_uint(buf, sums->dated.time[use]);
    }
    hpu_pack_uint(buf, sums->unmeasured);
    if (sums->unseen_iops) {
        hpu_pack_uint(buf, sums->unseen_iops);
        hpu_pack_uint(buf, sums->unseen_pbs);
    }
}

/* A cell of version 1 has no `list`, and tells only for how long IOps were open. */
static bool unpack_uses(const msgpack_object *list, struct hpu_iop_sums *sums)
{
    uint64_t n[USE_FIELDS + 2] = {0};

    if (!list) {
        sums->dated.time[HPU_USE_UNKNOWN] = sums->busy;
        sums->unmeasured = hpu_iop_sums_iops(sums);
        return true;
    }
    if (!hpu_unpack_uints(list, n, USE_FIELDS + 2) && !hpu_unpack_uints(list, n, USE_FIELDS))
        return false;
    for (size_t use = 0; use < HPU_USES; use++) {
        sums->cycles.time[use] = n[2 * use];
        sums->dated.time[use] = n[2 * use + 1];
    }
    sums->unmeasured = n[USE_FIELDS - 1];
    sums->unseen_iops = n[USE_FIELDS];
    sums->unseen_pbs = n[USE_FIELDS + 1];
    return true;
}

void hpu_periods_pack(struct hpu_map map, const struct hpu_periods *periods)
{
    struct hpu_buf *buf = map.buf;
    size_t used = 0;

    hpu_map_uint(map, "length", periods->length);
    hpu_map_uint(map, "blurred", periods->blurred);
    hpu_pack_array(hpu_map_key(map, "kinds"), periods->kinds.count);
    for (uint32_t id = 1; id <= periods->kinds.count; id++) {
        const struct hpu_iop_kind kind = kind_of(periods, id);

        hpu_pack_array(buf, 4);
        hpu_pack_uint(buf, kind.fingerprint);
        hpu_pack_uint(buf, kind.family);
        hpu_pack_text(buf, hpu_text_of(kind.label));
        hpu_pack_text(buf, hpu_text_of(kind.operation));
    }
    for (size_t i = 0; i < periods->count; i++)
        used += !hpu_iop_sums_is_empty(&periods->cells[i].sums);
    hpu_pack_array(hpu_map_key(map, "cells"), used);
    for (size_t i = 0; i < periods->count; i++) {
        const struct hpu_cell *cell = &periods->cells[i];

        if (hpu_iop_sums_is_empty(&cell->sums))
            continue;
        hpu_pack_array(buf, 6 + HPU_COUNT(offsets));
        hpu_pack_uint(buf, cell->start / periods->length);
        hpu_pack_uint(buf, cell->kind);
        hpu_pack_uint(buf, cell->sums.slowest);
        for (size_t sum = 0; sum < HPU_COUNT(offsets); sum++)
            hpu_pack_uint(buf, *sum_of(&cell->sums, sum));
        hpu_histogram_pack(buf, &cell->sums.spans, NULL);
        hpu_pack_uint(buf, cell->clock_hz);
        pack_uses(buf, &cell->sums);
    }
}

static bool unpack_text(const msgpack_object *entry, size_t index, char *out, size_t size)
{
    const msgpack_object *item = &entry->via.array.ptr[index];

    if (item->type == MSGPACK_OBJECT_STR)
        hpu_text_copy(out, size, (struct hpu_text){item->via.str.ptr, item->via.str.size});
    return item->type == MSGPACK_OBJECT_STR;
}

static bool unpack_kind(const msgpack_object *entry, struct hpu_periods *periods)
{
    const uint32_t expected = periods->kinds.count + 1;
    char label[HPU_LABEL_SIZE], operation[HPU_OPERATION_SIZE] = "";
    uint64_t n[2];

    if (!hpu_unpack_uints(entry, n, 2) || entry->via.array.size < 3 ||
        !unpack_text(entry, 2, label, sizeof label) ||
        (entry->via.array.size > 3 && !unpack_text(entry, 3, operation, sizeof operation)))
        return false;

    const struct hpu_iop_kind kind = {
        .fingerprint = n[0], .family = n[1], .label = label, .operation = operation};
    return id_of(periods, kind, true) == expected;
}

static bool unpack_cell(const msgpack_object *entry, struct hpu_periods *periods)
{
    uint64_t n[3 + HPU_COUNT(offsets)];

    if (!hpu_unpack_uints(entry, n, HPU_COUNT(n)) || entry->via.array.size <= HPU_COUNT(n) ||
        n[1] > periods->kinds.count)
        return false;

    const msgpack_object *clock = &entry->via.array.ptr[HPU_COUNT(n) + 1];
    periods->clock_hz =
        entry->via.array.size > HPU_COUNT(n) + 1 && clock->type == MSGPACK_OBJECT_POSITIVE_INTEGER
            ? clock->via.u64
            : 0;

    struct hpu_iop_sums *sums = &find(periods, n[0] * periods->length, (uint32_t)n[1], true)->sums;
    sums->slowest = n[2];
    for (size_t sum = 0; sum < HPU_COUNT(offsets); sum++)
        *sum_of(sums, sum) = n[3 + sum];
    return hpu_histogram_unpack(&entry->via.array.ptr[HPU_COUNT(n)], &sums->spans) &&
           unpack_uses(entry->via.array.size > HPU_COUNT(n) + 2 ? clock + 1 : NULL, sums);
}

int hpu_periods_unpack(const msgpack_object *map, struct hpu_periods *periods,
                       struct hpu_error *err)
{
    msgpack_object_array kinds = {0}, cells = {0};

    if (hpu_get_uint(map, "length", &periods->length, err) < 0 ||
        hpu_get_uint(map, "blurred", &periods->blurred, err) < 0 ||
        hpu_get_array(map, "kinds", &kinds, err) < 0 ||
        hpu_get_array(map, "cells", &cells, err) < 0)
        return -1;

    bool sound = periods->length > 0;
    for (size_t i = 0; sound && i < kinds.size; i++)
        sound = unpack_kind(&kinds.ptr[i], periods);
    for (size_t i = 0; sound && i < cells.size; i++)
        sound = unpack_cell(&cells.ptr[i], periods);
    return sound ? 0 : hpu_fail(err, "its periods are malformed");
}
