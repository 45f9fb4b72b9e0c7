/* Release 1.0.0 stored an image of its struct hpu_machine. This is where each field lay in it, on
 * the 64-bit machines that it ran on. Nothing here ever changes. */
#include "daemon/analysis/checkpoint_1.h"

/* The size may be followed by a count, and that by the nested fields. */
#define FIELD(name_, offset_, kind_, ...)                                                     \
    {                                                                                         \
        .name = (name_), .offset = (offset_), .kind = HPU_STORED_##kind_, .size = __VA_ARGS__ \
    }

static const struct hpu_stored_field flight[] = {
    FIELD("issued", 0, UNSIGNED, 8), FIELD("unlocked", 8, UNSIGNED, 8),
    FIELD("word", 16, UNSIGNED, 4),  FIELD("sync_id", 20, UNSIGNED, 1),
    FIELD("slot", 21, UNSIGNED, 1),  {0},
};

static const struct hpu_stored_field queue[] = {
    FIELD("head", 0, UNSIGNED, 4),
    FIELD("tail", 4, UNSIGNED, 4),
    FIELD("next_unlock", 8, UNSIGNED, 4),
    FIELD("latest", 12, BYTES, 256),
    FIELD("flights", 272, STRUCT, 24, 128, flight),
    {0},
};

static const struct hpu_stored_field iop[] = {
    FIELD("number", 0, UNSIGNED, 8),        FIELD("position", 8, UNSIGNED, 8),
    FIELD("start", 16, UNSIGNED, 8),        FIELD("end", 24, UNSIGNED, 8),
    FIELD("first_retire", 32, UNSIGNED, 8), FIELD("latest", 40, UNSIGNED, 8, 5),
    FIELD("instructions", 80, UNSIGNED, 8), FIELD("pbs", 88, UNSIGNED, 8),
    FIELD("batches", 96, UNSIGNED, 8),      FIELD("timeouts", 104, UNSIGNED, 8),
    FIELD("awaited_id", 112, UNSIGNED, 2),  FIELD("sealed", 114, UNSIGNED, 1),
    FIELD("stale", 115, UNSIGNED, 1),       FIELD("late_start", 116, UNSIGNED, 1),
    FIELD("cold", 117, UNSIGNED, 1),        FIELD("headless", 118, UNSIGNED, 1),
    FIELD("label", 119, BYTES, 128),        {0},
};

static const struct hpu_stored_field batch[] = {
    FIELD("size", 0, UNSIGNED, 8),
    FIELD("position", 8, UNSIGNED, 8),
    FIELD("origin", 16, UNSIGNED, 8),
    FIELD("free", 24, UNSIGNED, 8),
    FIELD("first_issue", 32, UNSIGNED, 8),
    FIELD("first_unlock", 40, UNSIGNED, 8),
    FIELD("last_unlock", 48, UNSIGNED, 8),
    FIELD("first_retire", 56, UNSIGNED, 8),
    FIELD("last_retire", 64, UNSIGNED, 8),
    FIELD("slot", 72, UNSIGNED, 1),
    FIELD("after_idle", 73, UNSIGNED, 1),
    FIELD("flushed", 74, UNSIGNED, 1),
    FIELD("partial", 75, UNSIGNED, 1),
    FIELD("cause", 76, UNSIGNED, 4),
    FIELD("ready", 80, UNSIGNED, 8),
    FIELD("start", 88, UNSIGNED, 8),
    {0},
};

static const struct hpu_stored_field machine[] = {
    FIELD("position", 0, UNSIGNED, 8),
    FIELD("time", 8, UNSIGNED, 8),
    FIELD("pool", 16, SIGNED, 8),
    FIELD("quiet_limit", 24, UNSIGNED, 8),
    FIELD("batch_deadline", 32, UNSIGNED, 8),
    FIELD("idle", 40, UNSIGNED, 1),
    FIELD("cold", 41, UNSIGNED, 1),
    FIELD("stale", 42, UNSIGNED, 1),
    FIELD("midway", 43, UNSIGNED, 1),
    FIELD("cold_at", 44, UNSIGNED, 4),
    FIELD("woke", 48, UNSIGNED, 8),
    FIELD("woke_at", 56, UNSIGNED, 8),
    FIELD("first_named", 64, UNSIGNED, 8),
    FIELD("resumed", 72, UNSIGNED, 8),
    FIELD("batch", 80, STRUCT, 96, 0, batch),
    FIELD("iops_begun", 176, UNSIGNED, 8),
    FIELD("used_slots", 184, UNSIGNED, 8),
    FIELD("slot_by_id", 192, BYTES, 256),
    FIELD("newest", 448, UNSIGNED, 1),
    FIELD("newest_id", 449, UNSIGNED, 1),
    FIELD("filling", 450, UNSIGNED, 1),
    FIELD("filling_id", 451, UNSIGNED, 1),
    FIELD("entered", 452, UNSIGNED, 1),
    FIELD("ids_step", 453, UNSIGNED, 1),
    FIELD("next_label", 454, BYTES, 128),
    FIELD("waiting_count", 584, UNSIGNED, 4),
    FIELD("waiting_words", 588, UNSIGNED, 4, 128),
    FIELD("waiting_slots", 1100, BYTES, 128),
    FIELD("queues", 1232, STRUCT, 3344, 5, queue),
    FIELD("iops", 17952, STRUCT, 248, 64, iop),
    {0},
};

#define IMAGE_SIZE 33824

bool hpu_checkpoint_1_to_map(const msgpack_object *image, struct hpu_buf *map)
{
    if (image->type != MSGPACK_OBJECT_BIN || image->via.bin.size != IMAGE_SIZE)
        return false;
    hpu_fields_pack(map, machine, image->via.bin.ptr);
    return true;
}
