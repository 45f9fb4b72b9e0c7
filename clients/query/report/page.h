/* The page: a report's index.html, with the daemon's answers in it, or the live one without. */
#pragma once

#include "clients/query/report/gather.h"
#include "clients/query/report/parts.h"

/* Writes all but the end, which is left to hpu_page_finish. Returns the exit status of a
 * comparison's gate, or -1. */
int hpu_page_gather(struct hpu_export *job, const struct hpu_gain_options *options,
                    struct hpu_error *err);
void hpu_page_finish(struct hpu_export *job, const struct hpu_report_part *others, size_t count,
                     const char *left_out);

/* `nonce` is as for hpu_template_put_start. */
void hpu_page_put_live(struct hpu_buf *out, const struct hpu_session *session,
                       const struct hpu_gain_options *options, const char *nonce);
