#include "daemon/store/ledger.h"

void hpu_ledger_switch_writer(struct hpu_ledger *ledger, uint64_t id)
{
    struct hpu_known_writer *writers = ledger->writers, first = {id, 0};
    size_t at = 0;

    while (at < HPU_WRITERS_REMEMBERED - 1 && writers[at].id != id)
        at++;
    if (id != 0 && writers[at].id == id)
        first = writers[at];
    memmove(writers + 1, writers, at * sizeof *writers);
    writers[0] = first;
}

uint64_t hpu_ledger_add_hole(struct hpu_ledger *ledger, struct hpu_hole hole)
{
    struct hpu_hole *holes = ledger->holes, joined = hole;
    uint64_t fresh = hole.to - hole.from;
    size_t first = 0, last;

    while (first < ledger->hole_count && holes[first].to < hole.from)
        first++;
    for (last = first; last < ledger->hole_count && holes[last].from <= hole.to; last++) {
        fresh -= HPU_MIN(hole.to, holes[last].to) - HPU_MAX(hole.from, holes[last].from);
        joined.from = HPU_MIN(joined.from, holes[last].from);
        joined.to = HPU_MAX(joined.to, holes[last].to);
    }
    memmove(holes + first + 1, holes + last, (ledger->hole_count - last) * sizeof *holes);
    holes[first] = joined;
    ledger->hole_count = ledger->hole_count + 1 - (last - first);
    /* The oldest two become one: `lost` is a lower bound, so it may miss but never repeat. */
    if (ledger->hole_count > HPU_HOLES_REMEMBERED) {
        holes[1].from = holes[0].from;
        memmove(holes, holes + 1, --ledger->hole_count * sizeof *holes);
    }
    return fresh;
}

static struct hpu_map pack_identity(const struct hpu_ledger *ledger, struct hpu_buf *buf)
{
    struct hpu_map map = hpu_pack_map(buf);

    hpu_map_text(map, "stream", ledger->name);
    hpu_map_uint(map, "owner", ledger->owner);
    hpu_map_uint(map, "latest_wall_ns", ledger->latest_wall_ns);
    return map;
}

void hpu_ledger_pack_begin(const struct hpu_ledger *ledger, struct hpu_buf *buf)
{
    hpu_params_pack(pack_identity(ledger, buf), &ledger->analysis->params);
}

void hpu_ledger_pack_state(const struct hpu_ledger *ledger, struct hpu_buf *buf)
{
    struct hpu_map map = pack_identity(ledger, buf);

    hpu_map_uint(map, "written_wall_ns", ledger->written_wall_ns);
    hpu_map_uint(map, "unrecorded", ledger->unrecorded);
    hpu_pack_array(hpu_map_key(map, "writers"), HPU_WRITERS_REMEMBERED);
    for (size_t i = 0; i < HPU_WRITERS_REMEMBERED; i++)
        hpu_pack_uints(buf, (uint64_t[]){ledger->writers[i].id, ledger->writers[i].sequence}, 2);
    hpu_pack_array(hpu_map_key(map, "holes"), ledger->hole_count);
    for (size_t i = 0; i < ledger->hole_count; i++)
        hpu_pack_uints(buf, (uint64_t[]){ledger->holes[i].from, ledger->holes[i].to}, 2);
    hpu_analysis_pack_state(ledger->analysis, map);
}

static int unpack_state(struct hpu_ledger *ledger, const msgpack_object *map, struct hpu_error *err)
{
    msgpack_object_array writers = {0}, holes = {0};

    if (hpu_get_uint(map, "written_wall_ns", &ledger->written_wall_ns, err) < 0 ||
        hpu_get_uint(map, "unrecorded", &ledger->unrecorded, err) < 0 ||
        hpu_get_array(map, "holes", &holes, err) < 0 ||
        hpu_get_array(map, "writers", &writers, err) < 0)
        return -1;
    for (size_t i = 0; i < writers.size && i < HPU_WRITERS_REMEMBERED; i++) {
        uint64_t pair[2];

        if (!hpu_unpack_uints(&writers.ptr[i], pair, 2))
            return hpu_fail(err, "writer %zu is malformed", i);
        ledger->writers[i] = (struct hpu_known_writer){pair[0], pair[1]};
    }
    for (size_t i = 0; i < holes.size; i++) {
        uint64_t pair[2];

        if (!hpu_unpack_uints(&holes.ptr[i], pair, 2) || pair[0] > pair[1])
            return hpu_fail(err, "hole %zu is malformed", i);
        hpu_ledger_add_hole(ledger, (struct hpu_hole){pair[0], pair[1]});
    }
    ledger->latest_wall_ns = HPU_MAX(ledger->latest_wall_ns, ledger->written_wall_ns);
    return hpu_analysis_unpack_state(ledger->analysis, map, err);
}

int hpu_ledger_unpack(struct hpu_ledger *ledger, enum hpu_frame_type type,
                      const msgpack_object *map, struct hpu_error *err)
{
    struct hpu_params params;
    uint64_t owner = 0;

    if (hpu_get_string(map, "stream", ledger->name, sizeof ledger->name, err) < 0 ||
        hpu_get_uint(map, "latest_wall_ns", &ledger->latest_wall_ns, err) < 0 ||
        hpu_get_uint(map, "owner", &owner, err) < 0 || hpu_params_unpack(map, &params, err) < 0)
        return -1;
    ledger->owner = (uid_t)owner;
    hpu_analysis_set_params(ledger->analysis, &params);
    return type == HPU_FRAME_STATE ? unpack_state(ledger, map, err) : 0;
}
