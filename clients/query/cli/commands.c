#include "clients/query/cli/commands.h"

#include <unistd.h>

#include "clients/query/export/export.h"
#include "clients/query/report/report.h"
#include "clients/query/watch/watch.h"

#define FILES " file input-format seam sync-format"
#define OUTPUT " format unit"
#define ORDER " sort reverse limit"
#define PARAMS " freq-mhz threshold batch-capacity batch-timeout"
#define RANGE " iop since until"
#define FILTERS " name type category track exclude-category"
#define ANALYSIS " stream section" FILES OUTPUT ORDER PARAMS RANGE
#define EXPORTS " stream" FILES PARAMS RANGE FILTERS

/* Which unit a bare --min-avg is in shows only in the answer, so ask for its first row. */
static int settle_min_avg(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_request probe = session->request;
    struct hpu_result result;
    const char *unit = NULL;

    probe.limit = 1;
    if (hpu_session_fetch(session, &probe, &result, err) < 0)
        return -1;

    const struct hpu_heading *heading = &result.tables->heading;
    for (size_t i = 0; !unit && i < heading->column_count; i++)
        unit = hpu_scale_for(heading->columns[i].type, session->style.unit, heading->freq_mhz).unit;
    hpu_result_fini(&result);
    return hpu_subcommand_set_min_avg(&session->request, session->bare_min_avg, unit ? unit : "us",
                                      err);
}

int hpu_ask_and_render(struct hpu_session *session, struct hpu_error *err)
{
    if (session->bare_min_avg && settle_min_avg(session, err) < 0)
        return -1;

    struct hpu_renderer *renderer = hpu_render_new(&session->style, STDOUT_FILENO);
    int status = hpu_session_query(session, &session->request, &hpu_render_receiver, renderer, err);
    if (status == 0)
        status = hpu_render_finish(renderer, err);
    if (hpu_render_abandoned(renderer))
        status = HPU_EXIT_OK;
    hpu_render_free(renderer);
    return status;
}

/* Ages and uptimes are for reading in seconds. */
static int ask_about_daemon(struct hpu_session *session, struct hpu_error *err)
{
    if (!session->unit_given && session->style.format == HPU_AS_TABLE)
        session->style.unit = HPU_IN_S;
    return hpu_ask_and_render(session, err);
}

static int ask_with_distribution(struct hpu_session *session, struct hpu_error *err)
{
    session->request.distribution =
        session->style.terminal.present && session->style.format == HPU_AS_TABLE;
    return hpu_ask_and_render(session, err);
}

/* Here --batch-size only filters: a listing is not grouped. */
static int ask_for_batches(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_request *request = &session->request;

    if (request->batch_size != HPU_NONE)
        request->by = NULL;
    else if (request->by && strcmp(request->by, "batch-size") == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "batches needs a size after --batch-size; 'latency --batch-size' "
                           "groups by size");
    return hpu_ask_and_render(session, err);
}

/* The verdict is in the totals, and must not depend on how much of the output is read. */
static int ask_and_judge(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_result result;

    if (hpu_session_fetch(session, &session->request, &result, err) < 0)
        return -1;

    const struct hpu_value regressions = hpu_table_total(result.tables, "regressions");
    int status = hpu_render_result(&session->style, STDOUT_FILENO, &result, err);
    if (status == 0 && session->request.gate && hpu_value_number(&regressions) > 0)
        status = HPU_EXIT_REGRESSION;
    hpu_result_fini(&result);
    return status;
}

const struct hpu_subcommand hpu_subcommands[] = {
    {"streams", "list the streams, with their state and counts", " stream" FILES OUTPUT ORDER,
     ask_about_daemon, HPU_ABOUT_ALL},
    {"status", "show the daemon's version, storage and problems", " stream" OUTPUT ORDER,
     ask_about_daemon, HPU_ABOUT_ALL},
    {"latency", "latency by opcode, unit, table or PBS batch size", ANALYSIS " by batch-size",
     ask_with_distribution},
    {"histogram", "the buckets behind the percentiles of latency", ANALYSIS " by batch-size",
     hpu_ask_and_render},
    {"batches", "list PBS batches with their size and cause", ANALYSIS " by batch-size",
     ask_for_batches},
    {"iops", "list IOps, or group them by label or fingerprint", ANALYSIS " by",
     ask_with_distribution},
    {"instructions", "list instructions with their latency and waits", ANALYSIS " stage",
     hpu_ask_and_render},
    {"events", "list the scheduler's events", ANALYSIS, hpu_ask_and_render},
    {"explain", "say where an IOp's time went, and what would save some", ANALYSIS " details",
     hpu_ask_and_render},
    {"inflight", "list what has been issued and has not retired",
     " stream freq-mhz" FILES OUTPUT ORDER, hpu_ask_and_render},
    {"compare", "compare streams or files with the first of them",
     ANALYSIS FILTERS " by batch-size fail-above pattern details", ask_and_judge, HPU_ABOUT_MANY},
    {"summary", "statistics of spans, in any grouping", ANALYSIS FILTERS " by min-avg",
     ask_with_distribution},
    {"top", "the most expensive names", ANALYSIS FILTERS " top min-avg details",
     hpu_ask_and_render},
    {"steps", "time and throughput by step or epoch", ANALYSIS FILTERS " by", hpu_ask_and_render},
    {"spans", "list spans", ANALYSIS FILTERS, hpu_ask_and_render},
    {"watch", "follow the streams live", " stream" OUTPUT, hpu_watch_run, HPU_ABOUT_ALL,
     hpu_watch_options},
    {"export", "write a timeline, a database, a capture or another format", EXPORTS " unit",
     hpu_export_run, HPU_ABOUT_MANY, hpu_export_options},
    {"sql", "run a read-only SQL statement on the tables of a sqlite export", EXPORTS " format",
     hpu_sql_run, HPU_ABOUT_MANY, .operands = "STATEMENT"},
    {"report", "write a folder of exports, with a page to look at", EXPORTS OUTPUT, hpu_report_run,
     HPU_ABOUT_MANY, hpu_report_options},
    {"prune", "drop a stream's raw events and keep its statistics", " stream" OUTPUT,
     hpu_ask_and_render, HPU_ABOUT_NAMED},
    {"delete", "remove a stream", " stream" OUTPUT, hpu_ask_and_render, HPU_ABOUT_NAMED},
    {NULL},
};
