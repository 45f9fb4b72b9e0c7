#include "daemon/replay/lead_in.h"

#include "daemon/replay/replay.h"

struct search {
    uint64_t number; /* The chosen IOp's. */
    struct {
        bool seen, after_idle;
        uint64_t position;
    } iops[HPU_LEAD_IOPS + 1]; /* By how far they precede it. */
    const struct hpu_machine *machine;
};

static void note(void *context, const struct hpu_iop *iop)
{
    struct search *search = context;
    const uint64_t back = search->number - iop->number;

    if (back > HPU_LEAD_IOPS)
        return;
    search->iops[back].seen = true;
    search->iops[back].after_idle = !iop->has_gap || iop->gap > 0;
    search->iops[back].position = iop->position;
}

/* Earlier IOps may outlast it. */
static void note_open(void *context, const struct hpu_iop *chosen)
{
    const struct hpu_machine *machine = ((struct search *)context)->machine;

    (void)chosen;
    HPU_EACH_SLOT (slot, machine)
        note(context, &machine->iops[slot]);
}

static int read_from(struct search *search, struct hpu_query *query, uint64_t position,
                     struct hpu_error *err)
{
    struct hpu_replay replay;

    hpu_replay_init(&replay, query, query->views);
    replay.scan.quiet = true;
    replay.scan.range.lead_in = position;
    replay.all = (struct hpu_observer){.context = search, .iop = note};
    replay.selected = (struct hpu_observer){.context = search, .iop = note_open};
    search->machine = replay.machine;

    const int result = hpu_replay_run(&replay, err);
    hpu_replay_fini(&replay);
    return result;
}

/* A replay starts at the checkpoint before its lead-in, so each may see a little further back. */
int hpu_lead_in_find(struct hpu_query *query, uint64_t *position, struct hpu_error *err)
{
    struct search search = {.number = query->request->iop};

    *position = HPU_NONE;
    for (size_t back = 0; back <= HPU_LEAD_IOPS; back++) {
        if (!search.iops[back].seen && read_from(&search, query, *position, err) < 0)
            return -1;
        if (!search.iops[back].seen)
            break;
        *position = search.iops[back].position;
        if (search.iops[back].after_idle)
            break;
    }
    return 0;
}
