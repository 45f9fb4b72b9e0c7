/* What the board's time went to, and which of that limits the IOps a second. */
#include <inttypes.h>

#include "daemon/commands/events/breakdown.h"
#include "daemon/commands/events/phases.h"

#define COUNTER_PERIOD 0x1p32 /* Cycles. */
#define NOTABLE_PERCENT 10

struct finding {
    const struct hpu_breakdown *breakdown;
    enum hpu_column_type unit;
    double per_second; /* Of that unit. */
    bool batchless;    /* No batch shows, as in IPIP, so all the open time is unknown. */
    uint64_t whole;    /* HPU_NONE if the gaps are not known. */
    enum hpu_use largest;
    bool certain; /* What is unknown could not make another part the largest. */
};

static uint64_t open_time(const struct hpu_uses *uses)
{
    return hpu_uses_total(uses) - uses->time[HPU_USE_IDLE];
}

/* HPU_NONE where it is not known. */
static uint64_t time_of(const struct finding *finding, const struct hpu_uses *uses,
                        enum hpu_use use)
{
    if (use == HPU_USE_IDLE)
        return finding->whole == HPU_NONE ? HPU_NONE : uses->time[use];
    if (!finding->batchless)
        return uses->time[use];
    return use == HPU_USE_UNKNOWN ? open_time(uses) : HPU_NONE;
}

static struct finding find(const struct hpu_breakdown *breakdown, const struct hpu_query *query)
{
    const uint64_t *time = breakdown->all.uses.time;
    const double asked_mhz = query->request->params.freq_mhz;
    const double mhz = asked_mhz > 0 ? asked_mhz : query->views->analysis->params.freq_mhz;
    struct finding finding = {
        .breakdown = breakdown,
        .unit = breakdown->dated ? HPU_TYPE_NANOSECONDS : HPU_TYPE_CYCLES,
        .per_second = breakdown->dated ? 1e9 : mhz * 1e6,
        .batchless = time[HPU_USE_UNKNOWN] > 0 && time[HPU_USE_USEFUL] == 0,
        .whole = breakdown->unmeasured ? HPU_NONE : hpu_uses_total(&breakdown->all.uses),
    };

    for (enum hpu_use use = HPU_USE_TIMEOUT; use < HPU_USE_USEFUL; use++)
        if (time[use] > time[finding.largest])
            finding.largest = use;
    finding.certain = finding.whole != HPU_NONE && finding.whole > 0;
    for (enum hpu_use use = HPU_USE_TIMEOUT; use < HPU_USE_USEFUL; use++)
        if (use != finding.largest && time[use] + time[HPU_USE_UNKNOWN] > time[finding.largest])
            finding.certain = false;
    return finding;
}

static double percent(const struct finding *finding, enum hpu_use use)
{
    return 100 * (double)time_of(finding, &finding->breakdown->all.uses, use) /
           (double)finding->whole;
}

static void name_the_phase(const struct hpu_breakdown *breakdown, struct hpu_buf *out)
{
    double share;
    uint64_t placed_ns;
    const char *name = hpu_phases_idlest(breakdown->phases, &share, &placed_ns);
    const double placed = 100 * (double)placed_ns / (double)breakdown->all.uses.time[HPU_USE_IDLE];

    if (placed < 99.5)
        hpu_buf_printf(out, ". Only %.0f%% of that is still stored in both streams", placed);
    hpu_buf_printf(out, ", and for %.0f%% of that the application was in ", 100 * share);
    hpu_buf_printf(out, name ? "'%s'" : "%s", name ? name : "no span");
}

static void name_the_limit(const struct finding *finding, struct hpu_buf *out)
{
    static const struct {
        const char *limit, *next;
    } texts[] = {
        [HPU_USE_IDLE] = {.limit = "The host is the limit: the board had no IOp for",
                          .next = "'hputrace-tune plan' says what queuing the IOps would give"},
        [HPU_USE_TIMEOUT] = {.limit = "The timer is the limit: partial batches waited for it for",
                             .next = "'hputrace-query explain' says where to flush, and "
                                     "'hputrace-tune optimize' does it"},
        [HPU_USE_WAITING] = {.limit = "Loads and arithmetic are the limit: the PBS unit waited for",
                             .next = "'hputrace-tune plan' says what queuing or optimising would "
                                     "give"},
        [HPU_USE_EMPTY] = {.limit = "Empty batches are the limit: their unused places took",
                           .next = "'hputrace-tune plan' says what joining independent IOps would "
                                   "give, and 'hputrace-tune fuse' joins them"},
    };
    const struct hpu_phases *phases = finding->breakdown->phases;
    const enum hpu_use largest = finding->largest;
    const bool idle = largest == HPU_USE_IDLE;

    hpu_buf_puts(out, texts[largest].limit);
    hpu_buf_printf(out, " %.0f%% of the time", percent(finding, largest));
    if (idle && phases)
        name_the_phase(finding->breakdown, out);
    /* Flushes need no change to the application. */
    if (largest != HPU_USE_TIMEOUT && !finding->batchless &&
        percent(finding, HPU_USE_TIMEOUT) >= NOTABLE_PERCENT)
        hpu_buf_printf(out, ". The timer took another %.0f%%, and is easier to mend: %s",
                       percent(finding, HPU_USE_TIMEOUT), texts[HPU_USE_TIMEOUT].next);
    hpu_buf_puts(out, ". Next, ");
    hpu_buf_puts(out, texts[largest].next);
    hpu_buf_puts(out, idle && !phases ? ", and --app shows where the application was." : ".");
}

static void give_verdict(const struct finding *finding, struct hpu_buf *out)
{
    if (finding->whole == HPU_NONE)
        hpu_buf_puts(out, "The limit is not known: an earlier release did not keep the gaps of "
                          "the pruned IOps. Next, leave those out with --since.");
    else if (finding->whole == 0)
        hpu_buf_puts(out, "There is no watched time to judge.");
    else if (!finding->certain)
        hpu_buf_printf(out,
                       "The limit is not known: the board had no IOp for %.0f%% of the time, and "
                       "the trace shows no batches for %.0f%%. Next, 'hputrace-query iops --by "
                       "label' shows which IOps take the time, and 'incidents' whether one hung.",
                       percent(finding, HPU_USE_IDLE), percent(finding, HPU_USE_UNKNOWN));
    else if (!finding->batchless && percent(finding, HPU_USE_USEFUL) >= 100 - NOTABLE_PERCENT)
        hpu_buf_printf(out,
                       "The board is nearly full: %.0f%% of the time was useful. Next, "
                       "'hputrace-tune plan' says what more boards would give.",
                       percent(finding, HPU_USE_USEFUL));
    else
        name_the_limit(finding, out);
}

static void list_parts(const struct finding *finding, struct hpu_query *query)
{
    const struct hpu_column columns[] = {
        {"part", HPU_TYPE_TEXT}, {"time", finding->unit}, {"share", HPU_TYPE_SHARE}};

    hpu_answer_table(&query->answer, query->views, columns, HPU_COUNT(columns));
    for (enum hpu_use use = 0; use < HPU_USES; use++) {
        const uint64_t time = time_of(finding, &finding->breakdown->all.uses, use);

        if (use != HPU_USE_UNKNOWN || time > 0)
            hpu_answer_row(&query->answer,
                           (struct hpu_value[]){hpu_string(hpu_use_name(use)), hpu_uint(time),
                                                hpu_ratio(time, finding->whole)});
    }
}

struct labelled {
    const char *label;
    const struct hpu_breakdown_row *row;
};

static int longest_first(const void *left, const void *right)
{
    const struct labelled *a = left, *b = right;
    const uint64_t a_time = open_time(&a->row->uses), b_time = open_time(&b->row->uses);

    return a_time != b_time ? (a_time < b_time) - (a_time > b_time) : strcmp(a->label, b->label);
}

static void list_labels(const struct finding *finding, struct hpu_query *query)
{
    enum { LEADING = 3 }; /* Columns before the parts, of which `idle` has none. */
    const struct hpu_breakdown *breakdown = finding->breakdown;
    const size_t count = breakdown->labels.count + 1;
    struct labelled *rows = hpu_alloc(count, sizeof *rows);
    struct hpu_column columns[LEADING + HPU_USES] = {{"label", HPU_TYPE_TEXT},
                                                     {"iops", HPU_TYPE_INTEGER},
                                                     {"own", finding->unit},
                                                     {"share", HPU_TYPE_SHARE}};

    for (enum hpu_use use = HPU_USE_TIMEOUT; use < HPU_USES; use++) {
        stpcpy(columns[LEADING + use].name, hpu_use_name(use));
        columns[LEADING + use].type = finding->unit;
    }
    for (uint32_t id = 0; id < count; id++)
        rows[id] = (struct labelled){.label = hpu_text_table_text(&breakdown->labels, id).data,
                                     .row = id ? hpu_text_table_item(&breakdown->labels, id)
                                               : &breakdown->unlabelled};
    qsort(rows, count, sizeof *rows, longest_first);
    hpu_answer_table(&query->answer, query->views, columns, HPU_COUNT(columns));
    for (const struct labelled *each = rows; each < rows + count; each++) {
        const uint64_t own = open_time(&each->row->uses);
        struct hpu_value cells[HPU_COUNT(columns)] = {hpu_string(*each->label ? each->label : NULL),
                                                      hpu_uint(each->row->iops), hpu_uint(own),
                                                      hpu_ratio(own, finding->whole)};

        for (enum hpu_use use = HPU_USE_TIMEOUT; use < HPU_USES; use++)
            cells[LEADING + use] = hpu_uint(time_of(finding, &each->row->uses, use));
        if (own > 0 || each->row->iops > 0)
            hpu_answer_row(&query->answer, cells);
    }
    hpu_answer_total(&query->answer, "idle", finding->unit,
                     hpu_uint(time_of(finding, &breakdown->all.uses, HPU_USE_IDLE)));
    hpu_free(rows);
}

static struct hpu_value rate_cell(const struct finding *finding, uint64_t count)
{
    return finding->whole == HPU_NONE
               ? hpu_null()
               : hpu_real((double)count * finding->per_second / (double)finding->whole);
}

static void add_totals(const struct finding *finding, struct hpu_answer *answer)
{
    const struct hpu_breakdown *breakdown = finding->breakdown;
    struct hpu_buf verdict = {0};

    give_verdict(finding, &verdict);
    hpu_answer_total(answer, "time", finding->unit, hpu_uint(finding->whole));
    hpu_answer_total(answer, "iops", HPU_TYPE_INTEGER, hpu_uint(breakdown->all.iops));
    hpu_answer_total(answer, "iops_per_second", HPU_TYPE_NUMBER,
                     rate_cell(finding, breakdown->all.iops));
    hpu_answer_total(answer, "pbs_per_second", HPU_TYPE_NUMBER,
                     rate_cell(finding, breakdown->all.pbs));
    if (breakdown->phases)
        hpu_answer_total(answer, "uncertainty", HPU_TYPE_NANOSECONDS,
                         breakdown->phases->errors_ns ? hpu_uint(breakdown->phases->error_ns)
                                                      : hpu_null());
    hpu_answer_total(answer, "limit", HPU_TYPE_TEXT,
                     hpu_string(finding->certain ? hpu_use_name(finding->largest) : NULL));
    hpu_answer_total(answer, "verdict", HPU_TYPE_TEXT, hpu_string(hpu_buf_text(&verdict)));
    hpu_buf_fini(&verdict);
}

static void warn(const struct finding *finding, struct hpu_query *query)
{
    const struct hpu_breakdown *breakdown = finding->breakdown;
    const uint64_t *time = breakdown->all.uses.time;
    struct hpu_answer *answer = &query->answer;

    hpu_answer_warn(answer, "wrapped-gaps",
                    !hpu_analysis_machine(query->views->analysis)->ever_dated && finding->certain &&
                        finding->largest != HPU_USE_IDLE && time[HPU_USE_IDLE] > 0 &&
                        (double)time[HPU_USE_IDLE] + COUNTER_PERIOD >
                            (double)time[finding->largest],
                    "a dump shows each gap only modulo the counter's period of %.3g s; if the host "
                    "paused for longer even once, the host is the limit",
                    COUNTER_PERIOD / finding->per_second);
    hpu_answer_warn(answer, "undated", breakdown->undated,
                    "%" PRIu64 " IOps have no time of day, and are left out; --since @0 goes by "
                    "the stream's own clock and counts them",
                    breakdown->undated);
    hpu_answer_warn(answer, "too-many-groups", breakdown->pooled,
                    "there are more than %d labels; %" PRIu64 " IOps are in the row with no label",
                    HPU_BREAKDOWN_LABELS, breakdown->pooled);
    if (breakdown->by_label)
        hpu_pruned_history_warn_of_kinds(&breakdown->source.pruned, answer);
}

static int read_app(struct hpu_phases *phases, struct hpu_query *query, struct hpu_error *err)
{
    if (!hpu_analysis_machine(query->views->analysis)->ever_dated)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--app: %s has no time of day; a board's stream has one if it comes "
                           "from 'hputrace-feed --device', and a dump has none",
                           query->views->name);
    if (!hpu_breakdown_is_dated(query))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--app goes by the time of day, so it takes neither --iop nor @CYCLES");
    return hpu_phases_read(phases, query, err);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;
    struct hpu_phases phases = {0};
    struct hpu_breakdown breakdown = {.by_label = request->by != NULL,
                                      .phases = request->app ? &phases : NULL};
    int result = hpu_query_choice("--by", request->by, (const char *[]){"label", NULL}, err);

    if (result == 0 && request->app)
        result = read_app(&phases, query, err);
    if (result == 0)
        result = hpu_breakdown_run(&breakdown, query, err);
    if (result == 0 && request->app) {
        phases.since_ns = HPU_MAX(phases.since_ns, breakdown.bounds.from);
        result = hpu_phases_settle(&phases, query, &breakdown.watched, err);
    }
    if (result == 0) {
        const struct finding finding = find(&breakdown, query);

        (breakdown.by_label ? list_labels : list_parts)(&finding, query);
        add_totals(&finding, &query->answer);
        if (request->app)
            hpu_phases_answer(&phases, query);
        warn(&finding, query);
    }
    hpu_breakdown_fini(&breakdown);
    hpu_phases_fini(&phases);
    return result;
}

const struct hpu_command hpu_throughput_command = {.needs_capture = hpu_query_always, .run = run};
