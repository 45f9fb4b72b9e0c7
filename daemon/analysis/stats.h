/* The statistics of an HPU stream, or of a part of one. All zeros is an empty set. */
#pragma once

#include "daemon/analysis/evidence.h"
#include "daemon/analysis/histogram.h"
#include "daemon/analysis/machine.h"

/* What does not add up. Each becomes a warning. */
enum hpu_anomaly {
    HPU_NO_RETIRE,
    HPU_NO_ISSUE,
    HPU_UNKNOWN_OPCODE,
    HPU_TIME_STEPPED_BACK,
    HPU_INCOMPLETE_IOP,
    HPU_LATE_START,
    HPU_PARTIAL_BATCH,
    HPU_OVERSIZE_BATCH,
    HPU_LEFT_WAITING,
    HPU_UNKNOWN_START,
    HPU_SYNC_COLLISION,
    HPU_IPIP_RUN, /* Of PBS Retires, which in BPIP would be a batch. */
    HPU_ANOMALIES,
};

struct hpu_size_stats {
    uint64_t size;
    uint64_t causes[HPU_CAUSES];
    uint64_t service_sum, service_count;
    uint64_t capacity_sum, capacity_count; /* Releases before 1.2 counted neither. */
    struct hpu_histogram latency;
};

struct hpu_stats {
    struct hpu_histogram opcodes[HPU_OPCODES];
    struct hpu_histogram *luts; /* By number. */
    size_t lut_count;
    struct hpu_size_stats *sizes; /* Ascending. */
    size_t size_count;
    uint64_t anomalies[HPU_ANOMALIES];
    struct hpu_evidence evidence;
    uint64_t slowest_iop, slowest_span; /* Of the complete ones; the span is 0 if there is none. */
};

void hpu_stats_reach_lut(struct hpu_stats *stats, unsigned lut);

static inline void hpu_stats_add_instruction(struct hpu_stats *stats, uint32_t word,
                                             uint64_t latency)
{
    hpu_histogram_add(&stats->opcodes[hpu_insn_opcode(word)], latency);
    if (hpu_insn_unit(word) == HPU_UNIT_PBS) {
        unsigned lut = hpu_insn_lut(word);

        if (HPU_UNLIKELY(lut >= stats->lut_count))
            hpu_stats_reach_lut(stats, lut);
        hpu_histogram_add(&stats->luts[lut], latency);
    }
}

struct hpu_latency {
    uint64_t cycles;
    uint32_t bucket, word;
};

static inline struct hpu_latency hpu_latency_of(uint32_t word, uint64_t cycles)
{
    return (struct hpu_latency){.cycles = cycles, .bucket = hpu_bucket_of(cycles), .word = word};
}

/* The same for instructions of one unit. */
void hpu_stats_add_instructions(struct hpu_stats *stats, const struct hpu_latency *latencies,
                                size_t count);

/* Exchanges the latencies by opcode and by table. */
void hpu_stats_swap_instructions(struct hpu_stats *a, struct hpu_stats *b);

void hpu_stats_add_batch(struct hpu_stats *stats, const struct hpu_batch *batch, uint64_t capacity);
void hpu_stats_add_iop(struct hpu_stats *stats, const struct hpu_iop *iop);

/* Merges the latencies of one unit's opcodes into `out`. */
void hpu_stats_merge_unit(const struct hpu_stats *stats, enum hpu_unit unit,
                          struct hpu_histogram *out);

/* These two cover the instructions, the batches and the anomalies. The second is as
 * hpu_histogram_take_recent. */
void hpu_stats_merge(struct hpu_stats *into, const struct hpu_stats *other);
void hpu_stats_take_recent(struct hpu_stats *stats, struct hpu_stats *before,
                           struct hpu_stats *recent);

void hpu_stats_fini(struct hpu_stats *stats);

/* A stored format; docs/development/capture.md describes it. `stats` starts empty. */
struct hpu_map hpu_stats_pack(struct hpu_buf *buf, const struct hpu_stats *stats);
int hpu_stats_unpack(const msgpack_object *map, struct hpu_stats *stats, struct hpu_error *err);
