/* Gives the record of each selected IOp: from the summaries where they serve, and else by a replay.
 * They come in the order in which they ended, and one with no label has its name for that. */
#pragma once

#include "daemon/history/gatherer.h"
#include "daemon/history/shapes.h"
#include "daemon/history/stretch.h"
#include "daemon/replay/pruned_history.h"
#include "daemon/replay/replay.h"

struct hpu_iops_replay {
    /* The caller sets the first two and perhaps the next five, and leaves the rest zero. */
    void *context;
    hpu_record_visitor *selected;
    /* If set, it gets the IOps outside the range that may have run in it, and `selected` gets the
     * losses too. Retiming then leaves the moments of a record alone, for a range to be laid on. */
    hpu_record_visitor *neighbour;
    struct hpu_pruned_history pruned; /* If its `cell` is set, pruned time comes first. */
    bool with_budgets;
    /* Both records of an IOp come, and their `uses` are cut to the range. Needs `neighbour`. */
    bool with_uses;
    /* Returns whether it has taken a stretch by its `kinds`, and so needs none of its records. */
    bool (*summed)(void *context, const struct hpu_stretch *stretch);

    struct hpu_replay replay;
    struct hpu_gatherer gatherer;
    struct hpu_shapes shapes;
    bool malformed, is_twin;
};

int hpu_iops_replay_run(struct hpu_iops_replay *iops, struct hpu_query *query,
                        const struct hpu_view *view, struct hpu_error *err);
