/* The stream names that files get. */
#pragma once

#include "proto/request.h"

/* Fills `names` with a different name for each path; the caller frees each. One file has its base
 * name. Several have what is left of their paths without the parts that all share, or, with a
 * `pattern`, what follows that. Returns the index of a path whose name another path had already,
 * and so gained a number; or 0. */
size_t hpu_name_files(const struct hpu_list *paths, const char *pattern, char **names);
