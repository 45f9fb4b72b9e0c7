#include "daemon/server/state_copies.h"

#include "base/clock.h"
#include "daemon/server/worker.h"

void hpu_state_copies_tend(struct hpu_state_copies *copies, uv_timer_cb rested)
{
    for (size_t i = copies->count; i-- > 0;)
        if (!hpu_worker_borrows(copies->workers[i], NULL))
            copies->workers[i] = copies->workers[--copies->count];
    if (copies->count > 0 || !copies->held_since_ns)
        return;
    uv_timer_start(&copies->rest, rested, (hpu_now_ns() - copies->held_since_ns) / HPU_MS + 1, 0);
    copies->held_since_ns = 0;
}

void hpu_state_copies_fini(struct hpu_state_copies *copies)
{
    hpu_free(copies->workers);
}

bool hpu_state_copies_may_start(const struct hpu_state_copies *copies)
{
    return !copies->held_since_ns && !uv_is_active((const uv_handle_t *)&copies->rest);
}

void hpu_state_copies_add(struct hpu_state_copies *copies, struct hpu_worker *worker)
{
    copies->workers = hpu_grow(copies->workers, &copies->capacity, copies->count + 1,
                               sizeof(struct hpu_worker *));
    copies->workers[copies->count++] = worker;
}

void hpu_state_copies_forget(struct hpu_state_copies *copies, const struct hpu_worker *worker)
{
    for (size_t i = copies->count; i-- > 0;)
        if (copies->workers[i] == worker)
            copies->workers[i] = copies->workers[--copies->count];
}

static bool is_lent(const struct hpu_state_copies *copies, const struct hpu_analysis *analysis)
{
    for (size_t i = 0; i < copies->count; i++)
        if (hpu_worker_borrows(copies->workers[i], analysis))
            return true;
    return false;
}

bool hpu_state_copies_hold(struct hpu_state_copies *copies, const struct hpu_analysis *analysis)
{
    if (!is_lent(copies, analysis))
        return false;
    if (!copies->held_since_ns)
        copies->held_since_ns = hpu_now_ns();
    return true;
}

void hpu_state_copies_await(struct hpu_state_copies *copies, const struct hpu_analysis *analysis)
{
    while (is_lent(copies, analysis))
        hpu_sleep_ns(100 * HPU_US);
}
