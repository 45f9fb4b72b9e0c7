/* Numbers as spreadsheets spell them: 1234.5, 1,234.5, 1234,5, 1.234,5 or 1 234,5. */
#pragma once

#include "base/text.h"

enum hpu_decimal_mark {
    HPU_DECIMAL_POINT = 1,
    HPU_DECIMAL_COMMA = 2,
};

/* The decimal mark that the number proves its writer to use; 0 if it proves none, as 12 or 1,234.
 */
unsigned hpu_decimal_mark_of(struct hpu_text text);
/* Whether it is a different number under each mark, as 1,234 is. */
bool hpu_decimal_is_ambiguous(struct hpu_text text);
/* The number times 10^`scale`, exactly, rounded half away from zero. `mark` decides only an
 * ambiguous one; with 0, its separator groups thousands. False if it is no number or too large. */
bool hpu_decimal_read(struct hpu_text text, unsigned mark, int scale, int64_t *out);

/* Takes the first character of a text that is not empty. A full-width form gives its ASCII twin,
 * and a byte that is not UTF-8 is read as Latin-1. */
uint32_t hpu_take_plain_character(struct hpu_text *text);
