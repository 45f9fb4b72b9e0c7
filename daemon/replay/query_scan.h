/* A scan on behalf of a query: its request chooses the range, and its answer gets the warnings. */
#pragma once

#include "daemon/answer/query.h"
#include "daemon/replay/scan.h"

/* As hpu_scan_open, with the range and the parameters of the query's request. */
void hpu_scan_init(struct hpu_scan *scan, struct hpu_query *query, const struct hpu_view *view);

/* Whether what was found at ingest is what the request's parameters would find. */
bool hpu_scan_can_use_summaries(const struct hpu_scan *scan);

/* As hpu_scan_walk, and warns of whatever in the range is pruned, damaged or unrecorded. */
int hpu_scan_run(struct hpu_scan *scan, struct hpu_error *err);

/* The first step of a run: moves a range of ages to the own clock of a file that has no dates. */
int hpu_scan_choose_clock(struct hpu_scan *scan, struct hpu_error *err);
