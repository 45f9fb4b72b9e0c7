/* Gathers the instructions of a machine's open IOps, to tell each one's shape when it ends. */
#pragma once

#include "daemon/analysis/stats.h"
#include "hpu/program/dataflow.h"

/* The most instructions that are held in order to explain or to fingerprint an IOp. */
#define HPU_INSTRUCTION_LIMIT ((size_t)1 << 20)

struct hpu_iop_words;

struct hpu_iop_words *hpu_iop_words_new(const struct hpu_machine *machine);
void hpu_iop_words_free(struct hpu_iop_words *lists);

/* As in struct hpu_observer. The last must see every IOp, and forgets it. Both parts of its
 * result are HPU_NONE if instructions are missing. */
void hpu_iop_words_event(struct hpu_iop_words *lists, const struct hpu_event *event,
                         const struct hpu_iop *iop);
void hpu_iop_words_anomaly(struct hpu_iop_words *lists, enum hpu_anomaly anomaly,
                           const struct hpu_iop *iop);
void hpu_iop_words_merged(struct hpu_iop_words *lists, const struct hpu_iop *into,
                          const struct hpu_iop *from);
struct hpu_shape hpu_iop_words_shape(struct hpu_iop_words *lists, const struct hpu_iop *iop);
