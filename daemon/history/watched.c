#include "daemon/history/watched.h"

/* The index of the first part that ends at `moment` or later. */
static size_t find(const struct hpu_watched_set *watched, uint64_t moment)
{
    size_t low = 0, high = watched->count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (watched->parts[middle].to < moment)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts `count` parts in place of those from `first` to before `end`. */
static void replace(struct hpu_watched_set *watched, size_t first, size_t end,
                    const struct hpu_watched_part *parts, size_t count)
{
    watched->parts =
        hpu_grow(watched->parts, &watched->capacity, watched->count + count + 1, sizeof *parts);
    memmove(watched->parts + first + count, watched->parts + end,
            (watched->count - end) * sizeof *parts);
    memcpy(watched->parts + first, parts, count * sizeof *parts);
    watched->count += count - (end - first);
}

void hpu_watched_add(struct hpu_watched_set *watched, uint64_t from, uint64_t to)
{
    struct hpu_watched_part joined = {.from = from, .to = to};
    const size_t first = find(watched, from);
    size_t end = first;

    if (from >= to)
        return;
    for (; end < watched->count && watched->parts[end].from <= to; end++) {
        joined.from = HPU_MIN(joined.from, watched->parts[end].from);
        joined.to = HPU_MAX(joined.to, watched->parts[end].to);
    }
    replace(watched, first, end, &joined, 1);
}

static void take_away(struct hpu_watched_set *watched, uint64_t from, uint64_t to)
{
    struct hpu_watched_part rest[2];
    const size_t first = find(watched, from);
    size_t end = first, count = 0;

    while (end < watched->count && watched->parts[end].from < to)
        end++;
    if (from >= to || end == first)
        return;
    if (watched->parts[first].from < from)
        rest[count++] = (struct hpu_watched_part){.from = watched->parts[first].from, .to = from};
    if (watched->parts[end - 1].to > to)
        rest[count++] = (struct hpu_watched_part){.from = to, .to = watched->parts[end - 1].to};
    replace(watched, first, end, rest, count);
}

void hpu_watched_see(struct hpu_watched_set *watched, uint64_t from, uint64_t to)
{
    if (from < watched->known_from)
        hpu_watched_add(watched, from, HPU_MIN(to, watched->known_from));
}

void hpu_watched_init(struct hpu_watched_set *watched, const struct hpu_incidents *log,
                      uint64_t now_ns, bool loaded)
{
    const struct hpu_incident *latest = hpu_incidents_latest(log, HPU_INCIDENT_PRESENCE);

    *watched = (struct hpu_watched_set){.known_from = log->known_from_ns};
    for (size_t i = 0; i < log->count; i++) {
        const struct hpu_incident *entry = &log->items[i];

        if (entry->kind == HPU_INCIDENT_RECORDING ||
            (entry->kind == HPU_INCIDENT_PRESENCE && entry->count == 0 && !loaded))
            hpu_watched_add(watched, entry->from_ns,
                            HPU_MAX(entry->to_ns, entry == latest ? now_ns : 0));
    }
    for (size_t i = 0; i < log->count; i++)
        if (log->items[i].kind == HPU_INCIDENT_LOSS)
            take_away(watched, log->items[i].from_ns, log->items[i].to_ns);
    take_away(watched, 0, watched->known_from);
}

void hpu_watched_fini(struct hpu_watched_set *watched)
{
    hpu_free(watched->parts);
    *watched = (struct hpu_watched_set){0};
}

uint64_t hpu_watched_time(const struct hpu_watched_set *watched, uint64_t from, uint64_t to)
{
    uint64_t time = 0;

    for (size_t i = find(watched, from);
         from < to && i < watched->count && watched->parts[i].from < to; i++)
        time += HPU_MIN(to, watched->parts[i].to) - HPU_MAX(from, watched->parts[i].from);
    return time;
}

void hpu_watched_add_busy(const struct hpu_watched_set *watched, struct hpu_periods *periods,
                          struct hpu_iop_kind kind, uint64_t from, uint64_t to)
{
    hpu_periods_add_busy(periods, kind, from, HPU_MIN(to, watched->known_from));
    from = HPU_MAX(from, watched->known_from);
    for (size_t i = find(watched, from); i < watched->count && watched->parts[i].from < to; i++)
        hpu_periods_add_busy(periods, kind, HPU_MAX(from, watched->parts[i].from),
                             HPU_MIN(to, watched->parts[i].to));
}

struct hpu_watched_part hpu_record_own_part(const struct hpu_iop_record *record)
{
    const uint64_t own = hpu_uses_total(&record->uses) - record->uses.time[HPU_USE_IDLE];

    return (struct hpu_watched_part){
        .from = hpu_record_wall_ns(record, record->busy_to - HPU_MIN(own, record->busy_to)),
        .to = hpu_record_wall_ns(record, record->busy_to)};
}

void hpu_watched_add_uses(const struct hpu_watched_set *watched, struct hpu_periods *periods,
                          const struct hpu_iop_record *record)
{
    const struct hpu_watched_part own = hpu_record_own_part(record);
    const struct hpu_uses uses = hpu_record_uses_ns(record);

    for (uint64_t from = own.from, to; from < own.to; from = to) {
        to = from + HPU_MIN(own.to - from, periods->length - from % periods->length);

        const uint64_t known = HPU_MIN(HPU_MAX(from, watched->known_from), to);
        const struct hpu_uses part =
            hpu_uses_fitted(&uses, known - from + hpu_watched_time(watched, known, to));
        hpu_uses_add(&hpu_periods_at(periods, from, hpu_record_kind(record), 0)->dated, &part);
    }
}

bool hpu_watched_saw(const struct hpu_watched_set *watched, const struct hpu_iop_record *record)
{
    const uint64_t end_ns = hpu_record_wall_ns(record, record->busy_to);

    return record->iop.wall_ns != HPU_UNDATED &&
           (record->at_ns < watched->known_from ||
            hpu_watched_time(watched, record->at_ns, end_ns + 1) > 0);
}

void hpu_watched_see_record(struct hpu_watched_set *watched, const struct hpu_iop_record *record)
{
    const uint64_t gap = record->iop.has_gap ? HPU_MIN(record->iop.gap, record->busy_from) : 0;

    if (hpu_record_wall_ns(record, record->busy_from) < watched->known_from)
        hpu_watched_see(watched, hpu_record_wall_ns(record, record->busy_from - gap),
                        hpu_record_wall_ns(record, record->busy_to));
}

void hpu_visit_silent_work(const struct hpu_incidents *log, uint64_t running_ns, bool saw_nothing,
                           void (*visit)(void *context, uint64_t from_ns, uint64_t to_ns),
                           void *context)
{
    for (size_t i = 0; i < log->count; i++)
        if (log->items[i].kind == HPU_INCIDENT_STALL && (log->items[i].count == 0 || saw_nothing))
            visit(context, log->items[i].from_ns, log->items[i].to_ns);
    if (running_ns && !hpu_incidents_open(log, HPU_INCIDENT_STALL))
        visit(context, running_ns, HPU_NONE);
}
