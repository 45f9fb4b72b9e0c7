#include "daemon/cluster/causes.h"

/* Leaving out a stall only widens the bounds. */
#define STALL_LIMIT 64

/* On a free link, the delays of two transfers differ by no more than a few queries. */
#define ALIKE_CYCLES 40

/* A stall, or a run of one board's notices so close that any of them might end the same stall. */
struct moment {
    int board;
    double first, last, drift;
};

struct search {
    double link_delay;
    const double *wanted;
    struct moment stalls[STALL_LIMIT], *runs;
    size_t stall_count, run_count;
    unsigned steps; /* Left. */
    bool found;
    struct hpu_bounds all, nearest;
    double distance; /* Of `nearest`. */
};

static struct moment moment_of(const struct hpu_causes *causes, int board, uint64_t count)
{
    const double time = hpu_causes_time(causes, board, count);

    return (struct moment){board, time, time,
                           hpu_drift((double)(count - causes->iop->shares[board]->start))};
}

/* The differences of the two offsets under which `run` ends `stall`. */
struct range {
    double least, most;
};

static struct range range_of(const struct moment *stall, const struct moment *run, double delay)
{
    const double drift = stall->drift + run->drift;

    return (struct range){run->first - stall->first - drift,
                          run->last + delay - stall->first + drift};
}

static bool may_end(const struct hpu_bounds *bounds, const struct moment *stall,
                    const struct moment *run, double delay)
{
    const struct range range = range_of(stall, run, delay);

    return run->board != stall->board &&
           hpu_bounds_allow(bounds, stall->board, run->board, range.least, range.most);
}

bool hpu_causes_exist(const struct hpu_causes *causes)
{
    const struct hpu_joint_iop *iop = causes->iop;
    unsigned senders = 0;

    HPU_EACH_SHARE (board, iop)
        senders |= (unsigned)(iop->shares[board]->notice_count > 0) << board;
    HPU_EACH_SHARE (board, iop)
        for (size_t i = 0; i < iop->shares[board]->stall_count; i++)
            if (hpu_stall_is_long(&iop->shares[board]->stalls[i], causes->link_delay) &&
                (senders & ~(1u << board)))
                return true;
    return false;
}

static double distance_of(const struct search *search, const struct hpu_bounds *bounds)
{
    double distance = 0;

    for (int a = 0; a < HPU_BOARD_LIMIT; a++) {
        for (int b = 0; b < HPU_BOARD_LIMIT; b++) {
            const double excess = search->wanted[a] - search->wanted[b] - bounds->most[a][b];

            distance += excess > 0 ? excess : 0;
        }
    }
    return distance;
}

static void admit(struct search *search, const struct hpu_bounds *bounds)
{
    if (search->found)
        hpu_bounds_join(&search->all, bounds);
    else
        search->all = *bounds;
    search->found = true;
}

/* Of the stalls in `left`, the one with the fewest possible causes. */
static size_t hardest(const struct search *search, const struct hpu_bounds *bounds, uint64_t left)
{
    size_t chosen = 0, fewest = SIZE_MAX;

    for (; left && fewest > 1; left &= left - 1) {
        const size_t stall = (size_t)__builtin_ctzll(left);
        size_t count = 0;

        for (size_t i = 0; i < search->run_count; i++)
            count += may_end(bounds, &search->stalls[stall], &search->runs[i], search->link_delay);
        if (count < fewest) {
            fewest = count;
            chosen = stall;
        }
    }
    return chosen;
}

/* Tries every cause for each stall in `left`. */
static void explore(struct search *search, const struct hpu_bounds *bounds, uint64_t left)
{
    const double distance = distance_of(search, bounds);

    if (distance >= search->distance && hpu_bounds_contain(&search->all, bounds))
        return;
    if (left == 0 && distance < search->distance) {
        search->nearest = *bounds;
        search->distance = distance;
    }
    if (left == 0 || search->steps == 0) {
        admit(search, bounds);
        return;
    }

    search->steps--;

    const size_t chosen = hardest(search, bounds, left);
    const struct moment *stall = &search->stalls[chosen];
    for (const struct moment *run = search->runs; run < search->runs + search->run_count; run++) {
        if (may_end(bounds, stall, run, search->link_delay)) {
            const struct range range = range_of(stall, run, search->link_delay);
            struct hpu_bounds narrower = *bounds;

            hpu_bounds_add(&narrower, stall->board, run->board, range.least, range.most);
            explore(search, &narrower, left & ~(UINT64_C(1) << chosen));
        }
    }
}

static void add_board(struct search *search, const struct hpu_causes *causes, int board)
{
    const struct hpu_share *share = causes->iop->shares[board];

    for (size_t i = 0; i < share->stall_count && search->stall_count < STALL_LIMIT; i++)
        if (hpu_stall_is_long(&share->stalls[i], causes->link_delay))
            search->stalls[search->stall_count++] =
                moment_of(causes, board, share->stalls[i].resumed);
    search->runs = hpu_realloc(search->runs, search->run_count + share->notice_count + 1,
                               sizeof *search->runs);
    for (size_t i = 0; i < share->notice_count; i++) {
        struct moment run = moment_of(causes, board, share->notices[i].time);

        if (i > 0 && run.first - search->runs[search->run_count - 1].last <= search->link_delay)
            run.first = search->runs[--search->run_count].first;
        search->runs[search->run_count++] = run;
    }
}

bool hpu_causes_narrow(const struct hpu_causes *causes, struct hpu_bounds *bounds,
                       const double *wanted, struct hpu_bounds *nearest)
{
    struct search search = {.link_delay = (double)causes->link_delay,
                            .wanted = wanted,
                            .steps = causes->steps,
                            .distance = INFINITY};

    HPU_EACH_SHARE (board, causes->iop)
        add_board(&search, causes, board);
    explore(&search, bounds, search.stall_count ? UINT64_MAX >> (64 - search.stall_count) : 0);
    hpu_free(search.runs);
    if (search.found) {
        *bounds = search.all;
        *nearest = isfinite(search.distance) ? search.nearest : search.all;
    }
    return search.found;
}

/* The notices of `sender` that may have ended the stall: how many, and the first of them. */
static size_t count_causes(const struct hpu_causes *causes, const struct hpu_bounds *bounds,
                           int board, const struct hpu_stall *stall, int sender, size_t *first)
{
    const struct hpu_share *share = causes->iop->shares[sender];
    const struct moment end = moment_of(causes, board, stall->resumed);
    size_t count = 0;

    for (size_t i = share->notice_count; i-- > 0;) {
        const struct moment notice = moment_of(causes, sender, share->notices[i].time);

        if (may_end(bounds, &end, &notice, (double)causes->link_delay)) {
            *first = i;
            count++;
        }
    }
    return count;
}

/* Looks for notices that come as long before `stall` ends as `sent` does before `anchor` ends.
 * Returns whether there are any, and sets `notice` to the only one, or to HPU_UNTOLD. */
static bool find_alike(const struct hpu_share *sender, const struct hpu_stall *stall,
                       const struct hpu_stall *anchor, uint64_t sent, int *notice)
{
    const double later = (double)(int64_t)(stall->resumed - anchor->resumed);
    size_t count = 0;

    for (size_t i = 0; i < sender->notice_count; i++)
        if (fabs((double)(int64_t)(sender->notices[i].time - sent) - later) <=
            ALIKE_CYCLES + 2 * hpu_drift(later))
            *notice = count++ ? HPU_UNTOLD : (int)i;
    return count > 0;
}

/* Notices leave in bursts, which the bounds are too wide to part. But transfers take equally long,
 * so the ends of the stalls repeat the spacing of their notices. Where just one choice of the
 * anchor's notice makes them do so, that tells them all. Returns whether any choice does. `least`
 * is the shortest stall to consider. */
static bool tell_by_spacing(const struct hpu_causes *causes, const struct hpu_bounds *bounds,
                            int board, int from, const struct hpu_stall *anchor, uint64_t least)
{
    const struct hpu_share *share = causes->iop->shares[board], *sender = causes->iop->shares[from];
    struct hpu_stall *const end = share->stalls + share->stall_count;
    size_t first = 0, fits = 0;
    const size_t count = count_causes(causes, bounds, board, anchor, from, &first);
    uint64_t fitting = 0;
    int unused;

    for (size_t i = first; i < first + count; i++) {
        const uint64_t sent = sender->notices[i].time;
        const struct hpu_stall *stall = share->stalls;

        while (stall < end && (stall->from != from || !hpu_stall_is_long(stall, least) ||
                               find_alike(sender, stall, anchor, sent, &unused)))
            stall++;
        if (stall == end) {
            fitting = sent;
            fits++;
        }
    }
    for (struct hpu_stall *stall = share->stalls; fits == 1 && stall < end; stall++)
        if (stall->from == from && hpu_stall_is_long(stall, least))
            find_alike(sender, stall, anchor, fitting, &stall->notice);
    return fits > 0;
}

static void tell_board(const struct hpu_causes *causes, const struct hpu_bounds *bounds, int board)
{
    const struct hpu_share *share = causes->iop->shares[board];
    struct hpu_stall *const end = share->stalls + share->stall_count;
    const struct hpu_stall *anchors[HPU_BOARD_LIMIT] = {0};

    for (struct hpu_stall *stall = share->stalls; stall < end; stall++) {
        size_t senders = 0, total = 0, first = 0;

        HPU_EACH_SHARE (sender, causes->iop) {
            const size_t count = count_causes(causes, bounds, board, stall, sender, &first);

            if (count > 0)
                stall->from = senders++ ? HPU_UNTOLD : sender;
            total += count;
        }
        if (stall->from != HPU_UNTOLD && hpu_stall_is_long(stall, causes->link_delay)) {
            stall->notice = total == 1 ? (int)first : HPU_UNTOLD;
            anchors[stall->from] = stall;
        }
    }
    HPU_EACH_SHARE (from, causes->iop)
        if (anchors[from] && !tell_by_spacing(causes, bounds, board, from, anchors[from], 0))
            tell_by_spacing(causes, bounds, board, from, anchors[from], causes->link_delay);
    /* A short one may have waited only for the link, with a notice from long before. */
    for (struct hpu_stall *stall = share->stalls; stall < end; stall++)
        if (stall->notice == HPU_UNTOLD && !hpu_stall_is_long(stall, causes->link_delay))
            stall->from = HPU_UNTOLD;
}

void hpu_causes_tell(const struct hpu_causes *causes, const struct hpu_bounds *bounds)
{
    HPU_EACH_SHARE (board, causes->iop)
        if (causes->iop->shares[board]->stall_count > 0)
            tell_board(causes, bounds, board);
}
