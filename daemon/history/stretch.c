/* A stored format, which docs/development/capture.md describes. */
#include "daemon/history/stretch.h"

#include "daemon/history/own_time.h"

/* Summaries of any other version are made again from their segment, so a change to what the fold
 * finds needs only a new one. */
#define VERSION 2
#define KIND_LIMIT 128

static const uint8_t frame_types[HPU_STRETCH_PARTS] = {HPU_FRAME_SUMMARY, HPU_FRAME_LATENCIES,
                                                       HPU_FRAME_IOPS};

void hpu_stretch_fini(struct hpu_stretch *stretch)
{
    hpu_record_list_fini(&stretch->records);
    hpu_periods_fini(&stretch->kinds);
    hpu_stats_fini(&stretch->stats);
    hpu_buf_fini(&stretch->batches);
    memset(stretch, 0, sizeof *stretch);
}

void hpu_stretch_free(struct hpu_stretch *stretch)
{
    if (stretch)
        hpu_stretch_fini(stretch);
    hpu_free(stretch);
}

void hpu_stretch_add_to(const struct hpu_stretch *stretch, struct hpu_stats *stats)
{
    hpu_stats_merge(stats, &stretch->stats);
    hpu_evidence_append(&stats->evidence, &stretch->stats.evidence);
}

static void add_up(void *context, const struct hpu_iop_record *record)
{
    struct hpu_stretch *summed = context;
    const uint64_t from = hpu_record_wall_ns(record, record->busy_from);
    const uint64_t to = hpu_record_wall_ns(record, record->busy_to);

    if (summed->kinds.count > KIND_LIMIT)
        return;

    const bool unnamed = !*record->iop.label && !*record->operation;
    const struct hpu_iop_kind kind =
        summed->pooled >= (unnamed ? HPU_POOLED_UNNAMED : HPU_POOLED_ALL) ? HPU_NO_KIND
                                                                          : hpu_record_kind(record);
    struct hpu_iop_sums *sums = hpu_periods_at(&summed->kinds, 0, kind, 1);

    hpu_uses_add(&sums->cycles, &record->uses);
    if (record->iop.wall_ns != HPU_UNDATED) {
        const struct hpu_uses dated = hpu_record_uses_ns(record);

        hpu_uses_add(&sums->dated, &dated);
    }
    if (!record->repeated) {
        hpu_iop_sums_add(sums, record);
        sums->busy += to - HPU_MIN(from, to);
        summed->in_turn &= !hpu_record_overtakes(record) && !hpu_record_was_overtaken(record);
        summed->instructions += record->iop.instructions;
    }
    summed->first_ns = HPU_MIN(summed->first_ns, record->at_ns);
    summed->last_ns = HPU_MAX(summed->last_ns, record->at_ns);
    if (from < to) {
        summed->first_ns = HPU_MIN(summed->first_ns, from);
        summed->last_ns = HPU_MAX(summed->last_ns, to - 1);
    }
}

/* Returns whether the kinds fit. Pooled ones must leave one to spare: then the pool has several
 * programs, and no answer would have shown its fingerprint. */
static bool sum(const struct hpu_record_list *records, enum hpu_pooling pooled,
                struct hpu_stretch *summed)
{
    hpu_periods_fini(&summed->kinds);
    *summed = (struct hpu_stretch){
        .kinds = {.length = UINT64_MAX}, .first_ns = HPU_NONE, .pooled = pooled, .in_turn = true};
    return hpu_record_list_visit(records, add_up, summed) &&
           summed->kinds.count + (pooled != HPU_POOLED_NONE) <= KIND_LIMIT;
}

static void pack_sums(const struct hpu_record_list *records, struct hpu_map map)
{
    struct hpu_stretch summed = {0};

    if (sum(records, HPU_POOLED_NONE, &summed) || sum(records, HPU_POOLED_UNNAMED, &summed) ||
        sum(records, HPU_POOLED_ALL, &summed)) {
        hpu_map_uint(map, "pooled", summed.pooled);
        hpu_map_bool(map, "in_turn", summed.in_turn);
        hpu_map_uint(map, "first_ns", summed.first_ns);
        hpu_map_uint(map, "last_ns", summed.last_ns);
        hpu_map_uint(map, "instructions", summed.instructions);
        hpu_periods_pack(hpu_pack_map(hpu_map_key(map, "sums")), &summed.kinds);
    }
    hpu_periods_fini(&summed.kinds);
}

static void pack_batches(const struct hpu_stats *stats, struct hpu_map map)
{
    struct hpu_buf packed = {0};

    hpu_stats_pack(&packed,
                   &(struct hpu_stats){.sizes = stats->sizes, .size_count = stats->size_count});
    hpu_pack_bin(hpu_map_key(map, "batches"), packed.data, packed.size);
    hpu_buf_fini(&packed);
}

static void pack_summary(const struct hpu_stretch *stretch, struct hpu_map map)
{
    const struct hpu_reach *reach = &stretch->reach;
    const uint64_t bounds[] = {reach->least_position, reach->least_time,   reach->most_time,
                               reach->least_wall_ns,  reach->most_wall_ns, reach->undated};
    struct hpu_stats rest = stretch->stats;

    hpu_pack_array(hpu_map_key(map, "reach"), HPU_COUNT(bounds));
    for (size_t i = 0; i < HPU_COUNT(bounds); i++)
        hpu_pack_uint(map.buf, bounds[i]);
    hpu_map_uint(map, "unsettled", stretch->unsettled);
    hpu_map_uint(map, "flaws", stretch->flaws);
    hpu_pack_double(hpu_map_key(map, "freq_mhz"), stretch->freq_mhz);
    hpu_map_uint(map, "lost", stretch->lost);
    hpu_map_uint(map, "losses", stretch->losses);
    memset(rest.opcodes, 0, sizeof rest.opcodes);
    rest.lut_count = rest.size_count = 0;
    pack_batches(&stretch->stats, map);
    hpu_stats_pack(hpu_map_key(map, "totals"), &rest);
    pack_sums(&stretch->records, map);
}

static void pack_iops(const struct hpu_stretch *stretch, struct hpu_map map)
{
    const struct hpu_record_list *records = &stretch->records;

    hpu_map_uint(map, "count", records->count);
    hpu_pack_bin(hpu_map_key(map, "iops"), records->fields.data, records->fields.size);
    hpu_pack_bin(hpu_map_key(map, "shapes"), records->shapes.data, records->shapes.size);
}

static void pack_latencies(const struct hpu_stretch *stretch, struct hpu_map map)
{
    struct hpu_stats latencies = {.luts = stretch->stats.luts,
                                  .lut_count = stretch->stats.lut_count};

    memcpy(latencies.opcodes, stretch->stats.opcodes, sizeof latencies.opcodes);
    hpu_stats_pack(hpu_map_key(map, "totals"), &latencies);
}

void hpu_stretch_write(const struct hpu_stretch *stretch, struct hpu_codec *codec,
                       struct hpu_buf *out)
{
    struct hpu_buf payload = {0};

    for (enum hpu_stretch_part part = 0; part < HPU_STRETCH_PARTS; part++) {
        struct hpu_frame frame = {.type = frame_types[part],
                                  .record_type = HPU_RECORD_EVENT,
                                  .extent = stretch->extent,
                                  .writer = stretch->begin,
                                  .sequence = stretch->end};
        struct hpu_map map = hpu_pack_map(&payload);

        hpu_map_uint(map, "version", VERSION);
        (part == HPU_STRETCH_SUMMARY ? pack_summary
         : part == HPU_STRETCH_IOPS  ? pack_iops
                                     : pack_latencies)(stretch, map);
        hpu_frame_write_map(codec, &frame, &payload, out);
        payload.size = 0;
    }
    hpu_buf_fini(&payload);
}

static bool copy_bin(const msgpack_object *bin, struct hpu_buf *out)
{
    if (!bin || bin->type != MSGPACK_OBJECT_BIN)
        return false;
    hpu_buf_append(out, bin->via.bin.ptr, bin->via.bin.size);
    return true;
}

static int read_summary(struct hpu_stretch *stretch, const msgpack_object *map,
                        struct hpu_error *err)
{
    const msgpack_object *reach = hpu_get(map, "reach");
    uint64_t n[6];

    if (!reach || !hpu_unpack_uints(reach, n, HPU_COUNT(n)))
        return hpu_fail(err, "the summary is malformed");
    stretch->reach = (struct hpu_reach){.least_position = n[0],
                                        .least_time = n[1],
                                        .most_time = n[2],
                                        .least_wall_ns = n[3],
                                        .most_wall_ns = n[4],
                                        .undated = n[5] != 0};
    if (hpu_get_uint(map, "unsettled", &stretch->unsettled, err) < 0 ||
        hpu_get_uint(map, "flaws", &stretch->flaws, err) < 0 ||
        hpu_get_double(map, "freq_mhz", &stretch->freq_mhz, err) < 0 ||
        hpu_get_uint(map, "lost", &stretch->lost, err) < 0 ||
        hpu_get_uint(map, "losses", &stretch->losses, err) < 0 ||
        hpu_get_uint(map, "first_ns", &stretch->first_ns, err) < 0 ||
        hpu_get_uint(map, "last_ns", &stretch->last_ns, err) < 0 ||
        hpu_get_uint(map, "instructions", &stretch->instructions, err) < 0 ||
        hpu_get_uint(map, "pooled", &stretch->pooled, err) < 0 ||
        hpu_get_bool(map, "in_turn", &stretch->in_turn, err) < 0 ||
        (hpu_get(map, "sums") &&
         hpu_periods_unpack(hpu_get(map, "sums"), &stretch->kinds, err) < 0))
        return -1;
    copy_bin(hpu_get(map, "batches"), &stretch->batches);
    return hpu_stats_unpack(hpu_get(map, "totals"), &stretch->stats, err);
}

static int add_stats(struct hpu_stretch *stretch, const msgpack_object *map, struct hpu_error *err)
{
    struct hpu_stats more = {0};
    const int result = hpu_stats_unpack(map, &more, err);

    hpu_stats_merge(&stretch->stats, &more);
    hpu_stats_fini(&more);
    return result;
}

bool hpu_stretch_unpack_batches(struct hpu_stretch *stretch)
{
    struct hpu_buf *packed = &stretch->batches;
    msgpack_unpacked unpacked = {0};
    struct hpu_error ignored;
    const bool sound =
        packed->size == 0 || (hpu_unpack(&unpacked, packed->data, packed->size, &ignored) == 0 &&
                              add_stats(stretch, &unpacked.data, &ignored) == 0);

    msgpack_unpacked_destroy(&unpacked);
    hpu_buf_fini(packed);
    return sound;
}

static int read_iops(struct hpu_stretch *stretch, const msgpack_object *map, struct hpu_error *err)
{
    if (!copy_bin(hpu_get(map, "iops"), &stretch->records.fields) ||
        !copy_bin(hpu_get(map, "shapes"), &stretch->records.shapes))
        return hpu_fail(err, "the list of IOps is malformed");
    stretch->has_records = true;
    return hpu_get_uint(map, "count", &stretch->records.count, err);
}

int hpu_stretch_read(struct hpu_stretch *stretch, enum hpu_stretch_part part,
                     const struct hpu_frame *frame, const msgpack_object *map,
                     struct hpu_error *err)
{
    uint64_t version = 0;

    if (hpu_get_uint(map, "version", &version, err) < 0 || version != VERSION)
        return hpu_fail(err, "the summary is from another release");
    if (frame->type != frame_types[part])
        return hpu_fail(err, "a frame is missing");
    if (part == HPU_STRETCH_IOPS)
        return read_iops(stretch, map, err);
    if (part == HPU_STRETCH_SUMMARY) {
        stretch->extent = frame->extent;
        stretch->begin = frame->writer;
        stretch->end = frame->sequence;
        return read_summary(stretch, map, err);
    }
    return add_stats(stretch, hpu_get(map, "totals"), err);
}
