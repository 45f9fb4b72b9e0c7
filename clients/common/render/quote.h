/* Users' text in each output format, such that it stays text. */
#pragma once

#include "clients/common/render/scale.h"

/* With its quotes. Also safe inside an HTML script element and on a terminal. */
void hpu_quote_json(struct hpu_buf *out, struct hpu_text text);
void hpu_quote_json_value(struct hpu_buf *out, const struct hpu_scale *scale,
                          const struct hpu_value *value);

/* One field. What a spreadsheet would take for a formula gets an apostrophe before it. Line feeds
 * and tabs are kept, and other control characters spelt out. */
void hpu_quote_csv(struct hpu_buf *out, struct hpu_text text);

/* One table cell or heading. */
void hpu_quote_markdown(struct hpu_buf *out, struct hpu_text text);

/* hpu_text_escape, with a short cut for printable ASCII. */
void hpu_quote_plain(struct hpu_buf *out, struct hpu_text text);
