#include "daemon/commands/explain/sections.h"

#include <inttypes.h>

#include "daemon/answer/cells.h"
#include "daemon/explain/advice.h"
#include "daemon/explain/path.h"
#include "daemon/explain/usage.h"
#include "hpu/program/lut.h"

#define PATH_ROWS 16
#define FLUSH_LIST_BYTES (64 * HPU_KIB)

#define BEGIN(query, name, title, columns) \
    hpu_answer_section(&(query)->answer, (query)->views, name, title, columns, HPU_COUNT(columns))
#define ROW(query, ...) hpu_answer_row(&(query)->answer, (struct hpu_value[]){__VA_ARGS__})

static struct hpu_value share_cell(const struct hpu_window *window, uint64_t time)
{
    return time == HPU_NONE ? hpu_null() : hpu_ratio(time, hpu_iop_span(&window->iop));
}

/* These three take NULL. */
static struct hpu_value unit_cell(const struct hpu_life *life)
{
    return hpu_string(life ? hpu_unit_name(hpu_insn_unit(life->word)) : NULL);
}

static struct hpu_value insn_cell(const struct hpu_life *life, char text[HPU_INSN_TEXT_SIZE])
{
    return hpu_string(life ? hpu_insn_text(life->word, life->flags, text) : NULL);
}

static struct hpu_value index_cell(const struct hpu_window *window, const struct hpu_life *life)
{
    return life && life->iop == window->number ? hpu_uint(life->index) : hpu_null();
}

static void add_units(struct hpu_query *query, const struct hpu_window *window)
{
    static const struct hpu_column columns[] = {
        {"unit", HPU_TYPE_TEXT},   {"instructions", HPU_TYPE_INTEGER}, {"busy", HPU_TYPE_CYCLES},
        {"share", HPU_TYPE_SHARE}, {"working", HPU_TYPE_CYCLES},
    };

    BEGIN(query, "units", "Busy time of each unit", columns);
    for (enum hpu_unit unit = 0; hpu_window_is_whole(window) && unit < HPU_UNITS; unit++) {
        struct hpu_unit_usage usage = hpu_usage_of_unit(window, unit);

        if (unit != HPU_UNIT_UNKNOWN || usage.instructions > 0)
            ROW(query, hpu_string(hpu_unit_name(unit)), hpu_uint(usage.instructions),
                hpu_uint(usage.busy), share_cell(window, usage.busy), hpu_uint(usage.working));
    }
}

static void add_group(struct hpu_query *query, const struct hpu_window *window, const char *kind,
                      const struct hpu_leg_group *group)
{
    const struct hpu_life *life = group->example;
    char spare[HPU_LUT_NAME_SIZE];
    const char *operation = NULL;

    if (life)
        operation = group->kind == HPU_LEG_SERVICE ? hpu_opcode_name(hpu_insn_opcode(life->word))
                                                   : hpu_lut_name(hpu_insn_lut(life->word), spare);
    ROW(query, hpu_string(kind), unit_cell(life), hpu_string(operation), hpu_uint(group->count),
        hpu_uint(group->time), share_cell(window, group->time), hpu_uint(group->queued));
}

static void add_path(struct hpu_query *query, const struct hpu_window *window,
                     const struct hpu_path *path)
{
    static const struct hpu_column columns[] = {
        {"kind", HPU_TYPE_TEXT},     {"unit", HPU_TYPE_TEXT},   {"operation", HPU_TYPE_TEXT},
        {"count", HPU_TYPE_INTEGER}, {"time", HPU_TYPE_CYCLES}, {"share", HPU_TYPE_SHARE},
        {"queued", HPU_TYPE_CYCLES},
    };
    struct hpu_leg_group rest[HPU_LEG_KINDS] = {0};
    uint64_t time = 0, queued = 0;

    BEGIN(query, "critical_path", "Critical path", columns);
    for (size_t i = 0; i < path->group_count; i++) {
        const struct hpu_leg_group *group = &path->groups[i];

        time += group->time;
        queued += group->queued;
        if (i < PATH_ROWS) {
            add_group(query, window, hpu_leg_kind_name(group->kind), group);
        } else {
            rest[group->kind].count += group->count;
            rest[group->kind].time += group->time;
            rest[group->kind].queued += group->queued;
        }
    }
    for (enum hpu_leg_kind kind = 0; kind < HPU_LEG_KINDS; kind++)
        if (rest[kind].count > 0)
            add_group(query, window, hpu_leg_kind_name(kind), &rest[kind]);
    hpu_answer_total(&query->answer, "count", HPU_TYPE_INTEGER, hpu_uint(path->count));
    hpu_answer_total(&query->answer, "time", HPU_TYPE_CYCLES,
                     hpu_window_is_whole(window) ? hpu_uint(time) : hpu_null());
    hpu_answer_total(&query->answer, "queued", HPU_TYPE_CYCLES,
                     hpu_window_is_whole(window) ? hpu_uint(queued) : hpu_null());
}

static void add_legs(struct hpu_query *query, const struct hpu_window *window,
                     const struct hpu_path *path)
{
    static const struct hpu_column columns[] = {
        {"start", HPU_TYPE_CYCLES}, {"duration", HPU_TYPE_CYCLES}, {"kind", HPU_TYPE_TEXT},
        {"unit", HPU_TYPE_TEXT},    {"insn", HPU_TYPE_TEXT},       {"issued", HPU_TYPE_CYCLES},
        {"iop", HPU_TYPE_INTEGER},  {"index", HPU_TYPE_INTEGER},
    };
    char text[HPU_INSN_TEXT_SIZE];

    BEGIN(query, "critical_segments", "Every segment of the critical path", columns);
    for (size_t i = 0; i < path->count; i++) {
        const struct hpu_leg *leg = &path->legs[i];
        const struct hpu_life *life = leg->life;

        ROW(query, hpu_uint(leg->start), hpu_uint(leg->duration),
            hpu_string(hpu_leg_kind_name(leg->kind)), unit_cell(life), insn_cell(life, text),
            hpu_uint(life ? life->issued : HPU_NONE), hpu_uint(life ? life->iop : HPU_NONE),
            index_cell(window, life));
    }
}

static void add_batches(struct hpu_query *query, const struct hpu_window *window)
{
    static const struct hpu_column columns[] = {
        {"batch", HPU_TYPE_INTEGER},  {"iop", HPU_TYPE_INTEGER},
        {"size", HPU_TYPE_INTEGER},   {"own", HPU_TYPE_INTEGER},
        {"cause", HPU_TYPE_TEXT},     {"start", HPU_TYPE_CYCLES},
        {"service", HPU_TYPE_CYCLES}, {"timeout_lost", HPU_TYPE_CYCLES},
        {"reltime", HPU_TYPE_CYCLES},
    };
    uint64_t number = 0;

    BEGIN(query, "batches", "Every batch of the span", columns);
    for (size_t i = 0; i < window->batch_count; i++) {
        const struct hpu_window_batch *entry = &window->batches[i];
        const struct hpu_batch *batch = &entry->batch;

        if (hpu_window_batch_is_in_span(window, entry))
            ROW(query, hpu_uint(number++), hpu_uint(entry->iop), hpu_uint(batch->size),
                hpu_uint(entry->own),
                hpu_string(batch->partial ? NULL : hpu_cause_name(batch->cause)),
                hpu_uint(batch->start), hpu_uint(hpu_batch_service(batch)),
                hpu_uint(hpu_batch_timeout_lost(batch)),
                hpu_reltime_cell(&window->iop, batch->last_retire));
    }
}

/* A wait that began before the span is counted from the span's start. */
static struct hpu_value wait_start_cell(const struct hpu_iop *iop, const struct hpu_batch *batch)
{
    return batch->start == HPU_NONE ? hpu_null()
                                    : hpu_reltime_cell(iop, HPU_MAX(batch->ready, iop->start));
}

static void add_timeouts(struct hpu_query *query, const struct hpu_window *window,
                         const struct hpu_advice *advice)
{
    static const struct hpu_column columns[] = {
        {"batch", HPU_TYPE_INTEGER},  {"iop", HPU_TYPE_INTEGER},         {"size", HPU_TYPE_INTEGER},
        {"reltime", HPU_TYPE_CYCLES}, {"timeout_lost", HPU_TYPE_CYCLES}, {"insn", HPU_TYPE_TEXT},
        {"index", HPU_TYPE_INTEGER},  {"wait_start", HPU_TYPE_CYCLES},
    };
    char text[HPU_INSN_TEXT_SIZE];

    BEGIN(query, "timeouts", "Batches that timed out, with the last PBS of each", columns);
    for (size_t i = 0; i < advice->count; i++) {
        const struct hpu_timeout *timeout = &advice->timeouts[i];
        const struct hpu_batch *batch = &timeout->batch->batch;

        ROW(query, hpu_uint(timeout->number), hpu_uint(timeout->batch->iop), hpu_uint(batch->size),
            hpu_reltime_cell(&window->iop, batch->last_retire), hpu_uint(timeout->lost),
            insn_cell(timeout->last, text), index_cell(window, timeout->last),
            wait_start_cell(&window->iop, batch));
    }
    hpu_answer_total(&query->answer, "timeout_lost", HPU_TYPE_CYCLES,
                     window->ended ? hpu_uint(window->budget.parts[HPU_PART_TIMEOUT]) : hpu_null());
    hpu_answer_total(&query->answer, "count", HPU_TYPE_INTEGER, hpu_uint(advice->count));
}

static bool is_flush(const struct hpu_timeout *timeout)
{
    return timeout->remedy == HPU_REMEDY_FLUSH;
}

/* As `hputrace-mockup --add-flush` takes them. */
static void list_flushes(const struct hpu_advice *advice, struct hpu_buf *list)
{
    for (size_t i = 0; i < advice->count; i++)
        if (is_flush(&advice->timeouts[i]) && advice->timeouts[i].last->index != HPU_NONE)
            hpu_buf_printf(list, "%s%" PRIu64, list->size ? "," : "",
                           advice->timeouts[i].last->index);
    if (list->size > FLUSH_LIST_BYTES)
        list->size = 0;
}

static void add_advice(struct hpu_query *query, const struct hpu_window *window,
                       struct hpu_advice *advice)
{
    static const struct hpu_column columns[] = {
        {"action", HPU_TYPE_TEXT},         {"insn", HPU_TYPE_TEXT},
        {"index", HPU_TYPE_INTEGER},       {"batch", HPU_TYPE_INTEGER},
        {"timeout_lost", HPU_TYPE_CYCLES}, {"saving", HPU_TYPE_CYCLES},
        {"verified", HPU_TYPE_BOOLEAN},    {"occurrence", HPU_TYPE_INTEGER},
    };
    struct hpu_answer *answer = &query->answer;
    struct hpu_buf list = {0};
    char text[HPU_INSN_TEXT_SIZE];
    uint64_t flushes = 0, saving = 0, unknown = 0, others = 0;

    list_flushes(advice, &list);
    hpu_advice_rank(advice);
    BEGIN(query, "advice", "Advice", columns);
    for (size_t i = 0; i < advice->count; i++) {
        const struct hpu_timeout *timeout = &advice->timeouts[i];
        bool flush = is_flush(timeout);

        if (timeout->remedy == HPU_REMEDY_NONE)
            continue;
        ROW(query, hpu_string(hpu_remedy_name(timeout->remedy)), insn_cell(timeout->last, text),
            index_cell(window, timeout->last), hpu_uint(timeout->number), hpu_uint(timeout->lost),
            hpu_uint(flush ? timeout->saving : HPU_NONE),
            hpu_bool(timeout->remedy != HPU_REMEDY_UNKNOWN && !window->timer_unseen),
            hpu_uint(timeout->occurrence));
        unknown += timeout->remedy == HPU_REMEDY_UNKNOWN;
        flushes += flush;
        others += !flush;
        saving += flush ? timeout->saving : 0;
    }
    hpu_answer_total(answer, "saving", HPU_TYPE_CYCLES,
                     window->ended && !window->budget.unknown && !window->misread ? hpu_uint(saving)
                                                                                  : hpu_null());
    hpu_answer_total(answer, "flushes", HPU_TYPE_INTEGER, hpu_uint(flushes));
    hpu_answer_total(answer, "add_flush", HPU_TYPE_TEXT,
                     hpu_string(list.size ? hpu_buf_text(&list) : NULL));
    hpu_answer_total(answer, "hint", HPU_TYPE_TEXT,
                     hpu_string(others ? "where no flush is safe, try 'hputrace-tune optimize', "
                                         "which reorders the program"
                                       : NULL));
    hpu_answer_warn(answer, "unverified-advice", unknown,
                    "timeouts that get no advice: %" PRIu64
                    ", since %s; a misplaced flush slows an IOp",
                    unknown,
                    hpu_advice_is_possible(window) ? "stale Refills hide the program's order"
                    : window->shared               ? "other IOps ran at the same time"
                                                   : "events are missing");
    hpu_answer_warn(answer, "unknown-pbs-mode", window->timer_unseen && flushes + others > 0,
                    "no advice is verified, since the trace cannot show that a timer ran: in IPIP "
                    "it would look the same, and a flush would save nothing; give --pbs-mode");
    hpu_answer_warn(answer, "no-advice", window->misread,
                    "there is no advice and no lower bound, since the events contradict the "
                    "parameters; the time budget may be wrong too");
    hpu_buf_fini(&list);
}

void hpu_explain_sections(struct hpu_query *query, const struct hpu_window *window)
{
    struct hpu_path path = hpu_path_find(window);

    add_units(query, window);
    add_path(query, window, &path);
    if (!query->request->details)
        hpu_path_fini(&path); /* Its legs may take as much memory as the window. */

    struct hpu_advice advice = hpu_advise(window);
    add_timeouts(query, window, &advice);
    add_advice(query, window, &advice);
    hpu_advice_fini(&advice);
    if (query->request->details) {
        add_legs(query, window, &path);
        add_batches(query, window);
    }
    hpu_path_fini(&path);
}
