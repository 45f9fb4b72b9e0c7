/* Release 1.0.0 stored an image of its struct hpu_machine. This is where each field lay in it, on
 * the 64-bit machines that it ran on. Nothing here ever changes. */
#include "daemon/analysis/checkpoint_1.h"

static const struct hpu_stored_field flight[] = {
    {"issued", 0, HPU_STORED_UNSIGNED, 8}, {"unlocked", 8, HPU_STORED_UNSIGNED, 8},
    {"word", 16, HPU_STORED_UNSIGNED, 4},  {"sync_id", 20, HPU_STORED_UNSIGNED, 1},
    {"slot", 21, HPU_STORED_UNSIGNED, 1},  {0},
};

static const struct hpu_stored_field queue[] = {
    {"head", 0, HPU_STORED_UNSIGNED, 4},
    {"tail", 4, HPU_STORED_UNSIGNED, 4},
    {"next_unlock", 8, HPU_STORED_UNSIGNED, 4},
    {"latest", 12, HPU_STORED_BYTES, 256},
    {"flights", 272, HPU_STORED_STRUCT, 24, 128, flight},
    {0},
};

static const struct hpu_stored_field iop[] = {
    {"number", 0, HPU_STORED_UNSIGNED, 8},        {"position", 8, HPU_STORED_UNSIGNED, 8},
    {"start", 16, HPU_STORED_UNSIGNED, 8},        {"end", 24, HPU_STORED_UNSIGNED, 8},
    {"first_retire", 32, HPU_STORED_UNSIGNED, 8}, {"latest", 40, HPU_STORED_UNSIGNED, 8, 5},
    {"instructions", 80, HPU_STORED_UNSIGNED, 8}, {"pbs", 88, HPU_STORED_UNSIGNED, 8},
    {"batches", 96, HPU_STORED_UNSIGNED, 8},      {"timeouts", 104, HPU_STORED_UNSIGNED, 8},
    {"awaited_id", 112, HPU_STORED_UNSIGNED, 2},  {"sealed", 114, HPU_STORED_UNSIGNED, 1},
    {"stale", 115, HPU_STORED_UNSIGNED, 1},       {"late_start", 116, HPU_STORED_UNSIGNED, 1},
    {"cold", 117, HPU_STORED_UNSIGNED, 1},        {"headless", 118, HPU_STORED_UNSIGNED, 1},
    {"label", 119, HPU_STORED_BYTES, 128},        {0},
};

static const struct hpu_stored_field batch[] = {
    {"size", 0, HPU_STORED_UNSIGNED, 8},
    {"position", 8, HPU_STORED_UNSIGNED, 8},
    {"origin", 16, HPU_STORED_UNSIGNED, 8},
    {"free", 24, HPU_STORED_UNSIGNED, 8},
    {"first_issue", 32, HPU_STORED_UNSIGNED, 8},
    {"first_unlock", 40, HPU_STORED_UNSIGNED, 8},
    {"last_unlock", 48, HPU_STORED_UNSIGNED, 8},
    {"first_retire", 56, HPU_STORED_UNSIGNED, 8},
    {"last_retire", 64, HPU_STORED_UNSIGNED, 8},
    {"slot", 72, HPU_STORED_UNSIGNED, 1},
    {"after_idle", 73, HPU_STORED_UNSIGNED, 1},
    {"flushed", 74, HPU_STORED_UNSIGNED, 1},
    {"partial", 75, HPU_STORED_UNSIGNED, 1},
    {"cause", 76, HPU_STORED_UNSIGNED, 4},
    {"ready", 80, HPU_STORED_UNSIGNED, 8},
    {"start", 88, HPU_STORED_UNSIGNED, 8},
    {0},
};

static const struct hpu_stored_field machine[] = {
    {"position", 0, HPU_STORED_UNSIGNED, 8},
    {"time", 8, HPU_STORED_UNSIGNED, 8},
    {"pool", 16, HPU_STORED_SIGNED, 8},
    {"quiet_limit", 24, HPU_STORED_UNSIGNED, 8},
    {"batch_deadline", 32, HPU_STORED_UNSIGNED, 8},
    {"idle", 40, HPU_STORED_UNSIGNED, 1},
    {"cold", 41, HPU_STORED_UNSIGNED, 1},
    {"stale", 42, HPU_STORED_UNSIGNED, 1},
    {"midway", 43, HPU_STORED_UNSIGNED, 1},
    {"cold_at", 44, HPU_STORED_UNSIGNED, 4},
    {"woke", 48, HPU_STORED_UNSIGNED, 8},
    {"woke_at", 56, HPU_STORED_UNSIGNED, 8},
    {"first_named", 64, HPU_STORED_UNSIGNED, 8},
    {"resumed", 72, HPU_STORED_UNSIGNED, 8},
    {"batch", 80, HPU_STORED_STRUCT, 96, 0, batch},
    {"iops_begun", 176, HPU_STORED_UNSIGNED, 8},
    {"used_slots", 184, HPU_STORED_UNSIGNED, 8},
    {"slot_by_id", 192, HPU_STORED_BYTES, 256},
    {"newest", 448, HPU_STORED_UNSIGNED, 1},
    {"newest_id", 449, HPU_STORED_UNSIGNED, 1},
    {"filling", 450, HPU_STORED_UNSIGNED, 1},
    {"filling_id", 451, HPU_STORED_UNSIGNED, 1},
    {"entered", 452, HPU_STORED_UNSIGNED, 1},
    {"ids_step", 453, HPU_STORED_UNSIGNED, 1},
    {"next_label", 454, HPU_STORED_BYTES, 128},
    {"waiting_count", 584, HPU_STORED_UNSIGNED, 4},
    {"waiting_words", 588, HPU_STORED_UNSIGNED, 4, 128},
    {"waiting_slots", 1100, HPU_STORED_BYTES, 128},
    {"queues", 1232, HPU_STORED_STRUCT, 3344, 5, queue},
    {"iops", 17952, HPU_STORED_STRUCT, 248, 64, iop},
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
