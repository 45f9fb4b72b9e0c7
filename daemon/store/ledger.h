/* All that a stream keeps across a restart besides its records, and the maps that hold it. */
#pragma once

#include <sys/types.h>

#include "daemon/analysis/analysis.h"

#define HPU_WRITERS_REMEMBERED 8
#define HPU_HOLES_REMEMBERED 32

struct hpu_ledger {
    char name[HPU_STREAM_NAME_SIZE];
    uid_t owner;
    struct hpu_analysis *analysis; /* Owned. */
    uint64_t written_wall_ns;      /* When data last came. */
    uint64_t unrecorded;           /* Records that were analysed and could not be stored. */

    /* No record is dated later. It rises with each write, whatever the clock does, so it also says
     * which stream was written last. */
    uint64_t latest_wall_ns;

    /* Positions that damage took from the store, and that are counted as lost already. In order. */
    struct hpu_hole {
        uint64_t from, to;
    } holes[HPU_HOLES_REMEMBERED + 1];
    size_t hole_count;

    /* The latest first. Each can resume after its `sequence`. */
    struct hpu_known_writer {
        uint64_t id, sequence;
    } writers[HPU_WRITERS_REMEMBERED];
};

/* Puts a writer first. Id 0 is always a new one. */
void hpu_ledger_switch_writer(struct hpu_ledger *ledger, uint64_t id);

/* Remembers a hole. Returns how many of its records no earlier one covered. */
uint64_t hpu_ledger_add_hole(struct hpu_ledger *ledger, struct hpu_hole hole);

/* The payloads of a BEGIN and a STATE frame. A state names its stream too, so either will do. */
void hpu_ledger_pack_begin(const struct hpu_ledger *ledger, struct hpu_buf *buf);
void hpu_ledger_pack_state(const struct hpu_ledger *ledger, struct hpu_buf *buf);

/* Takes either; `ledger->analysis` is a new one. */
int hpu_ledger_unpack(struct hpu_ledger *ledger, enum hpu_frame_type type,
                      const msgpack_object *map, struct hpu_error *err);
