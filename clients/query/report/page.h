/* index.html: page.html with its style, its script and the daemon's answers put in. */
#pragma once

#include "clients/query/report/gather.h"
#include "clients/query/report/parts.h"

/* Writes all but the end, which is left to hpu_page_finish. Returns the exit status of a
 * comparison's gate, or -1. */
int hpu_page_gather(struct hpu_export *job, const struct hpu_gain_options *options,
                    struct hpu_error *err);
void hpu_page_finish(struct hpu_export *job, const struct hpu_report_part *others, size_t count);
