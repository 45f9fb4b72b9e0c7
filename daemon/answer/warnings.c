#include "daemon/answer/warnings.h"

#include <inttypes.h>

/* For "%" PRIu64 " %s". */
#define COUNTED(count, one, many) (count), (count) == 1 ? (one) : (many)
#define N_THINGS "%" PRIu64 " %s"

void hpu_warn_of_source(struct hpu_answer *answer, const struct hpu_view *view,
                        const struct hpu_analysis *analysis)
{
    for (size_t i = 0; i < view->analysis->note_count; i++) {
        const struct hpu_note *note = &view->analysis->notes[i];

        if (note->count > 1)
            hpu_answer_warn(answer, note->code, note->count, "%s (%" PRIu64 " in all)", note->text,
                            note->count);
        else
            hpu_answer_warn(answer, note->code, note->count, "%s", note->text);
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
    const struct hpu_machine *machine = &((const struct hpu_fold *)analysis->fold)->machine;

    return analysis->ended ? (uint64_t)__builtin_popcountll(machine->used_slots) : 0;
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

static void warn_of_batches(struct hpu_answer *answer, const uint64_t *counts,
                            const struct hpu_params *params)
{
    hpu_answer_warn(answer, "over-capacity", counts[HPU_OVERSIZE_BATCH],
                    N_THINGS " larger than the capacity of %" PRIu64 ": raise --batch-capacity, or "
                             "lower --threshold (now %" PRIu64 ") if batches were merged",
                    COUNTED(counts[HPU_OVERSIZE_BATCH], "batch is", "batches are"),
                    params->batch_capacity, params->threshold);
    hpu_answer_warn(answer, "under-capacity", counts[HPU_LEFT_WAITING],
                    N_THINGS " counted as timed out but left a PBS waiting: lower --batch-capacity "
                             "(now %" PRIu64 "), or raise --threshold (now %" PRIu64
                             ") if batches were split",
                    COUNTED(counts[HPU_LEFT_WAITING], "batch is", "batches are"),
                    params->batch_capacity, params->threshold);
    hpu_answer_warn(answer, "unknown-start", counts[HPU_UNKNOWN_START],
                    N_THINGS " no possible start, so no service time: events were lost, or "
                             "--batch-timeout (now %" PRIu64 ") or --batch-capacity is wrong",
                    COUNTED(counts[HPU_UNKNOWN_START], "batch has", "batches have"),
                    params->batch_timeout);
    hpu_answer_warn(answer, "partial-batch", counts[HPU_PARTIAL_BATCH],
                    N_THINGS " cut by missing events, and left out of the statistics",
                    COUNTED(counts[HPU_PARTIAL_BATCH], "batch is", "batches are"));
}

void hpu_warn_of_anomalies(struct hpu_answer *answer, const struct hpu_stats *stats,
                           const struct hpu_analysis *analysis, bool to_the_end)
{
    const uint64_t *counts = stats->anomalies;
    uint64_t incomplete = counts[HPU_INCOMPLETE_IOP] + (to_the_end ? left_incomplete(analysis) : 0);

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
                    N_THINGS " timed from the first Issue, since stale Refills do not show when a "
                             "queued IOp enters",
                    COUNTED(counts[HPU_LATE_START], "IOp is", "IOps are"));
    warn_of_batches(answer, counts, &analysis->params);
}

void hpu_warn_of_lifetime(struct hpu_answer *answer, const struct hpu_view *view)
{
    const struct hpu_analysis *analysis = view->analysis;

    hpu_warn_of_source(answer, view, analysis);
    if (analysis->record_type == HPU_RECORD_EVENT)
        hpu_warn_of_anomalies(answer, &((const struct hpu_fold *)analysis->fold)->stats, analysis,
                              true);
}
