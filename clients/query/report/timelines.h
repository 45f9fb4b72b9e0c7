/* The answers from which a page draws single IOps. */
#pragma once

#include "clients/query/report/gather.h"

/* The most wanted come first. The first is always there, in part if need be. The others are there
 * if they fit, and are never cut to fit. */
int hpu_page_add_timelines(struct hpu_page *page, const uint64_t *iops, size_t count,
                           struct hpu_error *err);
