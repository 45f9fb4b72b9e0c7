/* Loss is data: this turns what was dropped, unmatched or assumed into an answer's warnings. */
#pragma once

#include "daemon/analysis/fold.h"
#include "daemon/answer/query.h"

/* The producers' notes, and the losses that `analysis` has met. For any record type. */
void hpu_warn_of_source(struct hpu_answer *answer, const struct hpu_view *view,
                        const struct hpu_analysis *analysis);

/* With `to_the_end`, what an ended stream left unfinished counts too. */
void hpu_warn_of_anomalies(struct hpu_answer *answer, const struct hpu_stats *stats,
                           const struct hpu_analysis *analysis, bool to_the_end);

/* Both, over the stream's whole life. For any record type. */
void hpu_warn_of_lifetime(struct hpu_answer *answer, const struct hpu_view *view);

/* Issues and Retires without a partner, over an HPU stream's whole life. */
uint64_t hpu_unmatched(const struct hpu_analysis *analysis);
