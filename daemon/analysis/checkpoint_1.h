#pragma once

#include "daemon/analysis/fields.h"

/* Packs a checkpoint of version 1 as a map of its fields. Returns false if `image` is not one. */
bool hpu_checkpoint_1_to_map(const msgpack_object *image, struct hpu_buf *map);
