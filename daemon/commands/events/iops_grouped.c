#include "daemon/commands/events/iops_grouped.h"

#include <inttypes.h>

#include "base/text_table.h"
#include "daemon/answer/statistics.h"
#include "daemon/replay/iops.h"

#define GROUP_LIMIT 16384
#define KIND_LIMIT 4096

enum key { BY_LABEL, BY_FINGERPRINT };

static const char *const key_names[] = {"label", "fingerprint", NULL};

struct group {
    struct hpu_iop_sums sums;
    char other[HPU_LABEL_SIZE]; /* The key that it is not grouped by; empty unless all share it. */
};

struct grouping {
    enum key key;
    const struct hpu_view *view;
    struct hpu_periods kinds; /* All time is one period. */
    struct hpu_text_table groups;
    struct group rest; /* IOps that have no such key, or found no room. */
    struct hpu_iop_sums all;
    uint64_t crowded_out;
};

static void add_kind(struct grouping *grouping, struct hpu_iop_kind kind,
                     const struct hpu_iop_sums *sums)
{
    char text[HPU_FINGERPRINT_SIZE];
    const char *keys[] = {kind.label, hpu_fingerprint_text(kind.fingerprint, text) ? text : ""};
    const char *key = keys[grouping->key], *other = keys[!grouping->key];

    if (hpu_iop_sums_iops(sums) == 0)
        return;

    struct group *group =
        *key ? hpu_text_table_get(&grouping->groups, hpu_text_of(key), GROUP_LIMIT) : NULL;
    grouping->crowded_out += *key && !group ? hpu_iop_sums_iops(sums) : 0;
    group = group ? group : &grouping->rest;
    if (sums->spans.count > 0 && group->sums.spans.count == 0)
        stpcpy(group->other, other);
    else if (sums->spans.count > 0 && strcmp(group->other, other) != 0)
        group->other[0] = '\0';
    hpu_iop_sums_merge(&group->sums, sums);
    hpu_iop_sums_merge(&grouping->all, sums);
}

/* IOps are added up by kind first, so that their keys are worked out once for each. */
static void empty_kinds(struct grouping *grouping)
{
    struct hpu_periods *kinds = &grouping->kinds;

    for (size_t i = 0; i < kinds->count; i++)
        add_kind(grouping, hpu_periods_kind(kinds, &kinds->cells[i]), &kinds->cells[i].sums);
    hpu_periods_fini(kinds);
    kinds->length = UINT64_MAX;
}

static void on_iop(void *context, const struct hpu_iop_record *record)
{
    struct grouping *grouping = context;

    hpu_iop_sums_add(hpu_periods_at(&grouping->kinds, 0, hpu_record_kind(record), 1), record);
    if (grouping->kinds.count == KIND_LIMIT)
        empty_kinds(grouping);
}

static bool on_summed(void *context, const struct hpu_stretch *stretch)
{
    struct grouping *grouping = context;

    if (grouping->key == BY_FINGERPRINT
            ? stretch->pooled != HPU_POOLED_NONE
            : !hpu_stretch_tells_labels(stretch, hpu_view_has_names(grouping->view)))
        return false;
    empty_kinds(grouping);
    for (size_t i = 0; i < stretch->kinds.count; i++) {
        const struct hpu_cell *cell = &stretch->kinds.cells[i];
        struct hpu_iop_kind kind = hpu_periods_kind(&stretch->kinds, cell);

        kind.label = hpu_view_label(grouping->view, kind);
        add_kind(grouping, kind, &cell->sums);
    }
    return true;
}

static void on_pruned(void *grouping, const struct hpu_pruned_cell *cell)
{
    add_kind(grouping, cell->kind, cell->sums);
}

static bool takes_days(void *grouping, uint64_t from_ns, uint64_t to_ns)
{
    (void)grouping, (void)from_ns, (void)to_ns;
    return true;
}

static void clear(void *context)
{
    struct grouping *grouping = context;

    for (uint32_t id = 1; id <= grouping->groups.count; id++)
        hpu_histogram_fini(
            &((struct group *)hpu_text_table_item(&grouping->groups, id))->sums.spans);
    hpu_histogram_fini(&grouping->rest.sums.spans);
    hpu_histogram_fini(&grouping->all.spans);
    hpu_text_table_fini(&grouping->groups);
    *grouping = (struct grouping){.key = grouping->key,
                                  .view = grouping->view,
                                  .kinds = {.length = UINT64_MAX},
                                  .groups = {.item_size = sizeof(struct group)}};
}

static void begin(struct hpu_query *query, enum key key)
{
    struct hpu_column columns[HPU_COLUMN_LIMIT] = {0};
    size_t count = 2 + hpu_statistics_columns(columns + 2, HPU_TYPE_CYCLES);

    stpcpy(columns[0].name, key_names[key]);
    stpcpy(columns[1].name, key_names[!key]);
    columns[count++] = (struct hpu_column){"slowest", HPU_TYPE_INTEGER};
    columns[count++] = (struct hpu_column){"timeouts", HPU_TYPE_INTEGER};
    columns[count++] = (struct hpu_column){"incomplete", HPU_TYPE_INTEGER};
    if (query->request->distribution)
        columns[count++] = (struct hpu_column){"distribution", HPU_TYPE_DISTRIBUTION};
    hpu_answer_table(&query->answer, query->views, columns, count);
}

static struct hpu_value slowest_cell(const struct hpu_iop_sums *sums)
{
    return sums->spans.count > 0 ? hpu_uint(sums->slowest) : hpu_null();
}

static struct hpu_value timeouts_cell(const struct hpu_iop_sums *sums)
{
    return hpu_uint(sums->timeouts - sums->incomplete_timeouts);
}

static void add_row(struct hpu_answer *answer, const char *key, const struct group *group)
{
    const struct hpu_iop_sums *sums = &group->sums;
    struct hpu_value cells[HPU_COLUMN_LIMIT] = {hpu_string(key),
                                                hpu_string(*group->other ? group->other : NULL)};
    size_t count = 2 + hpu_statistics_cells(cells + 2, &sums->spans);
    char bars[HPU_BARS];

    cells[count++] = slowest_cell(sums);
    cells[count++] = timeouts_cell(sums);
    cells[count++] = hpu_uint(sums->incomplete);
    cells[count] = hpu_distribution(&sums->spans, bars);
    if (hpu_iop_sums_iops(sums) > 0)
        hpu_answer_row(answer, cells);
}

int hpu_iops_grouped(struct hpu_query *query, struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    int key = hpu_query_choice("--by", query->request->by, key_names, err);

    if (key < 0)
        return -1;

    struct grouping grouping = {.key = (enum key)key, .view = query->views};
    struct hpu_iops_replay source = {.context = &grouping,
                                     .selected = on_iop,
                                     .pruned = {.context = &grouping,
                                                .cell = on_pruned,
                                                .restart = clear,
                                                .takes_days = takes_days},
                                     .summed = on_summed};
    struct hpu_text_table *groups = &grouping.groups;

    clear(&grouping);
    begin(query, grouping.key);

    int result = hpu_iops_replay_run(&source, query, query->views, err);
    empty_kinds(&grouping);
    for (uint32_t id = 1; id <= groups->count; id++)
        add_row(answer, hpu_text_table_text(groups, id).data, hpu_text_table_item(groups, id));
    add_row(answer, NULL, &grouping.rest);
    hpu_statistics_totals(answer, HPU_TYPE_CYCLES, &grouping.all.spans);
    hpu_answer_total(answer, "slowest", HPU_TYPE_INTEGER, slowest_cell(&grouping.all));
    hpu_answer_total(answer, "timeouts", HPU_TYPE_INTEGER, timeouts_cell(&grouping.all));
    hpu_answer_total(answer, "incomplete", HPU_TYPE_INTEGER, hpu_uint(grouping.all.incomplete));
    hpu_answer_warn(answer, "too-many-groups", grouping.crowded_out,
                    "there are more than %d groups; %" PRIu64 " IOps are in the row with no %s",
                    GROUP_LIMIT, grouping.crowded_out, key_names[key]);
    hpu_pruned_history_warn_of_kinds(&source.pruned, answer);
    clear(&grouping);
    return result;
}
