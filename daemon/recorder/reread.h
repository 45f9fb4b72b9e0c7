/* The recorder's own replays of an archive. */
#pragma once

#include "daemon/history/shapes.h"
#include "daemon/history/stretch.h"
#include "daemon/store/archive.h"

/* Makes the stretch that starts at `cursor` in a segment, and ends by the offset `end`. The caller
 * frees it. NULL on failure. */
struct hpu_stretch *hpu_reread_stretch(const struct hpu_archive *archive, uint64_t number,
                                       struct hpu_cursor cursor, uint64_t end,
                                       struct hpu_shapes *shapes, struct hpu_error *err);

/* Visits the IOps that are unsettled where a segment ends, at `cursor`, and perhaps later ones.
 * They have no fingerprints, and those that are still open are given as they stand. */
int hpu_reread_unsettled(const struct hpu_archive *archive, uint64_t number,
                         struct hpu_cursor cursor, hpu_record_visitor *visit, void *context,
                         struct hpu_error *err);
