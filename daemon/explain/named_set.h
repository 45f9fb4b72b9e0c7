/* A bounded set of items with names, in order of first appearance. */
#pragma once

#include "base/util.h"

/* Set the first two fields and leave the rest zero. */
struct hpu_named_set {
    size_t item_size, limit;
    void **items;
    size_t count, capacity;
    void *tree;
};

/* The item of that name. A new one is all zeros; NULL if there is no room for it. */
void *hpu_named_set_get(struct hpu_named_set *set, const char *name);
/* NULL if there is none. */
void *hpu_named_set_find(const struct hpu_named_set *set, const char *name);
const char *hpu_named_set_name(const struct hpu_named_set *set, const void *item);

void hpu_named_set_fini(struct hpu_named_set *set);
