/* All that a stream keeps across a restart besides its records, and the maps that hold it. */
#pragma once

#include <sys/types.h>

#include "daemon/analysis/analysis.h"

#define HPU_WRITERS_REMEMBERED 8

struct hpu_ledger {
    char name[HPU_STREAM_NAME_SIZE];
    uid_t owner;
    struct hpu_analysis *analysis; /* Owned. */
    uint64_t written_wall_ns;      /* When data last came. */
    uint64_t unrecorded;           /* Records that were analysed and could not be stored. */

    /* The latest first. Each can resume after its `sequence`. */
    struct hpu_known_writer {
        uint64_t id, sequence;
    } writers[HPU_WRITERS_REMEMBERED];
};

/* Puts a writer first. Id 0 is always a new one. */
void hpu_ledger_switch_writer(struct hpu_ledger *ledger, uint64_t id);

/* The payloads of a BEGIN and a STATE frame. A state names its stream too, so either will do. */
void hpu_ledger_pack_begin(const struct hpu_ledger *ledger, struct hpu_buf *buf);
void hpu_ledger_pack_state(const struct hpu_ledger *ledger, struct hpu_buf *buf);

/* Takes either; `ledger->analysis` is a new one. */
int hpu_ledger_unpack(struct hpu_ledger *ledger, enum hpu_frame_type type,
                      const msgpack_object *map, struct hpu_error *err);
