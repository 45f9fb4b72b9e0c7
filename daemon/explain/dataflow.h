/* What an IOp computes, whatever its registers, its addresses and its schedule. */
#pragma once

#include "daemon/analysis/stats.h"

/* The most instructions that are held in order to explain or to fingerprint an IOp. */
#define HPU_INSTRUCTION_LIMIT ((size_t)1 << 20)

#define HPU_FINGERPRINT_SIZE 17

/* Both are HPU_NONE if they are not known. */
struct hpu_shape {
    uint64_t fingerprint; /* The same in every release. */
    uint64_t pbs_depth;   /* The longest chain of PBS that each need the one before. */
};

/* Sixteen hex digits in `out`; NULL for HPU_NONE. */
const char *hpu_fingerprint_text(uint64_t fingerprint, char out[HPU_FINGERPRINT_SIZE]);

/* Gathers the instructions of a machine's open IOps. */
struct hpu_dataflow;

struct hpu_dataflow *hpu_dataflow_new(const struct hpu_machine *machine);
void hpu_dataflow_free(struct hpu_dataflow *dataflow);

/* As in struct hpu_observer. The last must see every IOp, and forgets it. */
void hpu_dataflow_event(struct hpu_dataflow *dataflow, const struct hpu_event *event,
                        const struct hpu_iop *iop);
void hpu_dataflow_anomaly(struct hpu_dataflow *dataflow, enum hpu_anomaly anomaly,
                          const struct hpu_iop *iop);
void hpu_dataflow_merged(struct hpu_dataflow *dataflow, const struct hpu_iop *into,
                         const struct hpu_iop *from);
struct hpu_shape hpu_dataflow_iop(struct hpu_dataflow *dataflow, const struct hpu_iop *iop);
