/* The cycles for which the sample keeps the model busy, under each change. */
#pragma once

#include "clients/tune/plan/kinds.h"

/* The gaps themselves are not counted. */
uint64_t hpu_plan_replay_as_sent(const struct hpu_tune *tune, const struct hpu_plan_sample *sample);

/* Queued, and dealt to so many boards. */
uint64_t hpu_plan_replay_queued(const struct hpu_tune *tune, const struct hpu_plan_sample *sample,
                                size_t boards);

/* Queued and optimised, with up to `copies` joined. Calls that are too few for that use the
 * versions that earlier replays have made, so the caller goes from few copies to many. */
uint64_t hpu_plan_replay_joined(const struct hpu_tune *tune, const struct hpu_plan_sample *sample,
                                struct hpu_plan_kinds *kinds, size_t copies);
