/* An item's name follows it in the same allocation, and a balanced tree holds the names. */
#include "daemon/explain/roster.h"

#include <search.h>
#include <string.h>

#include "base/alloc.h"

static int by_name(const void *left, const void *right)
{
    return strcmp(left, right);
}

void *hpu_roster_find(const struct hpu_roster *roster, const char *name)
{
    char **found = tfind(name, &roster->tree, by_name);

    return found ? *found - roster->item_size : NULL;
}

void *hpu_roster_get(struct hpu_roster *roster, const char *name)
{
    char *item = hpu_roster_find(roster, name);

    if (item || roster->count == roster->limit)
        return item;
    item = hpu_alloc(1, roster->item_size + strlen(name) + 1);
    stpcpy(item + roster->item_size, name);
    if (!tsearch(item + roster->item_size, &roster->tree, by_name))
        abort();
    roster->items = hpu_grow(roster->items, &roster->capacity, roster->count + 1, sizeof(void *));
    return roster->items[roster->count++] = item;
}

const char *hpu_roster_name(const struct hpu_roster *roster, const void *item)
{
    return (const char *)item + roster->item_size;
}

static void leave_alone(void *name)
{
    (void)name;
}

void hpu_roster_fini(struct hpu_roster *roster)
{
    tdestroy(roster->tree, leave_alone);
    for (size_t i = 0; i < roster->count; i++)
        free(roster->items[i]);
    free(roster->items);
    *roster = (struct hpu_roster){roster->item_size, roster->limit};
}
