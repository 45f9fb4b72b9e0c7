#include "daemon/analysis/stats.h"

static const char *const anomaly_keys[HPU_ANOMALIES] = {
    "no_retire",      "no_issue",      "unknown_opcode", "time_stepped_back",
    "incomplete_iop", "hidden_start",  "partial_batch",  "oversize_batch",
    "left_waiting",   "unknown_start", "sync_collision", "ipip_run",
};

void hpu_stats_reach_lut(struct hpu_stats *stats, unsigned lut)
{
    stats->luts = hpu_realloc(stats->luts, lut + 1, sizeof *stats->luts);
    while (stats->lut_count <= lut)
        stats->luts[stats->lut_count++] = (struct hpu_histogram){0};
}

void hpu_stats_add_instructions(struct hpu_stats *stats, const struct hpu_latency *latencies,
                                size_t count)
{
    const struct hpu_latency *const end = latencies + count;

    for (const struct hpu_latency *each = latencies; each < end; each++)
        hpu_histogram_add_to(&stats->opcodes[hpu_insn_opcode(each->word)], each->bucket,
                             each->cycles);
    if (count == 0 || hpu_insn_unit(latencies->word) != HPU_UNIT_PBS)
        return;
    for (const struct hpu_latency *each = latencies; each < end; each++) {
        const unsigned lut = hpu_insn_lut(each->word);

        if (HPU_UNLIKELY(lut >= stats->lut_count))
            hpu_stats_reach_lut(stats, lut);
        hpu_histogram_add_to(&stats->luts[lut], each->bucket, each->cycles);
    }
}

/* n different sizes take n * n / 2 bootstraps, so the list stays short. */
static struct hpu_size_stats *find_size(struct hpu_stats *stats, uint64_t size)
{
    size_t at = HPU_MIN(size - 1, stats->size_count);

    while (at > 0 && stats->sizes[at - 1].size >= size)
        at--;
    if (at == stats->size_count || stats->sizes[at].size != size) {
        stats->sizes = hpu_realloc(stats->sizes, stats->size_count + 1, sizeof *stats->sizes);
        memmove(stats->sizes + at + 1, stats->sizes + at,
                (stats->size_count++ - at) * sizeof *stats->sizes);
        stats->sizes[at] = (struct hpu_size_stats){.size = size};
    }
    return &stats->sizes[at];
}

void hpu_stats_swap_instructions(struct hpu_stats *a, struct hpu_stats *b)
{
    const struct hpu_stats was = *a;

    memcpy(a->opcodes, b->opcodes, sizeof a->opcodes);
    memcpy(b->opcodes, was.opcodes, sizeof b->opcodes);
    a->luts = b->luts, a->lut_count = b->lut_count;
    b->luts = was.luts, b->lut_count = was.lut_count;
}

void hpu_stats_add_batch(struct hpu_stats *stats, const struct hpu_batch *batch, uint64_t capacity)
{
    if (batch->partial)
        return;

    struct hpu_size_stats *entry = find_size(stats, batch->size);
    hpu_histogram_add(&entry->latency, hpu_batch_latency(batch));
    entry->causes[batch->cause]++;
    entry->capacity_sum += capacity;
    entry->capacity_count++;
    if (batch->start != HPU_NONE) {
        entry->service_sum = hpu_add_times(entry->service_sum, hpu_batch_service(batch));
        entry->service_count++;
    }
}

void hpu_stats_add_iop(struct hpu_stats *stats, const struct hpu_iop *iop)
{
    if (hpu_iop_complete(iop) && hpu_iop_span(iop) > stats->slowest_span) {
        stats->slowest_span = hpu_iop_span(iop);
        stats->slowest_iop = iop->number;
    }
}

void hpu_stats_merge_unit(const struct hpu_stats *stats, enum hpu_unit unit,
                          struct hpu_histogram *out)
{
    for (unsigned opcode = 0; opcode < HPU_OPCODES; opcode++)
        if (hpu_opcode_units[opcode] == unit)
            hpu_histogram_merge(out, &stats->opcodes[opcode]);
}

static struct hpu_histogram *find_lut(struct hpu_stats *stats, size_t lut)
{
    if (lut >= stats->lut_count)
        hpu_stats_reach_lut(stats, (unsigned)lut);
    return &stats->luts[lut];
}

void hpu_stats_merge(struct hpu_stats *into, const struct hpu_stats *other)
{
    for (size_t i = 0; i < HPU_OPCODES; i++)
        hpu_histogram_merge(&into->opcodes[i], &other->opcodes[i]);
    for (size_t i = other->lut_count; i-- > 0;)
        hpu_histogram_merge(find_lut(into, i), &other->luts[i]);
    for (size_t i = 0; i < other->size_count; i++) {
        const struct hpu_size_stats *from = &other->sizes[i];
        struct hpu_size_stats *to = find_size(into, from->size);

        hpu_histogram_merge(&to->latency, &from->latency);
        for (enum hpu_cause cause = 0; cause < HPU_CAUSES; cause++)
            to->causes[cause] += from->causes[cause];
        to->service_sum = hpu_add_times(to->service_sum, from->service_sum);
        to->service_count += from->service_count;
        to->capacity_sum += from->capacity_sum;
        to->capacity_count += from->capacity_count;
    }
    for (enum hpu_anomaly anomaly = 0; anomaly < HPU_ANOMALIES; anomaly++)
        into->anomalies[anomaly] += other->anomalies[anomaly];
}

static uint64_t take_gain(uint64_t now, uint64_t *before)
{
    uint64_t gain = now - *before;

    *before = now;
    return gain;
}

void hpu_stats_take_recent(struct hpu_stats *stats, struct hpu_stats *before,
                           struct hpu_stats *recent)
{
    for (size_t i = 0; i < HPU_OPCODES; i++)
        hpu_histogram_take_recent(&stats->opcodes[i], &before->opcodes[i], &recent->opcodes[i]);
    for (size_t i = stats->lut_count; i-- > 0;)
        hpu_histogram_take_recent(&stats->luts[i], find_lut(before, i), find_lut(recent, i));
    for (struct hpu_size_stats *now = stats->sizes; now && now < stats->sizes + stats->size_count;
         now++) {
        struct hpu_size_stats *then = find_size(before, now->size);

        if (now->latency.count == then->latency.count)
            continue;

        struct hpu_size_stats *gain = find_size(recent, now->size);
        hpu_histogram_take_recent(&now->latency, &then->latency, &gain->latency);
        for (enum hpu_cause cause = 0; cause < HPU_CAUSES; cause++)
            gain->causes[cause] = take_gain(now->causes[cause], &then->causes[cause]);
        gain->service_sum = now->service_sum == HPU_NONE
                                ? HPU_NONE
                                : take_gain(now->service_sum, &then->service_sum);
        gain->service_count = take_gain(now->service_count, &then->service_count);
        gain->capacity_sum = take_gain(now->capacity_sum, &then->capacity_sum);
        gain->capacity_count = take_gain(now->capacity_count, &then->capacity_count);
    }
    for (enum hpu_anomaly anomaly = 0; anomaly < HPU_ANOMALIES; anomaly++)
        recent->anomalies[anomaly] =
            take_gain(stats->anomalies[anomaly], &before->anomalies[anomaly]);
}

void hpu_stats_fini(struct hpu_stats *stats)
{
    for (size_t i = 0; i < HPU_OPCODES; i++)
        hpu_histogram_fini(&stats->opcodes[i]);
    for (size_t i = 0; i < stats->lut_count; i++)
        hpu_histogram_fini(&stats->luts[i]);
    for (size_t i = 0; i < stats->size_count; i++)
        hpu_histogram_fini(&stats->sizes[i].latency);
    hpu_free(stats->luts);
    hpu_free(stats->sizes);
    memset(stats, 0, sizeof *stats);
}

static void pack_numbered(struct hpu_buf *buf, const struct hpu_histogram *histograms, size_t count)
{
    size_t used = 0;

    for (size_t i = 0; i < count; i++)
        used += histograms[i].count > 0;
    hpu_pack_array(buf, used);
    for (size_t i = 0; i < count; i++) {
        if (histograms[i].count == 0)
            continue;
        hpu_pack_array(buf, 2);
        hpu_pack_uint(buf, i);
        hpu_histogram_pack(buf, &histograms[i], NULL);
    }
}

struct hpu_map hpu_stats_pack(struct hpu_buf *buf, const struct hpu_stats *stats)
{
    struct hpu_map map = hpu_pack_map(buf);

    pack_numbered(hpu_map_key(map, "opcodes"), stats->opcodes, HPU_OPCODES);
    pack_numbered(hpu_map_key(map, "luts"), stats->luts, stats->lut_count);
    hpu_pack_array(hpu_map_key(map, "sizes"), stats->size_count);
    for (size_t i = 0; i < stats->size_count; i++) {
        const struct hpu_size_stats *entry = &stats->sizes[i];

        hpu_pack_array(buf, 8);
        hpu_pack_uint(buf, entry->size);
        for (enum hpu_cause cause = 0; cause < HPU_CAUSES; cause++)
            hpu_pack_uint(buf, entry->causes[cause]);
        hpu_pack_uint(buf, entry->service_sum);
        hpu_pack_uint(buf, entry->service_count);
        hpu_histogram_pack(buf, &entry->latency, NULL);
        hpu_pack_uints(buf, (uint64_t[]){entry->capacity_sum, entry->capacity_count}, 2);
    }
    for (enum hpu_anomaly anomaly = 0; anomaly < HPU_ANOMALIES; anomaly++)
        hpu_map_uint(map, anomaly_keys[anomaly], stats->anomalies[anomaly]);
    hpu_map_uint(map, "slowest_iop", stats->slowest_iop);
    hpu_map_uint(map, "slowest_span", stats->slowest_span);
    hpu_evidence_pack(hpu_map_key(map, "evidence"), &stats->evidence);
    return map;
}

/* An entry is `count` integers, then a histogram, which this returns; NULL if it is not. */
static const msgpack_object *unpack_entry(const msgpack_object *entry, uint64_t *numbers,
                                          size_t count)
{
    if (!hpu_unpack_uints(entry, numbers, count) || entry->via.array.size <= count)
        return NULL;
    return &entry->via.array.ptr[count];
}

static bool unpack_opcode(const msgpack_object *entry, struct hpu_stats *stats)
{
    uint64_t opcode;
    const msgpack_object *histogram = unpack_entry(entry, &opcode, 1);

    return histogram && opcode < HPU_OPCODES &&
           hpu_histogram_unpack(histogram, &stats->opcodes[opcode]);
}

static bool unpack_lut(const msgpack_object *entry, struct hpu_stats *stats)
{
    uint64_t lut;
    const msgpack_object *histogram = unpack_entry(entry, &lut, 1);

    if (!histogram || lut >= HPU_LUTS || lut < stats->lut_count)
        return false;
    hpu_stats_reach_lut(stats, (unsigned)lut);
    return hpu_histogram_unpack(histogram, &stats->luts[lut]);
}

static bool unpack_size(const msgpack_object *entry, struct hpu_stats *stats)
{
    uint64_t numbers[6];
    const msgpack_object *histogram = unpack_entry(entry, numbers, HPU_COUNT(numbers));

    if (!histogram || numbers[0] == 0)
        return false;

    struct hpu_size_stats *size = find_size(stats, numbers[0]);
    memcpy(size->causes, numbers + 1, sizeof size->causes);
    size->service_sum = numbers[4];
    size->service_count = numbers[5];
    if (entry->via.array.size > HPU_COUNT(numbers) + 1 &&
        hpu_unpack_uints(histogram + 1, numbers, 2)) {
        size->capacity_sum = numbers[0];
        size->capacity_count = numbers[1];
    }
    return hpu_histogram_unpack(histogram, &size->latency);
}

static int unpack_list(const msgpack_object *map, const char *key,
                       bool (*unpack)(const msgpack_object *, struct hpu_stats *),
                       struct hpu_stats *stats, struct hpu_error *err)
{
    msgpack_object_array entries = {0};

    if (hpu_get_array(map, key, &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.size; i++)
        if (!unpack(&entries.ptr[i], stats))
            return hpu_fail(err, "entry %zu of '%s' is malformed", i, key);
    return 0;
}

int hpu_stats_unpack(const msgpack_object *map, struct hpu_stats *stats, struct hpu_error *err)
{
    const msgpack_object *evidence = hpu_get(map, "evidence"); /* 1.0 stored none. */

    if (evidence && !hpu_evidence_unpack(evidence, &stats->evidence))
        return hpu_fail(err, "'evidence' is malformed");
    for (enum hpu_anomaly anomaly = 0; anomaly < HPU_ANOMALIES; anomaly++)
        if (hpu_get_uint(map, anomaly_keys[anomaly], &stats->anomalies[anomaly], err) < 0)
            return -1;
    if (unpack_list(map, "opcodes", unpack_opcode, stats, err) < 0 ||
        unpack_list(map, "luts", unpack_lut, stats, err) < 0 ||
        unpack_list(map, "sizes", unpack_size, stats, err) < 0 ||
        hpu_get_uint(map, "slowest_iop", &stats->slowest_iop, err) < 0)
        return -1;
    return hpu_get_uint(map, "slowest_span", &stats->slowest_span, err);
}
