/* The request's choice among steps and inferences: --step and --warmup.
 *
 * Which steps are the first is known only once all have been seen, so --warmup takes two passes: a
 * survey, and then the choice. Each rank has a warm-up of its own, and another in each later run
 * whose numbers start again. A run whose numbers go on is the same program, profiled once more. */
#pragma once

#include "base/text_table.h"
#include "daemon/spans/writer_texts.h"
#include "proto/request.h"

struct hpu_step_choice {
    uint64_t first, last; /* Of --step. */
    bool has_range;
    uint64_t warmup;

    uint64_t run;
    struct hpu_text_table ranks;
    struct hpu_text_table early; /* The steps that may be among the first of their series. */
    struct hpu_step_series *series;
    size_t series_count, series_capacity, series_met;
    bool overflowed;
    bool saw_step;
};

bool hpu_request_picks_steps(const struct hpu_request *request);

/* The caller finishes `choice` even on failure. */
int hpu_step_choice_init(struct hpu_step_choice *choice, const struct hpu_request *request,
                         struct hpu_error *err);
void hpu_step_choice_fini(struct hpu_step_choice *choice);

/* The first pass, which only a warm-up needs. */
void hpu_step_choice_survey(struct hpu_step_choice *choice,
                            const struct hpu_writer_texts *writer_texts,
                            const struct hpu_span *span);
int hpu_step_choice_end_survey(struct hpu_step_choice *choice, struct hpu_error *err);

/* In either pass. */
void hpu_step_choice_break(struct hpu_step_choice *choice);

/* A run's span is never kept, nor that of an epoch that has lost a step: their lengths would
 * count what was left out. */
bool hpu_step_choice_keeps(struct hpu_step_choice *choice,
                           const struct hpu_writer_texts *writer_texts,
                           const struct hpu_span *span);
