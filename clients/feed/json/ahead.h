/* A view of a large file that another thread reads and decompresses ahead of its reader. */
#pragma once

#include "clients/common/bytes/source.h"

#define HPU_AHEAD_LEAST_BYTES HPU_MIB

/* Returns the source itself unless it is such a file. Otherwise the source belongs to that thread,
 * which also calls its hooks, until hpu_ahead_end. */
struct hpu_source *hpu_ahead_begin(struct hpu_source *source);
void hpu_ahead_end(struct hpu_source *view, const struct hpu_source *source);
