/* Two hash tables. When the newer is half full, the older is emptied and they change places. */
#include "clients/feed/profiles/chrome/launches.h"

#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

#define SLOTS (2 * HPU_LAUNCHES_KEPT)

struct hpu_launch {
    uint64_t link;
    uint32_t step;
};

/* The link's slot, or the empty one where it belongs. */
static struct hpu_launch *slot_of(struct hpu_launch *table, uint64_t link)
{
    /* PyTorch's links rise slowly, and so do their slots, which keeps them in the cache. That makes
     * long clusters, so a collision steps far. An odd step comes to every slot. */
    size_t at = (hpu_mix64(link / SLOTS) + link) % SLOTS;

    while (table[at].link && table[at].link != link)
        at = (at + (hpu_mix64(link) | 1)) % SLOTS;
    return &table[at];
}

void hpu_launches_add(struct hpu_launches *launches, uint64_t link, uint32_t step)
{
    if (!launches->newer || launches->count == HPU_LAUNCHES_KEPT) {
        struct hpu_launch *table = launches->older;

        launches->older = launches->newer;
        launches->newer =
            table ? memset(table, 0, SLOTS * sizeof *table) : hpu_alloc(SLOTS, sizeof *table);
        launches->count = 0;
    }
    *slot_of(launches->newer, link) = (struct hpu_launch){link, step};
    launches->count++;
}

static bool find_in(struct hpu_launch *table, uint64_t link, uint32_t *step)
{
    const struct hpu_launch *launch = table ? slot_of(table, link) : NULL;

    if (!launch || !launch->link)
        return false;
    *step = launch->step;
    return true;
}

bool hpu_launches_find(const struct hpu_launches *launches, uint64_t link, uint32_t *step)
{
    return find_in(launches->newer, link, step) || find_in(launches->older, link, step);
}

void hpu_launches_fini(struct hpu_launches *launches)
{
    hpu_free(launches->newer);
    hpu_free(launches->older);
}
