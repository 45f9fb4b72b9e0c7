/* Sorts an answer's rows: numbers from the largest, text in natural order, nulls last, and ties as
 * they came. With a limit it keeps only the best, so memory does not grow with the input. */
#pragma once

#include "proto/table.h"

struct hpu_sorter;

/* Unless `keyed`, rows keep their order, or have it reversed. */
struct hpu_sorter *hpu_sorter_new(size_t column_count, bool keyed, bool reverse, uint64_t limit);
void hpu_sorter_free(struct hpu_sorter *sorter);

int hpu_sorter_add(struct hpu_sorter *sorter, struct hpu_value key, const struct hpu_value *cells,
                   struct hpu_error *err);

/* Returns the number of rows. Their texts are the sorter's. */
size_t hpu_sorter_finish(struct hpu_sorter *sorter);
int hpu_sorter_row(struct hpu_sorter *sorter, size_t index, struct hpu_value *cells,
                   struct hpu_error *err);

/* Whether a row is sure not to be among the first `limit`. It reads only a key that is a count. */
bool hpu_sorter_rejects(const struct hpu_sorter *sorter, const struct hpu_value *key);
