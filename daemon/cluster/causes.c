#include "daemon/cluster/causes.h"

/* Leaving out a stall only widens the bounds. */
#define STALL_LIMIT 64

/* Choices among causes that a search may make, and from how many on it counts as long. */
#define MOST_CHOICES 2000
#define FEW_CHOICES 8
#define LONGEST_REST 1024

/* On a free link, the delays of two transfers differ by no more than a few queries. */
#define ALIKE_CYCLES 40
/* Two stalls can have the spacing of the wrong two notices by chance. */
#define LEAST_WITNESSES 3

/* A stall, or a run of one board's notices so close that any of them might end the same stall.
 * A run from -INFINITY stands for the ends of that board's earlier IOps. */
struct moment {
    int board;
    double first, last, drift;
    bool of_source; /* A stall that may be for one, or a run that ends only those. */
};

struct search {
    double link_delay;
    const double *wanted;
    struct moment stalls[STALL_LIMIT], *runs;
    size_t stall_count, run_count;
    unsigned choices; /* Left. */
    bool found;
    struct hpu_bounds all, nearest;
    double distance; /* Of `nearest`. */
};

static struct moment moment_of(const struct hpu_causes *causes, int board, uint64_t count)
{
    const double time = hpu_causes_time(causes, board, count);

    return (struct moment){.board = board,
                           .first = time,
                           .last = time,
                           .drift = hpu_drift((double)(count - causes->iop->shares[board]->start))};
}

static struct moment end_of(const struct hpu_causes *causes, int board,
                            const struct hpu_stall *stall)
{
    struct moment end = moment_of(causes, board, stall->resumed);

    end.of_source = hpu_stall_may_be_for_source(stall, causes->iop->shares[board]);
    return end;
}

static struct moment earlier_iops_of(const struct hpu_causes *causes, int board)
{
    return (struct moment){
        .board = board, .first = -INFINITY, .last = causes->earlier_ends[board], .of_source = true};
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

HPU_INLINE bool may_end(const struct hpu_bounds *bounds, const struct moment *stall,
                        const struct moment *run, double delay)
{
    const struct range range = range_of(stall, run, delay);

    return (run->of_source ? stall->of_source && run->last > -INFINITY
                           : run->board != stall->board) &&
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

/* Of the stalls in `left`, the one with the fewest possible causes, and how many those are. */
static size_t hardest(const struct search *search, const struct hpu_bounds *bounds, uint64_t left,
                      size_t *fewest)
{
    size_t chosen = 0;

    for (*fewest = SIZE_MAX; left && *fewest > 1; left &= left - 1) {
        const size_t stall = (size_t)__builtin_ctzll(left);
        size_t count = 0;

        for (size_t i = 0; i < search->run_count && count < *fewest; i++)
            count += may_end(bounds, &search->stalls[stall], &search->runs[i], search->link_delay);
        if (count < *fewest) {
            *fewest = count;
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

    size_t count;
    const size_t chosen = hardest(search, bounds, left, &count);
    if (left == 0 || (count > 1 && search->choices == 0)) {
        admit(search, bounds);
        return;
    }
    search->choices -= count > 1;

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
            search->stalls[search->stall_count++] = end_of(causes, board, &share->stalls[i]);
    for (size_t i = 0; i < share->notice_count; i++) {
        struct moment run = moment_of(causes, board, share->notices[i].time);

        if (i > 0 && run.first - search->runs[search->run_count - 1].last <= search->link_delay)
            run.first = search->runs[--search->run_count].first;
        search->runs[search->run_count++] = run;
    }
}

/* Each long search doubles the rest that follows. */
static void search_within(struct search *search, struct hpu_search_ration *ration,
                          const struct hpu_bounds *bounds)
{
    const size_t count = search->stall_count;
    const bool rests = ration->wait > 0 && count >= ration->hard;

    ration->wait -= rests;
    search->choices = rests ? 0 : MOST_CHOICES;
    explore(search, bounds, count ? UINT64_MAX >> (STALL_LIMIT - count) : 0);
    if (!rests && MOST_CHOICES - search->choices > FEW_CHOICES) {
        ration->hard = count;
        ration->wait = ration->rest;
        ration->rest =
            HPU_MIN(2 * ration->rest + 1,
                    (MOST_CHOICES - search->choices) * LONGEST_REST / MOST_CHOICES + FEW_CHOICES);
    }
}

bool hpu_causes_narrow(const struct hpu_causes *causes, struct hpu_search_ration *ration,
                       struct hpu_bounds *bounds, const double *wanted, struct hpu_bounds *nearest)
{
    struct search search = {
        .link_delay = (double)causes->link_delay, .wanted = wanted, .distance = INFINITY};
    size_t most_runs = HPU_BOARD_LIMIT;

    HPU_EACH_SHARE (board, causes->iop)
        most_runs += causes->iop->shares[board]->notice_count;
    search.runs = hpu_alloc(most_runs, sizeof *search.runs);
    HPU_EACH_SHARE (board, causes->iop)
        add_board(&search, causes, board);
    for (int board = 0; board < HPU_BOARD_LIMIT; board++)
        for (size_t i = 0; i < search.stall_count; i++) {
            const struct moment earlier = earlier_iops_of(causes, board);

            if (may_end(bounds, &search.stalls[i], &earlier, search.link_delay)) {
                search.runs[search.run_count++] = earlier;
                break;
            }
        }
    search_within(&search, ration, bounds);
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

bool hpu_causes_writer_may_be_busy(const struct hpu_causes *causes, const struct hpu_bounds *bounds,
                                   int writer, int board, uint64_t count)
{
    const struct moment earlier = earlier_iops_of(causes, writer);
    struct moment moment = moment_of(causes, board, count);

    moment.of_source = true;
    return may_end(bounds, &moment, &earlier, (double)causes->link_delay);
}

static bool source_may_end(const struct hpu_causes *causes, const struct hpu_bounds *bounds,
                           int board, const struct hpu_stall *stall)
{
    if (!hpu_stall_may_be_for_source(stall, causes->iop->shares[board]))
        return false;
    for (int writer = 0; writer < HPU_BOARD_LIMIT; writer++)
        if (hpu_causes_writer_may_be_busy(causes, bounds, writer, board, stall->resumed))
            return true;
    return false;
}

static bool are_alike(double a, double b)
{
    return fabs(a - b) <= ALIKE_CYCLES + 2 * hpu_drift(b);
}

/* A board that sleeps ends its stalls whole ticks apart, however its notices were spaced. */
static bool may_sleep(const struct hpu_share *share, const struct hpu_stall *anchor)
{
    for (const struct hpu_stall *stall = share->stalls; stall < share->stalls + share->stall_count;
         stall++) {
        const double apart = (double)(int64_t)(stall->resumed - anchor->resumed);

        if (stall != anchor && are_alike(apart - remainder(apart, HPU_TICK_CYCLES), apart))
            return true;
    }
    return false;
}

/* Looks for notices that come as long before `stall` ends as `sent` does before `anchor` ends.
 * Returns whether there are any, and sets `notice` to the only one, or to HPU_UNTOLD. */
static bool find_alike(const struct hpu_share *sender, const struct hpu_stall *stall,
                       const struct hpu_stall *anchor, uint64_t sent, int *notice)
{
    const double later = (double)(int64_t)(stall->resumed - anchor->resumed);
    size_t count = 0;

    for (size_t i = 0; i < sender->notice_count; i++)
        if (are_alike((double)(int64_t)(sender->notices[i].time - sent), later))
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
    size_t first = 0, fits = 0, witnesses = 0;
    const size_t count = count_causes(causes, bounds, board, anchor, from, &first);
    uint64_t fitting = 0;
    int unused;

    for (const struct hpu_stall *stall = share->stalls; stall < end; stall++)
        witnesses += stall->from == from && hpu_stall_is_long(stall, least);
    if (witnesses < LEAST_WITNESSES)
        return true;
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
    const uint64_t transfer = HPU_MIN(causes->link_delay, HPU_TRANSFER_CYCLES);
    const struct hpu_stall *anchors[HPU_BOARD_LIMIT] = {0};

    for (struct hpu_stall *stall = share->stalls; stall < end; stall++) {
        size_t senders = 0, total = 0, first = 0;

        if (source_may_end(causes, bounds, board, stall))
            continue;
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
        if (anchors[from] && !may_sleep(share, anchors[from]) &&
            !tell_by_spacing(causes, bounds, board, from, anchors[from], transfer))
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
