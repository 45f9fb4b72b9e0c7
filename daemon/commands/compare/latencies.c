/* Compares latencies by opcode, unit, table or batch size: a row for each group of each stream. */
#include <inttypes.h>
#include <stdio.h>

#include "base/sort.h"
#include "daemon/commands/compare/compare.h"
#include "daemon/commands/events/groups.h"
#include "daemon/replay/replay.h"

#define KEY_SIZE 64

/* One stream's part of one group. */
struct entry {
    char name[KEY_SIZE];
    uint64_t size; /* Of a batch; then there is no name. */
    size_t stream;
    uint64_t count, sum, percentile;
};

struct entries {
    struct hpu_gate *gate;
    enum hpu_grouping grouping;
    struct entry *items;
    size_t count, capacity;
    size_t stream; /* In hand. */
};

static void note_group(void *context, const struct hpu_group *group)
{
    struct entries *entries = context;
    struct entry entry = {.stream = entries->stream,
                          .count = group->latency->count,
                          .sum = group->latency->sum,
                          .percentile = hpu_gate_percentile(entries->gate, group->latency)};

    if (group->key.kind == HPU_TEXT)
        hpu_text_copy(entry.name, sizeof entry.name, group->key.text);
    else
        entry.size = group->key.uint;
    HPU_APPEND(entries->items, entries->count, entries->capacity, entry);
}

static int by_key(const struct entry *a, const struct entry *b)
{
    return a->size != b->size ? (a->size < b->size ? -1 : 1) : strcmp(a->name, b->name);
}

static int by_key_and_stream(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = by_key(a, b);

    return order ? order : (int)a->stream - (int)b->stream;
}

static int measure(void *context, size_t stream, struct hpu_error *err)
{
    struct entries *entries = context;
    struct hpu_query *query = entries->gate->query;
    struct hpu_replay replay;
    const struct hpu_stats *stats = hpu_replay_stats(&replay, query, &query->views[stream], err);

    entries->stream = stream;
    if (stats)
        hpu_groups_visit(stats, entries->grouping, query->request->batch_size, note_group, entries);
    hpu_replay_fini(&replay);
    return stats ? hpu_gate_count_incomplete(entries->gate, &query->views[stream], err) : -1;
}

/* Sums depend on how long each stream ran, so the gate looks at averages, or at --on. */
static void add_row(struct hpu_comparison *comparison, const struct entry *entry,
                    const struct entry *base)
{
    double total = hpu_comparison_time(comparison, entry->stream, entry->sum);
    double base_total = hpu_comparison_time(comparison, 0, base->sum);
    double average = total / (double)entry->count, base_average = base_total / (double)base->count;
    double on = hpu_comparison_time(comparison, entry->stream, entry->percentile);
    double base_on = hpu_comparison_time(comparison, 0, base->percentile);
    struct hpu_gate *gate = comparison->gate;
    const struct hpu_change change = {
        .stream = entry->stream,
        .before = {.present = base->count > 0, .value = gate->percent ? base_on : base_average},
        .after = {.present = entry->count > 0, .value = gate->percent ? on : average}};
    char size[HPU_GROUP_NAME_SIZE];

    snprintf(size, sizeof size, "batches of %" PRIu64, entry->size);
    hpu_gate_judge(gate, entry->size ? size : entry->name, change);
    hpu_answer_row(&comparison->query->answer,
                   (struct hpu_value[]){
                       entry->size ? hpu_uint(entry->size) : hpu_string(entry->name),
                       hpu_string(comparison->query->views[entry->stream].name),
                       hpu_uint(entry->count),
                       hpu_comparison_cell(total),
                       hpu_comparison_cell(total - base_total),
                       hpu_real(total / base_total),
                       hpu_real(average),
                       hpu_real(average - base_average),
                       hpu_real(average / base_average),
                       hpu_comparison_cell(on),
                       hpu_comparison_cell(on - base_on),
                       hpu_real(on / base_on),
                   });
}

/* Returns where the next group starts. */
static size_t add_group(struct hpu_comparison *comparison, const struct entries *entries, size_t at)
{
    struct entry absent = entries->items[at];
    const struct entry *base = absent.stream == 0 ? &entries->items[at] : &absent;

    absent.count = 0;
    absent.sum = absent.percentile = HPU_NONE;
    for (absent.stream = 0; absent.stream < comparison->query->view_count; absent.stream++) {
        const struct entry *next = &entries->items[at];
        bool present =
            at < entries->count && next->stream == absent.stream && by_key(next, &absent) == 0;

        add_row(comparison, present ? next : &absent, base);
        at += present;
    }
    return at;
}

int hpu_compare_groups(struct hpu_comparison *comparison, struct hpu_error *err)
{
    int grouping = hpu_grouping_of(comparison->query->request, HPU_BY_OPCODE, err);
    struct entries entries = {.gate = comparison->gate, .grouping = (enum hpu_grouping)grouping};

    if (grouping < 0)
        return -1;

    struct hpu_column columns[HPU_COLUMN_LIMIT] = {
        hpu_grouping_column((enum hpu_grouping)grouping),
        {"stream", HPU_TYPE_TEXT},
        {"count", HPU_TYPE_INTEGER},
        {"total", HPU_TYPE_CYCLES},
        {"delta", HPU_TYPE_CYCLES},
        {"ratio", HPU_TYPE_NUMBER},
        {"avg", HPU_TYPE_CYCLES},
        {"avg_delta", HPU_TYPE_CYCLES},
        {"avg_ratio", HPU_TYPE_NUMBER},
    };
    size_t count = 0;
    while (*columns[count].name)
        count++;
    hpu_comparison_table(comparison, NULL, NULL, columns,
                         hpu_gate_columns(comparison->gate, HPU_TYPE_CYCLES, columns, count));
    comparison->gate->how_to_pair =
        "Groups pair by their key: try --by unit, or no --by and --pair order";

    const int result = hpu_sides_visit(comparison->query, measure, &entries, err);
    hpu_sort(entries.items, entries.count, sizeof *entries.items, by_key_and_stream);
    for (size_t at = 0; result == 0 && at < entries.count;)
        at = add_group(comparison, &entries, at);
    hpu_free(entries.items);
    return result < 0 ? -1 : hpu_gate_verdict(comparison->gate, err);
}
