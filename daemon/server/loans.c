#include "daemon/server/loans.h"

#include "base/clock.h"
#include "daemon/server/worker.h"

void hpu_loans_tend(struct hpu_loans *loans, uv_timer_cb rested)
{
    for (size_t i = loans->count; i-- > 0;)
        if (!hpu_worker_borrows(loans->borrowers[i], NULL))
            loans->borrowers[i] = loans->borrowers[--loans->count];
    if (loans->count > 0 || !loans->held_since_ns)
        return;
    uv_timer_start(&loans->rest, rested, (hpu_now_ns() - loans->held_since_ns) / HPU_MS + 1, 0);
    loans->held_since_ns = 0;
}

void hpu_loans_fini(struct hpu_loans *loans)
{
    free(loans->borrowers);
}

bool hpu_loans_are_open(const struct hpu_loans *loans)
{
    return !loans->held_since_ns && !uv_is_active((const uv_handle_t *)&loans->rest);
}

void hpu_loans_add(struct hpu_loans *loans, struct hpu_worker *borrower)
{
    loans->borrowers =
        hpu_grow(loans->borrowers, &loans->capacity, loans->count + 1, sizeof(struct hpu_worker *));
    loans->borrowers[loans->count++] = borrower;
}

void hpu_loans_forget(struct hpu_loans *loans, const struct hpu_worker *borrower)
{
    for (size_t i = loans->count; i-- > 0;)
        if (loans->borrowers[i] == borrower)
            loans->borrowers[i] = loans->borrowers[--loans->count];
}

static bool is_lent(const struct hpu_loans *loans, const struct hpu_analysis *analysis)
{
    for (size_t i = 0; i < loans->count; i++)
        if (hpu_worker_borrows(loans->borrowers[i], analysis))
            return true;
    return false;
}

bool hpu_loans_hold(struct hpu_loans *loans, const struct hpu_analysis *analysis)
{
    if (!is_lent(loans, analysis))
        return false;
    if (!loans->held_since_ns)
        loans->held_since_ns = hpu_now_ns();
    return true;
}

void hpu_loans_recall(struct hpu_loans *loans, const struct hpu_analysis *analysis)
{
    while (is_lent(loans, analysis))
        hpu_sleep_ns(100 * HPU_US);
}
