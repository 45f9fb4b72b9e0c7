#include "daemon/commands/iops_grouped.h"

#include <inttypes.h>

#include "base/text_table.h"
#include "daemon/answer/statistics.h"
#include "daemon/replay/iops.h"

#define GROUP_LIMIT 16384

enum key { BY_LABEL, BY_FINGERPRINT };

static const char *const key_names[] = {"label", "fingerprint", NULL};

struct group {
    struct hpu_histogram spans;
    uint64_t slowest, timeouts, incomplete;
    bool seen;
    char other[HPU_LABEL_SIZE]; /* The key that it is not grouped by; empty unless all share it. */
};

struct grouping {
    enum key key;
    struct hpu_text_table groups;
    struct group rest; /* IOps that have no such key, or found no room. */
    struct group all;
    uint64_t crowded_out;
};

static void add_to(struct group *group, const struct hpu_iop *iop, const char *other)
{
    uint64_t span = hpu_iop_span(iop);

    if (span == HPU_NONE) {
        group->incomplete++;
        return;
    }
    if (!group->seen)
        stpcpy(group->other, other);
    else if (strcmp(group->other, other) != 0)
        group->other[0] = '\0';
    if (!group->seen || span > group->spans.max)
        group->slowest = iop->number;
    group->seen = true;
    group->timeouts += iop->timeouts;
    hpu_histogram_add(&group->spans, span);
}

static void on_iop(void *context, const struct hpu_iop *iop, uint64_t fingerprint)
{
    struct grouping *grouping = context;
    char text[HPU_FINGERPRINT_SIZE];
    const char *keys[] = {iop->label, hpu_fingerprint_text(fingerprint, text) ? text : ""};
    const char *key = keys[grouping->key];
    struct group *group =
        *key ? hpu_text_table_get(&grouping->groups, hpu_text_of(key), GROUP_LIMIT) : NULL;

    grouping->crowded_out += *key && !group;
    add_to(group ? group : &grouping->rest, iop, keys[!grouping->key]);
    add_to(&grouping->all, iop, "");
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

static struct hpu_value slowest_cell(const struct group *group)
{
    return group->seen ? hpu_uint(group->slowest) : hpu_null();
}

static void hand_over(struct hpu_answer *answer, const char *key, struct group *group)
{
    struct hpu_value cells[HPU_COLUMN_LIMIT] = {hpu_string(key),
                                                hpu_string(*group->other ? group->other : NULL)};
    size_t count = 2 + hpu_statistics_cells(cells + 2, &group->spans);
    char bars[HPU_BARS];

    cells[count++] = slowest_cell(group);
    cells[count++] = hpu_uint(group->timeouts);
    cells[count++] = hpu_uint(group->incomplete);
    cells[count] = hpu_distribution(&group->spans, bars);
    if (group->seen || group->incomplete > 0)
        hpu_answer_row(answer, cells);
    hpu_histogram_fini(&group->spans);
}

int hpu_iops_grouped(struct hpu_query *query, struct hpu_error *err)
{
    struct hpu_answer *answer = &query->answer;
    int key = hpu_query_choice("--by", query->request->by, key_names, err);

    if (key < 0)
        return -1;

    struct grouping grouping = {(enum key)key, {sizeof(struct group)}};
    struct hpu_text_table *groups = &grouping.groups;
    begin(query, grouping.key);

    int result =
        hpu_iops_replay_run(&(struct hpu_iops_replay){&grouping, on_iop}, query, query->views, err);
    for (uint32_t id = 1; id <= groups->count; id++)
        hand_over(answer, hpu_text_table_text(groups, id).data, hpu_text_table_item(groups, id));
    hand_over(answer, NULL, &grouping.rest);
    hpu_statistics_totals(answer, HPU_TYPE_CYCLES, &grouping.all.spans);
    hpu_answer_total(answer, "slowest", HPU_TYPE_INTEGER, slowest_cell(&grouping.all));
    hpu_answer_total(answer, "timeouts", HPU_TYPE_INTEGER, hpu_uint(grouping.all.timeouts));
    hpu_answer_total(answer, "incomplete", HPU_TYPE_INTEGER, hpu_uint(grouping.all.incomplete));
    hpu_answer_warn(answer, "too-many-groups", grouping.crowded_out,
                    "there are more than %d groups; %" PRIu64 " IOps are in the row with no %s",
                    GROUP_LIMIT, grouping.crowded_out, key_names[key]);
    hpu_histogram_fini(&grouping.all.spans);
    hpu_text_table_fini(groups);
    return result;
}
