#include "daemon/analysis/incidents.h"

#include "proto/frame.h"

static void release(struct hpu_incident *incident)
{
    hpu_free(incident->code);
    hpu_free(incident->detail);
}

void hpu_incidents_fini(struct hpu_incidents *log)
{
    for (size_t i = 0; i < log->count; i++)
        release(&log->items[i]);
    hpu_free(log->items);
}

const char *hpu_incident_name(enum hpu_incident_kind kind)
{
    static const char *const names[HPU_INCIDENT_KINDS] = {
        [HPU_INCIDENT_STALL] = "stall",
        [HPU_INCIDENT_UNWATCHED] = "unwatched",
        [HPU_INCIDENT_LOSS] = "loss",
        [HPU_INCIDENT_RESET] = "reset",
        [HPU_INCIDENT_PARAMETERS] = "parameters",
        [HPU_INCIDENT_SYNC_COLLISION] = "sync-collision",
    };

    return names[kind];
}

static void forget(struct hpu_incidents *log, struct hpu_incident *incident)
{
    const uint64_t end_ns = incident->to_ns == HPU_NONE ? incident->from_ns : incident->to_ns;

    if (hpu_incident_name(incident->kind))
        log->forgotten_ns = HPU_MAX(log->forgotten_ns, end_ns);
    if (!hpu_incident_name(incident->kind) || incident->kind == HPU_INCIDENT_LOSS)
        log->known_from_ns = HPU_MAX(log->known_from_ns, end_ns);
    release(incident);
}

/* A quarter of that kind at once, so that a flood costs constant time an entry. */
static void make_room(struct hpu_incidents *log)
{
    size_t counts[HPU_INCIDENT_KINDS] = {0}, kept = 0;
    enum hpu_incident_kind most = 0;

    for (size_t i = 0; i < log->count; i++)
        if (++counts[log->items[i].kind] > counts[most])
            most = log->items[i].kind;

    size_t to_go = (counts[most] + 3) / 4;
    for (size_t i = 0; i < log->count; i++) {
        if (log->items[i].kind == most && to_go > 0) {
            forget(log, &log->items[i]);
            to_go--;
            continue;
        }
        log->items[kept++] = log->items[i];
        log->latest[log->items[i].kind] = kept;
    }
    log->count = kept;
}

static void append(struct hpu_incidents *log, struct hpu_incident incident, size_t limit)
{
    while (log->count >= limit)
        make_room(log);
    HPU_APPEND(log->items, log->count, log->capacity, incident);
    log->latest[incident.kind] = log->count;
}

void hpu_incidents_add(struct hpu_incidents *log, struct hpu_incident incident, size_t limit)
{
    incident.id = log->count ? log->items[log->count - 1].id + 1 : 1;
    incident.code = hpu_strdup(incident.code ? incident.code : "");
    incident.detail = hpu_strdup(incident.detail ? incident.detail : "");
    incident.unsaved = true;
    append(log, incident, limit);
}

uint64_t hpu_incidents_heard_ns(const struct hpu_incidents *log)
{
    const struct hpu_incident *presence = hpu_incidents_latest(log, HPU_INCIDENT_PRESENCE);

    return presence ? presence->to_ns : log->known_from_ns;
}

void hpu_incidents_cover(struct hpu_incidents *log, const void *events, size_t count)
{
    struct hpu_event first, last;

    if (count == 0)
        return;
    memcpy(&first, events, sizeof first);
    memcpy(&last, (const char *)events + (count - 1) * sizeof last, sizeof last);
    if (log->end_time == 0 || first.time < log->first_time)
        log->first_time = first.time;
    log->end_time = HPU_MAX(log->end_time, last.time + 1);
}

bool hpu_incident_meets(const struct hpu_incident *incident, struct hpu_incident_range range)
{
    if (incident->to_ns < range.since_ns || incident->from_ns > range.until_ns)
        return false;
    return incident->time == HPU_NONE
               ? range.since_time == 0
               : incident->time >= range.since_time && incident->time <= range.until_time;
}

struct hpu_mark hpu_incident_mark(const struct hpu_incident *incident)
{
    return (struct hpu_mark){.kind = HPU_MARK_INCIDENT,
                             .id = incident->id,
                             .count = incident->count,
                             .code = hpu_text_of(incident->code),
                             .text = hpu_text_of(incident->detail),
                             .incident = {.kind = incident->kind,
                                          .from_ns = incident->from_ns,
                                          .to_ns = incident->to_ns,
                                          .time = incident->time,
                                          .iop = incident->iop}};
}

void hpu_incidents_save(struct hpu_incidents *log, struct hpu_buf *marks, size_t index)
{
    for (size_t i = 0; i < log->count; i++) {
        struct hpu_incident *incident = &log->items[i];

        if (!incident->unsaved)
            continue;

        const struct hpu_mark mark = hpu_incident_mark(incident);
        hpu_frame_add_mark(marks, index, &mark);
        incident->unsaved = false;
    }
}

static char *copy_of(struct hpu_text text)
{
    char copy[HPU_NOTE_TEXT_SIZE];

    hpu_text_copy(copy, sizeof copy, text);
    return hpu_strdup(copy);
}

void hpu_incidents_restore(struct hpu_incidents *log, const struct hpu_mark *mark)
{
    const struct hpu_incident_mark *fields = &mark->incident;
    size_t at = log->count;

    while (at > 0 && log->items[at - 1].id >= mark->id)
        at--;
    if (fields->kind >= HPU_INCIDENT_KINDS)
        return;
    if (at == log->count) {
        append(log,
               (struct hpu_incident){.id = mark->id,
                                     .kind = (enum hpu_incident_kind)fields->kind,
                                     .from_ns = fields->from_ns,
                                     .to_ns = fields->to_ns,
                                     .time = fields->time,
                                     .iop = fields->iop,
                                     .count = mark->count,
                                     .code = copy_of(mark->code),
                                     .detail = copy_of(mark->text)},
               HPU_INCIDENT_LIMIT);
    } else if (log->items[at].id == mark->id) {
        log->items[at].from_ns = fields->from_ns;
        log->items[at].to_ns = fields->to_ns;
        log->items[at].count = mark->count;
    }
}

void hpu_incidents_pack(struct hpu_buf *buf, const struct hpu_incidents *log)
{
    struct hpu_map map = hpu_pack_map(buf);

    hpu_map_uint(map, "known_from_ns", log->known_from_ns);
    hpu_map_uint(map, "forgotten_ns", log->forgotten_ns);
    hpu_map_uint(map, "first_time", log->first_time);
    hpu_map_uint(map, "end_time", log->end_time);
    hpu_pack_array(hpu_map_key(map, "entries"), log->count);
    for (size_t i = 0; i < log->count; i++) {
        const struct hpu_mark mark = hpu_incident_mark(&log->items[i]);

        hpu_mark_pack_whole(buf, &mark);
    }
}

int hpu_incidents_unpack(const msgpack_object *map, struct hpu_incidents *log,
                         struct hpu_error *err)
{
    msgpack_object_array entries = {0};
    struct hpu_mark mark;

    if (hpu_get_uint(map, "known_from_ns", &log->known_from_ns, err) < 0 ||
        hpu_get_uint(map, "forgotten_ns", &log->forgotten_ns, err) < 0 ||
        hpu_get_uint(map, "first_time", &log->first_time, err) < 0 ||
        hpu_get_uint(map, "end_time", &log->end_time, err) < 0 ||
        hpu_get_array(map, "entries", &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.size; i++) {
        if (hpu_mark_unpack(&entries.ptr[i], &mark, err) <= 0)
            return hpu_fail(err, "incident %zu is malformed", i);
        hpu_incidents_restore(log, &mark);
    }
    return 0;
}
