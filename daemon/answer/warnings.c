#include "daemon/answer/warnings.h"

#include <inttypes.h>

/* For "%" PRIu64 " %s". */
#define COUNTED(count, one, many) (count), (count) == 1 ? (one) : (many)
#define N_THINGS "%" PRIu64 " %s"

/* Of the resets that a note counts. Those that the log lacks may lie anywhere before it begins. */
static uint64_t resets_in_range(const struct hpu_request *request, const struct hpu_incidents *log,
                                const struct hpu_note *note)
{
    const struct hpu_incident_range range = {
        .since_ns = request->since_wall_ns == HPU_NONE ? 0 : request->since_wall_ns,
        .until_ns = request->until_wall_ns,
        .since_time = request->since_time == HPU_NONE ? 0 : request->since_time,
        .until_time = request->until_time};
    uint64_t logged = 0, inside = 0;

    for (size_t i = 0; i < log->count; i++) {
        struct hpu_incident reset = log->items[i];

        if (strcmp(reset.code, note->code) != 0)
            continue;
        logged += reset.count;
        reset.from_ns = reset.to_ns;
        if (request->iop == HPU_NONE && hpu_incident_meets(&reset, range))
            inside += reset.count;
    }
    return inside + (request->loaded || (log->forgotten_ns && range.since_ns <= log->forgotten_ns)
                         ? note->count - HPU_MIN(logged, note->count)
                         : 0);
}

/* A note about a moment does not bear on a range that leaves the moment out. */
static uint64_t count_in_range(const struct hpu_request *request, const struct hpu_view *view,
                               const struct hpu_analysis *analysis, const struct hpu_note *note)
{
    if (analysis == view->analysis || !hpu_request_has_range(request))
        return note->count;
    if (hpu_note_is_reset(hpu_text_of(note->code)) ||
        (view->analysis->ring && strcmp(note->code, "discontinuous") == 0))
        return resets_in_range(request, &view->analysis->incidents, note);

    const bool explains_loss = strcmp(note->code, "ring-lapped") == 0;
    return explains_loss && analysis->losses == 0 ? 0 : note->count;
}

void hpu_warn_of_source(struct hpu_answer *answer, const struct hpu_view *view,
                        const struct hpu_analysis *analysis)
{
    for (size_t i = 0; i < view->analysis->note_count; i++) {
        const struct hpu_note *note = &view->analysis->notes[i];
        const uint64_t count = count_in_range(answer->request, view, analysis, note);

        if (count > 1)
            hpu_answer_warn(answer, note->code, count, "%s (%" PRIu64 " in all)", note->text,
                            count);
        else
            hpu_answer_warn(answer, note->code, count, "%s", note->text);
    }
    hpu_answer_warn(answer, "lost", HPU_MAX(analysis->lost, analysis->losses),
                    "at least " N_THINGS " lost, in " N_THINGS,
                    COUNTED(analysis->lost, "record was", "records were"),
                    COUNTED(analysis->losses, "place", "places"));
}

static uint64_t left_in_flight(const struct hpu_analysis *analysis)
{
    const struct hpu_fold *fold = analysis->fold;

    return analysis->ended ? hpu_machine_in_flight(&fold->machine) : 0;
}

static uint64_t left_incomplete(const struct hpu_analysis *analysis)
{
    const struct hpu_machine *machine = hpu_analysis_machine(analysis);
    uint64_t count = 0;

    HPU_EACH_SLOT (slot, machine)
        count += analysis->ended && !machine->iops[slot].sync_lost;
    return count;
}

uint64_t hpu_unmatched(const struct hpu_analysis *analysis)
{
    const uint64_t *counts = ((const struct hpu_fold *)analysis->fold)->stats.anomalies;

    return counts[HPU_NO_RETIRE] + counts[HPU_NO_ISSUE] + left_in_flight(analysis);
}

static void add_clause(struct hpu_buf *text, uint64_t count, const char *one, const char *many)
{
    if (count > 0)
        hpu_buf_printf(text, "%s" N_THINGS, text->size ? "; " : "", COUNTED(count, one, many));
}

static void warn_of_pairing(struct hpu_answer *answer, const uint64_t *counts, uint64_t in_flight)
{
    struct hpu_buf text = {0};

    add_clause(&text, counts[HPU_NO_ISSUE], "Retire had no Issue", "Retires had no Issue");
    add_clause(&text, counts[HPU_NO_RETIRE], "Issue had no Retire", "Issues had no Retire");
    add_clause(&text, in_flight, "instruction was still in flight when the trace ended",
               "instructions were still in flight when the trace ended");
    hpu_answer_warn(answer, "unmatched", counts[HPU_NO_ISSUE] + counts[HPU_NO_RETIRE] + in_flight,
                    "%s", hpu_buf_text(&text));
    hpu_buf_fini(&text);
}

/* To three figures, which is as well as events tell a time. */
static uint64_t rounded(uint64_t cycles)
{
    uint64_t unit = 1;

    while (cycles / unit >= 1000)
        unit *= 10;
    return (cycles + unit / 2) / unit * unit;
}

static void add_suspect(struct hpu_buf *text, const char *joint, const char *option, uint64_t value,
                        struct hpu_suspicion suspicion)
{
    uint64_t least = suspicion.least, most = suspicion.most;

    if (!suspicion.suspect)
        return;
    hpu_buf_printf(text, "%s--%s is %" PRIu64 " where they suggest ", text->size ? joint : "",
                   option, value);
    if (most == HPU_NONE)
        hpu_buf_printf(text, "%" PRIu64 " or more", least);
    else if (least == most && most < 1000)
        hpu_buf_printf(text, "%" PRIu64, most);
    else if (most - least <= most / 20)
        hpu_buf_printf(text, "about %" PRIu64, rounded(least + (most - least) / 2));
    else if (least == 0)
        hpu_buf_printf(text, "%" PRIu64 " or less", most);
    else
        hpu_buf_printf(text, "%" PRIu64 " to %" PRIu64, rounded(least), rounded(most));
}

static void warn_of_params(struct hpu_answer *answer, const struct hpu_doubts *doubts,
                           const struct hpu_params *params)
{
    const char *joint = doubts->both ? ", and " : ", or ";
    struct hpu_buf text = {0};

    add_suspect(&text, joint, "batch-timeout", params->batch_timeout, doubts->timeout);
    add_suspect(&text, joint, "batch-capacity", params->batch_capacity, doubts->capacity);
    add_suspect(&text, joint, "threshold", params->threshold, doubts->threshold);
    hpu_answer_warn(answer, "wrong-parameters", doubts->contradicted,
                    "the events contradict the parameters: %s",
                    text.size ? hpu_buf_text(&text)
                              : "no --batch-timeout or --batch-capacity fits them all, so events "
                                "may be missing, or the run needs --pbs-mode ipip");
    hpu_buf_fini(&text);
}

static void warn_of_batches(struct hpu_answer *answer, const struct hpu_stats *stats,
                            const struct hpu_params *params)
{
    struct hpu_doubts doubts = hpu_evidence_doubts(&stats->evidence);
    const uint64_t *counts = stats->anomalies;
    bool named = doubts.timeout.suspect || doubts.capacity.suspect || doubts.threshold.suspect;
    bool only_timeout = doubts.timeout.suspect && !doubts.capacity.suspect;

    hpu_answer_warn(answer, "ipip", counts[HPU_IPIP_RUN] > 0,
                    "the PBS unit ran in IPIP, %s, so there are no batches, timeouts or time "
                    "budget; instruction latencies and IOp spans hold",
                    params->pbs_mode == HPU_PBS_IPIP ? "as --pbs-mode says"
                                                     : "as its Retires show");
    warn_of_params(answer, &doubts, &stats->evidence.params);
    hpu_answer_warn(answer, "over-capacity", counts[HPU_OVERSIZE_BATCH],
                    N_THINGS " larger than the capacity of %" PRIu64 "%s",
                    COUNTED(counts[HPU_OVERSIZE_BATCH], "batch is", "batches are"),
                    params->batch_capacity,
                    named ? "" : ": --batch-capacity is too low, or --threshold too high");
    hpu_answer_warn(answer, "under-capacity", only_timeout ? 0 : counts[HPU_LEFT_WAITING],
                    N_THINGS " counted as timed out but left a PBS waiting%s",
                    COUNTED(counts[HPU_LEFT_WAITING], "batch is", "batches are"),
                    named ? ""
                          : ": --batch-capacity or --batch-timeout is too high, --threshold is too "
                            "low, or events were lost");
    hpu_answer_warn(answer, "unknown-start", counts[HPU_UNKNOWN_START],
                    N_THINGS " no possible start, so no service time%s",
                    COUNTED(counts[HPU_UNKNOWN_START], "batch has", "batches have"),
                    named ? ""
                          : ": events were lost, or --batch-timeout or --batch-capacity is wrong");
    hpu_answer_warn(answer, "partial-batch", counts[HPU_PARTIAL_BATCH],
                    N_THINGS " cut by missing events, and left out of the statistics",
                    COUNTED(counts[HPU_PARTIAL_BATCH], "batch is", "batches are"));
}

/* A hung board's state still holds the IOps, so they can be named. */
static void warn_of_collisions(struct hpu_answer *answer, uint64_t count,
                               const struct hpu_machine *machine)
{
    const struct hpu_iop *first = NULL;
    char *which = NULL;

    HPU_EACH_SLOT (slot, machine)
        if (machine->iops[slot].sync_lost && (!first || machine->iops[slot].number < first->number))
            first = &machine->iops[slot];
    if (first)
        which = hpu_format("IOp %" PRIu64 " entered the pool while IOp %" PRIu64 " was still in it",
                           first->number, first->shares_id_with);
    hpu_answer_warn(answer, "sync-collision", count,
                    "the board has lost " N_THINGS ", so the application will hang: %s, and the "
                    "two have one sync_id; queue at most 16 IOps at a time",
                    COUNTED(count, "SYNC", "SYNCs"),
                    which ? which : "an IOp was still in the pool when the 16th after it entered");
    hpu_free(which);
}

void hpu_warn_of_anomalies(struct hpu_answer *answer, const struct hpu_stats *stats,
                           const struct hpu_analysis *analysis, bool to_the_end)
{
    const uint64_t *counts = stats->anomalies;
    uint64_t incomplete = counts[HPU_INCOMPLETE_IOP] + (to_the_end ? left_incomplete(analysis) : 0);

    warn_of_collisions(answer, counts[HPU_SYNC_COLLISION], hpu_analysis_machine(analysis));
    warn_of_pairing(answer, counts, to_the_end ? left_in_flight(analysis) : 0);
    hpu_answer_warn(answer, "unknown-opcode", counts[HPU_UNKNOWN_OPCODE],
                    N_THINGS " an unknown opcode",
                    COUNTED(counts[HPU_UNKNOWN_OPCODE], "instruction has", "instructions have"));
    hpu_answer_warn(answer, "time-stepped-back", counts[HPU_TIME_STEPPED_BACK],
                    "time stepped back " N_THINGS "; what follows is taken as a new start",
                    COUNTED(counts[HPU_TIME_STEPPED_BACK], "time", "times"));
    hpu_answer_warn(answer, "incomplete-iop", incomplete, N_THINGS " its start or its SYNC",
                    COUNTED(incomplete, "IOp lacks", "IOps each lack"));
    hpu_answer_warn(answer, "late-start", counts[HPU_LATE_START],
                    N_THINGS " timed from the first Issue, since missing events hide where a "
                             "queued IOp entered",
                    COUNTED(counts[HPU_LATE_START], "IOp is", "IOps are"));
    warn_of_batches(answer, stats, &analysis->params);
}

void hpu_warn_of_lifetime(struct hpu_answer *answer, const struct hpu_view *view)
{
    const struct hpu_analysis *analysis = view->analysis;

    hpu_warn_of_source(answer, view, analysis);
    if (analysis->record_type == HPU_RECORD_EVENT)
        hpu_warn_of_anomalies(answer, &((const struct hpu_fold *)analysis->fold)->stats, analysis,
                              true);
}
