/* page.html with its style and its script put in. Between its two parts goes the data, which is one
 * JSON object. */
#pragma once

#include "base/buf.h"

/* `nonce` is NULL for a saved page. For the live one, it is what the server's policy asks of a
 * script. */
void hpu_template_put_start(struct hpu_buf *out, const char *nonce);
void hpu_template_put_end(struct hpu_buf *out, const char *nonce);
