#include "daemon/replay/iops.h"

/* Ended IOps that may wait for a batch; past this, its PBS is taken for lost. */
#define UNSETTLED_LIMIT 4096

static struct hpu_budget *budget_of(struct hpu_iops_replay *iops, const struct hpu_iop *iop)
{
    ptrdiff_t slot = iop - iops->replay.machine->iops;

    if (iops->running[slot].position != iop->position) {
        iops->running[slot].position = iop->position;
        iops->running[slot].budget = (struct hpu_budget){0};
    }
    return &iops->running[slot].budget;
}

static void settle(struct hpu_iops_replay *iops, bool all)
{
    size_t count = 0;

    for (; count < iops->unsettled_count; count++) {
        struct hpu_account *account = &iops->unsettled[count];

        if (!all && hpu_budget_is_open(iops->replay.machine, &account->iop))
            break;
        hpu_budget_close(&account->budget, &account->iop);
        iops->budgeted(iops->context, &account->iop, account->fingerprint, &account->budget);
    }
    iops->unsettled_count -= count;
    if (count > 0)
        memmove(iops->unsettled, iops->unsettled + count,
                iops->unsettled_count * sizeof *iops->unsettled);
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct hpu_iops_replay *iops = context;

    (void)flight;
    if (iops->unsettled_count > 0)
        settle(iops, iops->unsettled_count >= UNSETTLED_LIMIT);
    hpu_iop_words_event(iops->words, event, iop);
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *owner)
{
    struct hpu_iops_replay *iops = context;
    const struct hpu_machine *machine = iops->replay.machine;

    (void)owner;
    HPU_EACH_SLOT (slot, machine)
        hpu_budget_add(budget_of(iops, &machine->iops[slot]), &machine->iops[slot], batch);
    for (size_t i = 0; i < iops->unsettled_count; i++)
        hpu_budget_add(&iops->unsettled[i].budget, &iops->unsettled[i].iop, batch);
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    struct hpu_iops_replay *iops = context;
    const struct hpu_shape shape = hpu_iop_words_shape(iops->words, iop);
    struct hpu_iop named = *iop;
    struct hpu_budget *budget = budget_of(iops, iop);
    bool selected = hpu_replay_selects_iop(&iops->replay, iop);

    stpcpy(named.label,
           hpu_view_label(iops->replay.scan.view, iop->label, shape.fingerprint, shape.family));
    if (selected && iops->ended)
        iops->ended(iops->context, &named, shape.fingerprint);
    if (selected && iops->budgeted) {
        iops->unsettled = hpu_grow(iops->unsettled, &iops->unsettled_capacity,
                                   iops->unsettled_count + 1, sizeof *iops->unsettled);
        iops->unsettled[iops->unsettled_count++] =
            (struct hpu_account){named, shape.fingerprint, *budget};
    }
    *budget = (struct hpu_budget){0};
}

static void on_anomaly(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop)
{
    hpu_iop_words_anomaly(((struct hpu_iops_replay *)context)->words, anomaly, iop);
}

static void on_merged(void *context, const struct hpu_iop *into, const struct hpu_iop *from)
{
    hpu_iop_words_merged(((struct hpu_iops_replay *)context)->words, into, from);
}

static bool wants_more(void *context)
{
    struct hpu_iops_replay *iops = context;

    settle(iops, false);
    return iops->unsettled_count > 0;
}

int hpu_iops_replay_run(struct hpu_iops_replay *iops, struct hpu_query *query,
                        const struct hpu_view *view, struct hpu_error *err)
{
    hpu_replay_init(&iops->replay, query, view);
    iops->words = hpu_iop_words_new(iops->replay.machine);
    iops->replay.all = (struct hpu_observer){
        iops, on_event, iops->budgeted ? on_batch : NULL, on_iop, .anomaly = on_anomaly, on_merged};
    iops->replay.wants_more = wants_more;

    int result = hpu_replay_run(&iops->replay, err);
    settle(iops, true);
    free(iops->unsettled);
    hpu_iop_words_free(iops->words);
    hpu_replay_fini(&iops->replay);
    return result;
}
