/* The machine as it is stored: a version, and its fields by name. */
#pragma once

#include "daemon/analysis/machine.h"

void hpu_checkpoint_pack(struct hpu_buf *buf, const struct hpu_machine *machine);
/* Returns false, and leaves `machine` alone, unless every field of the checkpoint has its place. */
bool hpu_checkpoint_unpack(const msgpack_object *packed, struct hpu_machine *machine);
