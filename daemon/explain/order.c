/* Two instructions with a lock between them issue in program order, and so do the ends of a chain
 * of such pairs. Number the PBS as they issue, and find for each the latest that a chain puts
 * before it. All after the nth follow it exactly if none of them has a latest below n. The same
 * pass backwards deals with those before it. */
#include "daemon/explain/order.h"

#include "hpu/model/locks.h"

struct pass {
    uint32_t *latest; /* By lock: the latest PBS at or before an instruction that has used it. */
    uint32_t found;
};

static inline void take(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    struct pass *pass = context;

    pass->found = HPU_MAX(pass->found, pass->latest[hpu_lock_number(lock, key)]);
}

static inline void give(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    struct pass *pass = context;
    uint32_t *latest = &pass->latest[hpu_lock_number(lock, key)];

    *latest = HPU_MAX(*latest, pass->found);
}

/* Clears the PBS to which some PBS further on is not tied. */
static void sift(const uint32_t *words, size_t count, bool backwards, bool *pivots)
{
    struct pass pass = {.latest = hpu_alloc(HPU_LOCKS, sizeof *pass.latest)};
    uint32_t *tied_to = hpu_alloc(count + 1, sizeof *tied_to), number = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t word = words[backwards ? count - 1 - i : i];
        struct hpu_operands operands = hpu_insn_operands(word);

        pass.found = 0;
        if (backwards)
            hpu_locks_held(word, &operands, take, &pass);
        else
            hpu_locks_awaited(word, &operands, take, &pass);
        if (hpu_insn_unit(word) == HPU_UNIT_PBS) {
            tied_to[++number] = pass.found;
            pass.found = number;
        }
        if (backwards)
            hpu_locks_awaited(word, &operands, give, &pass);
        else
            hpu_locks_held(word, &operands, give, &pass);
    }

    uint32_t least = UINT32_MAX;
    for (size_t i = count; i-- > 0;) {
        size_t at = backwards ? count - 1 - i : i;

        if (hpu_insn_unit(words[at]) != HPU_UNIT_PBS)
            continue;
        pivots[at] &= least >= number;
        least = HPU_MIN(least, tied_to[number]);
        number--;
    }
    hpu_free(tied_to);
    hpu_free(pass.latest);
}

bool *hpu_order_find_pivots(const uint32_t *words, size_t count)
{
    bool *pivots = hpu_alloc(count + 1, sizeof *pivots);

    for (size_t i = 0; i < count; i++)
        pivots[i] = hpu_insn_unit(words[i]) == HPU_UNIT_PBS;
    sift(words, count, false, pivots);
    sift(words, count, true, pivots);
    return pivots;
}
