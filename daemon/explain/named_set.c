/* An item's name follows it in the same allocation, and a balanced tree holds the names. */
#include "daemon/explain/named_set.h"

#include <search.h>
#include <string.h>

#include "base/alloc.h"

static int by_name(const void *left, const void *right)
{
    return strcmp(left, right);
}

void *hpu_named_set_find(const struct hpu_named_set *set, const char *name)
{
    char **found = tfind(name, &set->tree, by_name);

    return found ? *found - set->item_size : NULL;
}

void *hpu_named_set_get(struct hpu_named_set *set, const char *name)
{
    char *item = hpu_named_set_find(set, name);

    if (item || set->count == set->limit)
        return item;
    item = hpu_alloc(1, set->item_size + strlen(name) + 1);
    stpcpy(item + set->item_size, name);
    if (!tsearch(item + set->item_size, &set->tree, by_name))
        abort();
    set->items = hpu_grow(set->items, &set->capacity, set->count + 1, sizeof(void *));
    return set->items[set->count++] = item;
}

const char *hpu_named_set_name(const struct hpu_named_set *set, const void *item)
{
    return (const char *)item + set->item_size;
}

static void leave_alone(void *name)
{
    (void)name;
}

void hpu_named_set_fini(struct hpu_named_set *set)
{
    tdestroy(set->tree, leave_alone);
    for (size_t i = 0; i < set->count; i++)
        free(set->items[i]);
    free(set->items);
    *set = (struct hpu_named_set){set->item_size, set->limit};
}
