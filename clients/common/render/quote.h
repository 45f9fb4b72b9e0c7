/* Users' text in each output format, such that it stays text. */
#pragma once

#include "base/json_writer.h"
#include "clients/common/render/scale.h"

void hpu_quote_json_value(struct hpu_buf *out, const struct hpu_scale *scale,
                          const struct hpu_value *value);

static inline void hpu_json_put_value(struct hpu_json_writer *json, const char *key,
                                      struct hpu_value value)
{
    hpu_quote_json_value(hpu_json_put(json, key),
                         &(struct hpu_scale){.multiplier = 1, .divisor = 1}, &value);
}

/* One field. What a spreadsheet would take for a formula gets an apostrophe before it, unless
 * `raw`. Line feeds and tabs are kept, and other control characters spelt out. */
void hpu_quote_csv(struct hpu_buf *out, struct hpu_text text, bool raw);

/* One table cell or heading. */
void hpu_quote_markdown(struct hpu_buf *out, struct hpu_text text);

/* hpu_text_escape, with a short cut for printable ASCII. */
void hpu_quote_plain(struct hpu_buf *out, struct hpu_text text);
