/* A bounded set of items with names, in order of first appearance. */
#pragma once

#include "base/util.h"

/* Set the first two fields and leave the rest zero. */
struct hpu_roster {
    size_t item_size, limit;
    void **items;
    size_t count, capacity;
    void *tree;
};

/* The item of that name. A new one is all zeros; NULL if there is no room for it. */
void *hpu_roster_get(struct hpu_roster *roster, const char *name);
/* NULL if there is none. */
void *hpu_roster_find(const struct hpu_roster *roster, const char *name);
const char *hpu_roster_name(const struct hpu_roster *roster, const void *item);

void hpu_roster_fini(struct hpu_roster *roster);
