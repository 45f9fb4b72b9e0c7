/* Where one IOp's time went. This file finds the IOp and gives its budget. */
#include <inttypes.h>

#include "daemon/commands/events/breakdown.h"
#include "daemon/commands/explain/sections.h"
#include "daemon/commands/explain/waits.h"
#include "daemon/explain/usage.h"
#include "daemon/history/shapes.h"
#include "daemon/replay/replay.h"

static const struct hpu_column columns[] = {
    {"part", HPU_TYPE_TEXT},
    {"time", HPU_TYPE_CYCLES},
    {"share", HPU_TYPE_SHARE},
};

struct subject {
    struct hpu_window window;
    bool found; /* The IOp is stored from its first event on. */
    struct hpu_params params;
    struct hpu_replay *replay; /* Borrowed while it runs. */
};

static bool wants_more(void *window)
{
    return hpu_window_is_open(window);
}

/* What another run shows says nothing of this IOp. */
static void note_found(void *context, const struct hpu_iop *iop)
{
    struct subject *subject = context;
    struct hpu_evidence *evidence = &subject->replay->stats.evidence;

    (void)iop;
    subject->found = true;
    subject->params = subject->replay->scan.analysis->params; /* The scan may pass a change. */
    subject->window.ipip = hpu_machine_is_ipip(subject->replay->machine, &subject->params);
    if (evidence->run != hpu_machine_run(subject->replay->machine))
        *evidence = (struct hpu_evidence){0};
}

static void stop_when_done(void *context, const struct hpu_piece *piece)
{
    struct hpu_replay *replay = context;
    const struct hpu_window *window = replay->all.context;

    (void)piece;
    replay->scan.stop = window->settled || window->too_large;
}

/* One IOp may not show that a parameter is wrong where the rest of its run does. */
static void take_lifetime_evidence(struct hpu_replay *replay, const struct hpu_view *view)
{
    const struct hpu_fold *lifetime = view->analysis->fold;
    const struct hpu_evidence *known = &lifetime->stats.evidence;
    const struct hpu_params *pinned = &replay->scan.analysis->pinned;

    if (known->run != hpu_machine_run(&lifetime->machine) ||
        (pinned->threshold && pinned->threshold != known->params.threshold))
        return;
    replay->stats.evidence = *known;
    hpu_params_apply(&replay->stats.evidence.params, pinned);
}

/* A chain of lone PBS looks the same in IPIP as in BPIP on a quicker board. */
static bool shows_bpip(const struct hpu_window *window, const struct hpu_evidence *evidence)
{
    for (size_t i = 0; i < window->batch_count; i++)
        if (hpu_batch_was_held(&window->batches[i].batch))
            return true;
    return hpu_evidence_shows_timer(evidence);
}

/* `from` is as in struct hpu_window. */
static int gather_from(struct hpu_query *query, uint64_t number, uint64_t from,
                       struct subject *subject, struct hpu_error *err)
{
    struct hpu_window *window = &subject->window;
    struct hpu_replay replay;

    hpu_replay_init(&replay, query, query->views);
    replay.scan.range.first_iop = replay.scan.range.last_iop = number;
    replay.scan.piece = stop_when_done;
    replay.all = hpu_window_init(window, replay.machine, number);
    replay.scan.range.lead_in = window->from = from;
    subject->replay = &replay;
    replay.selected = (struct hpu_observer){.context = subject, .iop = note_found};
    replay.wants_more = wants_more;
    replay.only_near = true;
    take_lifetime_evidence(&replay, query->views);

    int result = hpu_replay_run(&replay, err);
    hpu_window_close(window);
    window->misread = hpu_evidence_doubts(&replay.stats.evidence).contradicted ||
                      replay.stats.anomalies[HPU_OVERSIZE_BATCH] ||
                      replay.stats.anomalies[HPU_LEFT_WAITING];
    window->timer_unseen = !window->ipip && subject->params.pbs_mode != HPU_PBS_BPIP &&
                           !shows_bpip(window, &replay.stats.evidence);
    hpu_answer_warn(
        &query->answer, "unconfirmed-timeout",
        !window->misread && window->iop.timeouts > 0 && !query->request->params.batch_timeout &&
            subject->params.batch_timeout == hpu_default_params.batch_timeout &&
            replay.stats.evidence.largest > 0 && !hpu_evidence_shows_cost(&replay.stats.evidence),
        "every batch timed out, so the trace cannot confirm the timeout of %" PRIu64
        " cycles that the budget and the savings assume; give --batch-timeout",
        subject->params.batch_timeout);
    hpu_replay_fini(&replay);
    subject->replay = NULL;
    if (result == 0 && window->too_large)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "IOp %" PRIu64 " is too large to explain: more than %zu instructions "
                           "ran in its span",
                           number, HPU_INSTRUCTION_LIMIT);
    if (!subject->found)
        hpu_window_fini(window);
    return result;
}

static int gather(struct hpu_query *query, uint64_t number, struct subject *subject,
                  struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    const size_t warning_bytes = answer->warnings.size, warnings = answer->warning_count;

    if (gather_from(query, number, HPU_NONE, subject, err) < 0)
        return -1;

    const uint64_t position = subject->window.iop.position;
    if (!subject->found || !subject->window.iop.first_refill || position >= subject->window.from)
        return 0;
    hpu_window_fini(&subject->window);
    answer->warnings.size = warning_bytes;
    answer->warning_count = warnings;
    return gather_from(query, number, position, subject, err);
}

static void note_latest(void *number, const struct hpu_iop *iop)
{
    *(uint64_t *)number = iop->number;
}

/* If none of those selected is complete, the last of them; or HPU_NONE. */
static int find_slowest(struct hpu_query *query, uint64_t *number, struct hpu_error *err)
{
    struct hpu_replay replay;

    *number = HPU_NONE;
    hpu_replay_init(&replay, query, query->views);
    replay.scan.quiet = true;
    replay.selected = (struct hpu_observer){.context = number, .iop = note_latest};

    int result = hpu_replay_run(&replay, err);
    if (replay.stats.slowest_span > 0)
        *number = replay.stats.slowest_iop;
    hpu_replay_fini(&replay);
    return result;
}

static int find_subject(struct hpu_query *query, struct subject *subject, struct hpu_error *err)
{
    const struct hpu_stats *lifetime = &((struct hpu_fold *)query->views->analysis->fold)->stats;
    uint64_t number = query->request->iop;

    if (number != HPU_NONE)
        return gather(query, number, subject, err);

    /* The slowest ever spares a scan, unless it has been pruned. */
    if (!hpu_request_has_range(query->request) && lifetime->slowest_span > 0) {
        if (gather(query, lifetime->slowest_iop, subject, err) < 0)
            return -1;
        if (subject->found)
            return 0;
        query->answer.warnings.size = query->answer.warning_count = 0; /* They were about it. */
        hpu_answer_warn(&query->answer, "slowest-pruned", 1,
                        "the slowest IOp, %" PRIu64 ", is no longer stored", lifetime->slowest_iop);
    }
    if (find_slowest(query, &number, err) < 0)
        return -1;
    return number == HPU_NONE ? 0 : gather(query, number, subject, err);
}

static void add_totals(struct hpu_answer *answer, const struct subject *subject)
{
    const struct hpu_window *window = &subject->window;
    const struct hpu_iop *iop = &window->iop;
    struct hpu_pbs_usage usage = hpu_usage_of_pbs(window, subject->params.batch_capacity);
    char fingerprint[HPU_FINGERPRINT_SIZE];
    const struct hpu_total totals[] = {
        {{"time", HPU_TYPE_CYCLES},
         hpu_uint(window->budget.unknown ? HPU_NONE : hpu_iop_span(iop))},
        {{"iop", HPU_TYPE_INTEGER}, hpu_uint(iop->number)},
        {{"label", HPU_TYPE_TEXT}, hpu_string(*iop->label ? iop->label : NULL)},
        {{"fingerprint", HPU_TYPE_TEXT},
         hpu_string(hpu_fingerprint_text(window->shape.fingerprint, fingerprint))},
        {{"start", HPU_TYPE_CYCLES}, hpu_uint(iop->start)},
        {{"span", HPU_TYPE_CYCLES}, hpu_uint(hpu_iop_span(iop))},
        {{"instructions", HPU_TYPE_INTEGER}, hpu_uint(iop->instructions)},
        {{"pbs", HPU_TYPE_INTEGER}, hpu_uint(iop->pbs)},
        {{"batches", HPU_TYPE_INTEGER}, hpu_uint(iop->batches)},
        {{"timeouts", HPU_TYPE_INTEGER}, hpu_uint(iop->timeouts)},
        {{"fill", HPU_TYPE_SHARE},
         hpu_ratio(usage.members, usage.batches * subject->params.batch_capacity)},
        {{"pbs_depth", HPU_TYPE_INTEGER}, hpu_uint(window->shape.pbs_depth)},
        {{"min_batches", HPU_TYPE_INTEGER}, hpu_uint(usage.min_batches)},
        {{"lower_bound", HPU_TYPE_CYCLES}, hpu_uint(usage.lower_bound)},
        {{"live_pbs", HPU_TYPE_INTEGER}, hpu_uint(usage.live)},
        {{"batch_capacity", HPU_TYPE_INTEGER}, hpu_uint(subject->params.batch_capacity)},
        {{"batch_timeout", HPU_TYPE_CYCLES}, hpu_uint(subject->params.batch_timeout)},
        {{"pbs_mode", HPU_TYPE_TEXT},
         hpu_string(window->timer_unseen
                        ? NULL
                        : hpu_pbs_mode_name(window->ipip ? HPU_PBS_IPIP : HPU_PBS_BPIP))},
    };

    for (size_t i = 0; i < HPU_COUNT(totals); i++)
        hpu_answer_total(answer, totals[i].column.name, totals[i].column.type, totals[i].value);
}

static void warn(struct hpu_answer *answer, const struct hpu_window *window)
{
    hpu_answer_warn(answer, "no-budget", window->budget.unknown,
                    "IOp %" PRIu64 " has no time budget: %s", window->number,
                    !hpu_iop_complete(&window->iop) ? "it is not complete"
                    : !hpu_window_is_whole(window)  ? "the trace has no Retire for it"
                    : window->ipip                  ? "IPIP has no batches"
                                                    : "a batch in its span has no known start");
    hpu_answer_warn(answer, "unfinished-batch", window->cut_short && !window->budget.unknown,
                    "a PBS that was issued in the span has no Retire, so its batch's time may "
                    "count as starved");
    hpu_answer_warn(answer, "early-issue", window->early,
                    "instructions issued before a dependency was seen to end: %" PRIu64
                    "; events are missing, and the critical path may be wrong",
                    window->early);
}

static void add_budget(struct hpu_answer *answer, const struct subject *subject)
{
    const struct hpu_window *window = &subject->window;

    for (enum hpu_part part = 0; part < HPU_PARTS; part++) {
        uint64_t time = window->budget.parts[part];

        hpu_answer_row(answer,
                       (struct hpu_value[]){
                           hpu_string(hpu_part_name(part)),
                           hpu_uint(time),
                           hpu_ratio(time, time == HPU_NONE ? 0 : hpu_iop_span(&window->iop)),
                       });
    }
    add_totals(answer, subject);
    warn(answer, window);
}

/* The budget of one IOp says nothing of the time between them. */
static int point_to_throughput(struct hpu_query *query, struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    const size_t warning_bytes = answer->warnings.size, warnings = answer->warning_count;
    struct hpu_breakdown breakdown = {0};
    const int result = hpu_breakdown_run(&breakdown, query, err);
    const uint64_t idle = breakdown.all.uses.time[HPU_USE_IDLE],
                   all = hpu_uses_total(&breakdown.all.uses);

    answer->warnings.size = warning_bytes;
    answer->warning_count = warnings;
    hpu_answer_warn(answer, "often-idle", result == 0 && !breakdown.unmeasured && idle > all / 4,
                    "the board had no IOp for %.0f%% of the time, which the budget of one IOp "
                    "leaves out; 'hputrace-query throughput' divides all of the time",
                    100 * (double)idle / (double)HPU_MAX(all, 1));
    hpu_breakdown_fini(&breakdown);
    return result;
}

static void give_name(const struct hpu_view *view, struct hpu_window *window)
{
    struct hpu_shapes shapes = {.trials = view->trials, .owner = view->owner};
    struct hpu_iop_kind kind = {
        .fingerprint = window->shape.fingerprint, .family = window->shape.family, .label = ""};
    uint32_t *words = kind.fingerprint == HPU_NONE ? NULL : hpu_window_words(window);

    hpu_shapes_find(&shapes, words, window->iop.instructions, &kind.operation);
    stpcpy(window->iop.label, hpu_view_label(view, kind));
    hpu_shapes_fini(&shapes);
    hpu_free(words);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    const struct hpu_view *boards = query->views;
    const size_t board_count = query->view_count;
    struct subject subject = {0};
    struct hpu_window *window = &subject.window;
    int result = hpu_explain_pick_board(query, err) < 0 ? -1 : find_subject(query, &subject, err);

    if (subject.found)
        answer->clock_mhz = subject.params.freq_mhz;
    if (subject.found && !*window->iop.label)
        give_name(query->views, window);
    if (result == 0) {
        hpu_answer_table(answer, query->views, columns, HPU_COUNT(columns));
        if (subject.found)
            add_budget(answer, &subject);
        else
            hpu_answer_warn(answer, "no-iop", 1, "no stored IOp matches, so none is explained");
        hpu_explain_sections(query, &subject.window);
    }
    if (result == 0 && subject.found && subject.window.iop.has_iid)
        result = hpu_explain_waits(query, boards, board_count, subject.window.number, err);
    hpu_window_fini(&subject.window);
    if (result == 0 && subject.found && query->request->iop == HPU_NONE &&
        hpu_analysis_iops(query->views->analysis) > 1)
        result = point_to_throughput(query, err);
    return result;
}

const struct hpu_command hpu_explain_command = {hpu_query_always, run};
