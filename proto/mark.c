#include "proto/mark.h"

/* A clock mark travels as `params` with further keys. Release 1.0 ignores those, and would refuse a
 * new type. */
static const char *const types[HPU_MARK_KINDS] = {"label", "loss",     "break", "params",
                                                  "note",  "name",     "end",   "params",
                                                  "ring",  "incident", "cursor"};

const char *hpu_mark_type(enum hpu_mark_kind kind)
{
    return types[kind];
}

static void pack_valid(struct hpu_map map, const char *key, struct hpu_text text)
{
    char valid[HPU_NAME_SIZE];

    if (text.size == 0)
        return;
    hpu_text_copy(valid, sizeof valid, text);
    hpu_map_text(map, key, valid);
}

static void pack_ring(struct hpu_map map, const struct hpu_ring_mark *ring)
{
    hpu_map_uint(map, "slots", ring->slots);
    hpu_map_uint(map, "head", ring->head);
    hpu_map_bool(map, "adrift", ring->adrift);
    hpu_pack_bin(hpu_map_key(map, "data"), ring->data.data, ring->data.size);
}

static void pack_incident(struct hpu_buf *buf, const struct hpu_incident_mark *incident)
{
    const uint64_t fields[] = {incident->kind, incident->from_ns, incident->to_ns, incident->time,
                               incident->iop};

    hpu_pack_uints(buf, fields, HPU_COUNT(fields));
}

void hpu_mark_pack(struct hpu_map map, const struct hpu_mark *mark)
{
    pack_valid(map, "text", mark->text);
    pack_valid(map, "code", mark->code);
    if (mark->count)
        hpu_map_uint(map, "count", mark->count);
    if (mark->id)
        hpu_map_uint(map, "id", mark->id);
    if (mark->site.rank)
        hpu_map_uint(map, "rank", mark->site.rank - 1);
    if (mark->site.device)
        hpu_map_uint(map, "device", mark->site.device - 1);
    hpu_params_pack(map, &mark->params);
    if (mark->resumable)
        hpu_map_bool(map, "resumable", true);
    if (mark->kind == HPU_MARK_RING)
        pack_ring(map, &mark->ring);
    if (mark->kind == HPU_MARK_INCIDENT)
        pack_incident(hpu_map_key(map, "entry"), &mark->incident);
    if (mark->kind != HPU_MARK_CLOCK)
        return;
    hpu_map_uint(map, "time", mark->tie.time);
    hpu_map_uint(map, "wall_ns", mark->tie.wall_ns);
    hpu_map_uint(map, "error_ns", mark->tie.error_ns);
    hpu_map_uint(map, "hz", mark->tie.hz);
}

void hpu_mark_pack_whole(struct hpu_buf *buf, const struct hpu_mark *mark)
{
    struct hpu_map map = hpu_pack_map(buf);

    hpu_map_text(map, "type", types[mark->kind]);
    hpu_mark_pack(map, mark);
}

static int unpack_params(const msgpack_object *map, struct hpu_mark *mark, struct hpu_error *err)
{
    if (hpu_params_unpack(map, &mark->params, err) < 0)
        return -1;
    if (!hpu_get(map, "wall_ns"))
        return 0;
    mark->kind = HPU_MARK_CLOCK;
    if (hpu_get_uint(map, "time", &mark->tie.time, err) < 0 ||
        hpu_get_uint(map, "wall_ns", &mark->tie.wall_ns, err) < 0 ||
        hpu_get_uint(map, "error_ns", &mark->tie.error_ns, err) < 0)
        return -1;
    return hpu_get_uint(map, "hz", &mark->tie.hz, err);
}

static int unpack_ring(const msgpack_object *map, struct hpu_ring_mark *ring, struct hpu_error *err)
{
    const msgpack_object *data = hpu_get(map, "data");

    if (data && data->type == MSGPACK_OBJECT_BIN)
        ring->data = (struct hpu_text){.data = data->via.bin.ptr, .size = data->via.bin.size};
    if (hpu_get_uint(map, "slots", &ring->slots, err) < 0 ||
        hpu_get_uint(map, "head", &ring->head, err) < 0)
        return -1;
    return hpu_get_bool(map, "adrift", &ring->adrift, err);
}

static int unpack_incident(const msgpack_object *entry, struct hpu_incident_mark *incident,
                           struct hpu_error *err)
{
    uint64_t fields[5];

    if (!entry || !hpu_unpack_uints(entry, fields, HPU_COUNT(fields)))
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "'entry' is malformed");
    *incident = (struct hpu_incident_mark){.kind = fields[0],
                                           .from_ns = fields[1],
                                           .to_ns = fields[2],
                                           .time = fields[3],
                                           .iop = fields[4]};
    return 0;
}

/* A value that is no such number is ignored, as it was while the key meant nothing. */
static uint32_t site_field(const msgpack_object *map, const char *key)
{
    const msgpack_object *value = hpu_get(map, key);

    return value && value->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? hpu_site_field(value->via.u64)
                                                                   : 0;
}

int hpu_mark_unpack(const msgpack_object *map, struct hpu_mark *mark, struct hpu_error *err)
{
    struct hpu_text type = {0};

    *mark = (struct hpu_mark){0};
    if (hpu_get_text(map, "type", &type, err) < 0)
        return -1;
    while (mark->kind < HPU_MARK_KINDS && !hpu_text_is(type, types[mark->kind]))
        mark->kind++;
    if (mark->kind == HPU_MARK_KINDS)
        return 0;
    if (hpu_get_text(map, "text", &mark->text, err) < 0 ||
        hpu_get_text(map, "code", &mark->code, err) < 0 ||
        hpu_get_uint(map, "count", &mark->count, err) < 0 ||
        hpu_get_uint(map, "id", &mark->id, err) < 0 ||
        (mark->kind == HPU_MARK_END && hpu_get_bool(map, "resumable", &mark->resumable, err) < 0) ||
        (mark->kind == HPU_MARK_RING && unpack_ring(map, &mark->ring, err) < 0) ||
        (mark->kind == HPU_MARK_INCIDENT &&
         unpack_incident(hpu_get(map, "entry"), &mark->incident, err) < 0) ||
        (mark->kind == HPU_MARK_PARAMS && unpack_params(map, mark, err) < 0))
        return hpu_error_wrap(err, "%s", types[mark->kind]);
    if (mark->kind == HPU_MARK_NAME)
        mark->site = (struct hpu_site){site_field(map, "rank"), site_field(map, "device")};
    return 1;
}
