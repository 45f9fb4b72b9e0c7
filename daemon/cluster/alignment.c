/* Each IOp loosens the bounds by the drift since the last, and tightens them by the time of day,
 * by its shares overlapping, and by every long stall having a cause.
 *
 * With many boards, many sets of causes fit that, so the sure bounds can be wide. The likely ones
 * assume as well that idle boards start an IOp together. They choose the offsets and tell the
 * causes for as long as the stalls bear them out, and never enter the uncertainty. */
#include "daemon/cluster/alignment.h"

#include "daemon/cluster/starts.h"
#include "proto/tie.h"

#define TOGETHER_CYCLES (HPU_TICK_CYCLES + 20000) /* The host's skew, after a sleep. */
/* Offsets are chosen to show a transfer as taking no longer than this, where the bounds allow. */
#define PROMPT_CYCLES 1000

void hpu_alignment_init(struct hpu_alignment *alignment)
{
    *alignment = (struct hpu_alignment){.link_delay = HPU_LINK_DELAY, .start_skew = HPU_NONE};
    hpu_bounds_init(&alignment->sure);
    hpu_alignment_rewind(alignment);
}

int hpu_alignment_ties(const struct hpu_alignment *alignment, int board)
{
    int count = 0;

    for (int other = 0; other < HPU_BOARD_LIMIT; other++)
        count += hpu_bounds_tie(&alignment->sure, board, other);
    return count;
}

static bool starts_are_skewed(const struct hpu_alignment *alignment)
{
    return 8 * alignment->skewed > alignment->starts;
}

void hpu_alignment_rewind(struct hpu_alignment *alignment)
{
    alignment->reference = 0;
    for (int board = 0; board < HPU_BOARD_LIMIT; board++) {
        alignment->clocks[board].offset = NAN;
        alignment->clocks[board].end = -INFINITY;
        if (hpu_alignment_ties(alignment, board) >
            hpu_alignment_ties(alignment, alignment->reference))
            alignment->reference = board;
    }
    if (alignment->starts == 0 || starts_are_skewed(alignment))
        alignment->likely = alignment->sure;
    alignment->resets = alignment->jumps = alignment->unexplained = 0;
}

static double time_of(const struct hpu_alignment *alignment, int board, uint64_t count)
{
    return (double)(int64_t)(count - alignment->bases[board]);
}

bool hpu_alignment_is_later(const struct hpu_alignment *alignment, int a,
                            const struct hpu_share *of_a, int b, const struct hpu_share *of_b)
{
    const struct hpu_board_clock *clocks = alignment->clocks;
    const double time_a = time_of(alignment, a, of_a->start);
    const double time_b = time_of(alignment, b, of_b->start);

    if (of_a->wall_ns != HPU_UNDATED && of_b->wall_ns != HPU_UNDATED)
        return (double)of_a->wall_ns - (double)of_b->wall_ns >
               (double)of_a->wall_error_ns + (double)of_b->wall_error_ns;
    return of_a->epoch == clocks[a].epoch && of_b->epoch == clocks[b].epoch &&
           time_a - time_b > alignment->sure.most[b][a] + hpu_drift(time_a - clocks[a].time) +
                                 hpu_drift(time_b - clocks[b].time);
}

static void loosen(struct hpu_alignment *alignment, int board, double cycles)
{
    hpu_bounds_loosen(&alignment->sure, board, cycles);
    hpu_bounds_loosen(&alignment->likely, board, cycles);
    for (int other = 0; isinf(cycles) && other < HPU_BOARD_LIMIT; other++)
        if (other == board || board == alignment->reference)
            alignment->clocks[other].offset = NAN;
}

static void advance(struct hpu_alignment *alignment, int board, struct hpu_share *share)
{
    struct hpu_board_clock *clock = &alignment->clocks[board];
    const bool jumped = clock->epoch != share->epoch;

    alignment->resets += clock->epoch > 0 && clock->epoch < share->epoch &&
                         time_of(alignment, board, share->start) <= clock->time;
    if (jumped)
        alignment->bases[board] = share->start;

    const double time = time_of(alignment, board, share->start);
    const double end = share->end == HPU_NONE ? INFINITY : time_of(alignment, board, share->end);
    loosen(alignment, board, jumped ? INFINITY : hpu_drift(time - clock->time));
    *clock = (struct hpu_board_clock){
        .epoch = share->epoch,
        .time = time,
        .wall_ns = share->wall_ns,
        .wall_error_ns = share->wall_error_ns,
        .end = share->earlier_end == HPU_NONE
                   ? end
                   : fmax(end, time_of(alignment, board, share->earlier_end)),
        .offset = clock->offset};
    for (size_t i = 0; i < share->stall_count; i++)
        share->stalls[i].from = share->stalls[i].notice = HPU_UNTOLD;
}

static bool add_time_of_day(const struct hpu_alignment *alignment, const struct hpu_joint_iop *iop,
                            struct hpu_bounds *bounds)
{
    const double per_ns = alignment->freq_mhz / 1000;
    bool agrees = true;

    HPU_EACH_SHARE (a, iop) {
        for (int b = 0; b < HPU_BOARD_LIMIT; b++) {
            const struct hpu_board_clock *of_a = &alignment->clocks[a],
                                         *of_b = &alignment->clocks[b];

            if (a == b || of_a->wall_ns == HPU_UNDATED || of_b->wall_ns == HPU_UNDATED)
                continue;

            const double apart = round((double)(int64_t)(of_a->wall_ns - of_b->wall_ns) * per_ns);
            const double middle = apart - of_a->time + of_b->time;
            const double error =
                ceil(((double)of_a->wall_error_ns + (double)of_b->wall_error_ns + 2) * per_ns) +
                hpu_drift(apart);
            agrees &= hpu_bounds_add(bounds, a, b, middle - error, middle + error);
        }
    }
    return agrees;
}

/* The work on one IOp. */
struct step {
    struct hpu_alignment *alignment;
    struct hpu_joint_iop *iop;
    struct hpu_causes causes;
    double wanted[HPU_BOARD_LIMIT]; /* NAN where a board has no share. */
    struct hpu_bounds chosen;
};

/* As they were last placed; and a board that has not been, starting with one that has. */
static void want_offsets(struct step *step)
{
    const struct hpu_alignment *alignment = step->alignment;
    double start = NAN;

    for (int board = 0; board < HPU_BOARD_LIMIT; board++)
        step->wanted[board] = board == alignment->reference ? 0
                              : step->iop->shares[board]    ? alignment->clocks[board].offset
                                                            : NAN;
    HPU_EACH_SHARE (board, step->iop)
        if (isnan(start))
            start = alignment->clocks[board].time + step->wanted[board];
    HPU_EACH_SHARE (board, step->iop)
        if (isnan(step->wanted[board]))
            step->wanted[board] = (isnan(start) ? 0 : start) - alignment->clocks[board].time;
}

/* A board that has shown no IOp is taken to have run none. */
static void find_earlier_ends(struct step *step)
{
    const struct hpu_alignment *alignment = step->alignment;

    for (int board = 0; board < HPU_BOARD_LIMIT; board++) {
        const struct hpu_board_clock *clock = &alignment->clocks[board];
        const struct hpu_share *share = step->iop->shares[board];
        const double end = share ? time_of(alignment, board, share->earlier_end) : clock->end;

        step->causes.earlier_ends[board] =
            (share ? share->earlier_end == HPU_NONE : clock->end == -INFINITY)
                ? -INFINITY
                : end + hpu_drift(end - clock->time);
    }
}

enum starts { ANY_STARTS, OVERLAPPING, TOGETHER };

static bool add_starts(const struct step *step, enum starts starts, struct hpu_bounds *bounds)
{
    const uint64_t skew =
        HPU_MIN(step->alignment->start_skew, starts == TOGETHER ? TOGETHER_CYCLES : HPU_NONE);

    if (starts == ANY_STARTS)
        return true;
    return skew == HPU_NONE ? hpu_starts_add_overlaps(&step->causes, bounds)
                            : hpu_starts_add_skew(&step->causes, skew, bounds);
}

/* Changes nothing if it fails. */
static bool explain_stalls(struct step *step, struct hpu_search_ration *ration,
                           struct hpu_bounds *bounds, enum starts starts)
{
    struct hpu_bounds trial = *bounds;

    if (!add_starts(step, starts, &trial) ||
        !hpu_causes_narrow(&step->causes, ration, &trial, step->wanted, &step->chosen))
        return false;
    *bounds = trial;
    return true;
}

/* Keeps only what the time of day says of the IOp's boards. */
static void start_afresh(struct hpu_alignment *alignment, const struct hpu_joint_iop *iop)
{
    HPU_EACH_SHARE (board, iop)
        loosen(alignment, board, INFINITY);
    add_time_of_day(alignment, iop, &alignment->sure);
    alignment->jumps++;
}

static bool tighten_sure(struct step *step)
{
    struct hpu_alignment *alignment = step->alignment;

    if (explain_stalls(step, &alignment->sure_ration, &alignment->sure, OVERLAPPING) ||
        explain_stalls(step, &alignment->sure_ration, &alignment->sure, ANY_STARTS))
        return true;

    const struct hpu_alignment before = *alignment;
    start_afresh(alignment, step->iop);
    want_offsets(step);
    if (explain_stalls(step, &alignment->sure_ration, &alignment->sure, OVERLAPPING))
        return true;
    *alignment = before;
    alignment->unexplained++;
    want_offsets(step);
    return false;
}

static void tighten_likely(struct step *step)
{
    struct hpu_alignment *alignment = step->alignment;
    const bool tests_starts = hpu_starts_seem_together(&step->causes, &alignment->likely);

    alignment->starts += tests_starts;
    if (starts_are_skewed(alignment))
        alignment->likely = alignment->sure;

    struct hpu_bounds trial = alignment->likely;
    const struct hpu_bounds chosen = step->chosen;
    if (!tests_starts || !explain_stalls(step, &alignment->likely_ration, &trial, TOGETHER))
        alignment->skewed += tests_starts;
    else if (!starts_are_skewed(alignment)) {
        alignment->likely = trial;
        return;
    }
    step->chosen = chosen;
    if (starts_are_skewed(alignment) ||
        !explain_stalls(step, &alignment->likely_ration, &alignment->likely, ANY_STARTS))
        alignment->likely = alignment->sure;
}

/* Without the allowance for drift, so that no stall is shown to end before its notice. */
static void honour_causes(struct step *step, double longest)
{
    HPU_EACH_SHARE (board, step->iop) {
        const struct hpu_share *share = step->iop->shares[board];

        for (size_t i = 0; i < share->stall_count; i++) {
            struct hpu_stall *stall = &share->stalls[i];

            if (stall->notice == HPU_UNTOLD)
                continue;

            const uint64_t sent = step->iop->shares[stall->from]->notices[stall->notice].time;
            const double least = time_of(step->alignment, stall->from, sent) -
                                 time_of(step->alignment, board, stall->resumed);
            if (!hpu_bounds_add(&step->chosen, board, stall->from, least, least + longest) &&
                isinf(longest))
                stall->notice = HPU_UNTOLD;
        }
    }
}

static void choose_offset(struct step *step, int board)
{
    struct hpu_alignment *alignment = step->alignment;
    const int reference = alignment->reference;
    const struct hpu_share *share = step->iop->shares[board];
    struct hpu_placing *placing = &step->iop->placings[board];
    const double least = -step->chosen.most[reference][board];
    const double most = step->chosen.most[board][reference];
    /* An offset that has to move goes some way in, so as not to move again at once. */
    const double inward = fmin(floor((most - least) / 2), PROMPT_CYCLES / 2.0);
    double offset = step->wanted[board];

    if (!hpu_bounds_tie(&alignment->sure, board, reference)) {
        *placing = (struct hpu_placing){.uncertainty = HPU_NONE};
        return;
    }
    offset = offset < least ? least + inward : offset > most ? most - inward : offset;
    hpu_bounds_add(&step->chosen, board, reference, offset, offset);
    alignment->clocks[board].offset = offset;

    const double start = alignment->clocks[board].time + offset;
    const double doubt = fmax(alignment->sure.most[board][reference] - offset,
                              offset + alignment->sure.most[reference][board]);
    const double drift = 2 * hpu_drift_within(share) +
                         hpu_drift(fabs(start - alignment->clocks[reference].time) + doubt);
    placing->offset = (int64_t)(alignment->bases[reference] - alignment->bases[board] +
                                (uint64_t)(int64_t)fmax(fmin(offset, 0x1p62), -0x1p62));
    placing->uncertainty = board == reference ? 0 : (uint64_t)fmin(doubt + drift, 0x1p62);
}

static int finishes_last(const struct step *step, int board)
{
    const struct hpu_share *share = step->iop->shares[board];
    int last = step->iop->whole ? 1 : HPU_UNTOLD;

    if (share->end == HPU_NONE || share->iid == HPU_UNTOLD)
        return HPU_UNTOLD;
    HPU_EACH_SHARE (other, step->iop) {
        const struct hpu_share *rival = step->iop->shares[other];

        if (other == board || rival->end == HPU_NONE)
            continue;

        const struct hpu_bounds *likely = &step->alignment->likely;
        const double drift = hpu_drift_within(share) + hpu_drift_within(rival);
        const double lead = time_of(step->alignment, board, share->end) -
                            time_of(step->alignment, other, rival->end);
        if (lead + likely->most[board][other] + drift < 0)
            return 0;
        if (lead - likely->most[other][board] - drift <= 0)
            last = HPU_UNTOLD;
    }
    return last;
}

void hpu_alignment_place(struct hpu_alignment *alignment, struct hpu_joint_iop *iop)
{
    struct step step = {
        .alignment = alignment,
        .iop = iop,
        .causes = {.iop = iop, .bases = alignment->bases, .link_delay = alignment->link_delay}};

    HPU_EACH_SHARE (board, iop)
        advance(alignment, board, iop->shares[board]);
    if (!add_time_of_day(alignment, iop, &alignment->sure))
        start_afresh(alignment, iop);
    want_offsets(&step);
    find_earlier_ends(&step);

    const bool tells = alignment->start_skew != HPU_NONE || hpu_causes_exist(&step.causes);
    const bool explained = iop->whole && tells && tighten_sure(&step);
    if (!hpu_bounds_meet(&alignment->likely, &alignment->sure))
        alignment->likely = alignment->sure;
    if (explained) {
        tighten_likely(&step);
        hpu_causes_tell(&step.causes, &alignment->likely);
        honour_causes(&step, INFINITY);
        honour_causes(&step, PROMPT_CYCLES);
    } else {
        step.chosen = alignment->likely;
    }
    HPU_EACH_SHARE (board, iop) {
        choose_offset(&step, board);
        iop->placings[board].last = finishes_last(&step, board);
    }
}
