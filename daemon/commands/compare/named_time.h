/* The time of the spans that were chosen by name, with their children. One that lies within another
 * counts once. */
#pragma once

#include "daemon/commands/spans/summary_rows.h"

/* Whether --name or --name-like chooses spans that may contain each other. */
bool hpu_named_time_needs_capture(const struct hpu_request *request, const struct hpu_view *view);

/* `summary` is of the same request and stream. Where the capture no longer holds the whole stream,
 * this is its sum, in which nested spans count twice. */
int hpu_named_time(uint64_t *time, struct hpu_query *query, const struct hpu_view *view,
                   const struct hpu_summary *summary, struct hpu_error *err);
