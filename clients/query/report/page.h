/* index.html: page.html with its style, its script and the daemon's answers put in. */
#pragma once

#include "clients/query/report/parts.h"

/* Writes all but the end, which is left to hpu_page_finish. */
hpu_export_writer hpu_page_gather;
void hpu_page_finish(struct hpu_export *job, const struct hpu_report_part *others, size_t count);
