/* The analysis of a span stream, in bounded state. Like that of an HPU stream it has no I/O and no
 * clock, and does not depend on where the blocks are cut. docs/spans.md has the rules. */
#pragma once

#include "daemon/analysis/analysis.h"
#include "daemon/spans/groups.h"
#include "daemon/spans/ranks.h"

struct hpu_span_fold {
    struct hpu_writer_texts writer_texts;
    /* For a scan, whose caller chooses among the spans: keep nothing but the writer's texts, and
     * leave its memos alone. */
    bool only_writer_texts;
    struct hpu_span_groups groups;
    struct hpu_ranks ranks;
};

/* Sets `only_writer_texts` in a new analysis of spans. */
struct hpu_writer_texts *hpu_span_fold_follow(struct hpu_analysis *analysis);

/* A stored format; docs/development/capture.md describes it. `fold` starts empty. */
void hpu_span_fold_pack(const struct hpu_span_fold *fold, struct hpu_buf *buf);
int hpu_span_fold_unpack(struct hpu_span_fold *fold, const msgpack_object *map,
                         struct hpu_error *err);
