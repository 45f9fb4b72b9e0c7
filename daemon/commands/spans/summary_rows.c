#include "daemon/commands/spans/summary_rows.h"

#include <inttypes.h>

#include "base/sort.h"
#include "daemon/answer/warnings.h"
#include "daemon/replay/replay.h"
#include "daemon/replay/spans.h"

#define MODEL_LIMIT 1024
#define OUTLIER 1.5 /* Times the mean of the rest. */

struct builder {
    struct hpu_summary *summary;
    struct hpu_query *query;
    const struct hpu_view *view;
    bool filtered; /* The groups hold only what counts. */
    bool any_role; /* For a pattern that matches no work. */
};

/* What the bounds have cost the answer, in spans. */
struct blur {
    uint64_t pooled, rough;
};

static bool bears_on(const struct hpu_request *request, const struct hpu_span_grouping *grouping,
                     enum hpu_span_key key)
{
    return hpu_span_grouping_has(grouping, key) || hpu_request_filters_key(request, key);
}

static struct blur blur_of(const struct hpu_span_groups *groups, const struct hpu_request *request,
                           const struct hpu_span_grouping *grouping)
{
    struct blur blur = {0};

    for (size_t i = 0; i < groups->count; i++) {
        const struct hpu_span_group *group = &groups->all[i];
        bool pooled = false;

        for (enum hpu_span_key key = 0; key < HPU_SPAN_KEYS; key++)
            pooled |= group->keys[key] == HPU_POOLED_NAME && bears_on(request, grouping, key);
        if (!(pooled || group->durations.rough) ||
            !hpu_span_role_counts(request, group->role, false))
            continue;
        blur.pooled += pooled ? group->durations.histogram.count : 0;
        blur.rough += group->durations.rough ? group->durations.histogram.count : 0;
    }
    return blur;
}

static bool must_walk(const struct hpu_request *request, const struct hpu_view *view,
                      const struct hpu_span_grouping *grouping)
{
    return hpu_request_has_range(request) || hpu_request_picks_steps(request) ||
           hpu_span_grouping_has(grouping, HPU_KEY_STEP) ||
           (!hpu_span_fold_of(view) && bears_on(request, grouping, HPU_KEY_NAME));
}

bool hpu_summary_needs_capture(const struct hpu_request *request, const struct hpu_view *view,
                               const struct hpu_span_grouping *grouping)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(view);
    struct blur blur = {0};

    if (must_walk(request, view, grouping))
        return true;
    if (fold && view->directory)
        blur = blur_of(&fold->groups, request, grouping);
    return blur.pooled || blur.rough;
}

static bool role_counts(const struct builder *builder, unsigned role)
{
    const bool in_cycles = hpu_span_time_type(builder->view) == HPU_TYPE_CYCLES;

    if (builder->any_role)
        return role != HPU_SPAN_MODEL || !in_cycles;
    return hpu_span_role_counts(builder->query->request, role, in_cycles);
}

/* NULL past the limit. */
static struct hpu_summary_model *model_of(struct hpu_summary *summary, const char *name,
                                          const char *track)
{
    summary->models.item_size = sizeof(struct hpu_summary_model);
    return hpu_text_table_get(&summary->models,
                              hpu_text_of(name && track && strcmp(name, track) == 0 ? name : ""),
                              MODEL_LIMIT);
}

const struct hpu_summary_model *hpu_summary_model(const struct hpu_summary *summary,
                                                  struct hpu_text name)
{
    const uint32_t id = hpu_text_table_find(&summary->models, name);

    return id ? hpu_text_table_item(&summary->models, id) : NULL;
}

bool hpu_summary_has_models(const struct hpu_view *view)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(view);
    uint32_t first = 0;

    for (size_t i = 0; fold && i < fold->groups.count; i++) {
        const struct hpu_span_group *group = &fold->groups.all[i];
        const uint32_t name = group->keys[HPU_KEY_NAME];

        if (group->role != HPU_SPAN_MODEL || name <= HPU_POOLED_NAME ||
            name != group->keys[HPU_KEY_TRACK])
            continue;
        if (first && first != name)
            return true;
        first = name;
    }
    return false;
}

static void note_role(struct hpu_summary *summary, unsigned role, uint64_t count, uint64_t time)
{
    summary->has_work |= role == HPU_SPAN_WORK && time > 0;
    if (role == HPU_SPAN_MODEL) {
        summary->inferences += count;
        summary->inference_ns = hpu_add_times(summary->inference_ns, time);
    }
}

/* Keys that the answer does not show are left out, so that they use up no bound. */
static void take_span(void *context, struct hpu_writer_texts *writer_texts,
                      const struct hpu_span *span)
{
    struct builder *builder = context;
    struct hpu_summary *summary = builder->summary;
    struct hpu_summary_model *model;
    struct hpu_span kept = *span;

    note_role(summary, span->role, 1, span->duration);
    if (span->role == HPU_SPAN_MODEL &&
        (model = model_of(summary, hpu_writer_texts_text(writer_texts, span->name),
                          hpu_writer_texts_text(writer_texts, span->track))))
        hpu_histogram_add(&model->latencies, span->duration);
    if (!role_counts(builder, span->role) ||
        !hpu_span_passes(builder->query->request, writer_texts, span))
        return;
    kept.role = HPU_SPAN_WORK;
    hpu_span_groups_add_by(&summary->own, writer_texts, &kept,
                           hpu_span_grouping_bits(&summary->grouping));
}

static void take_opcodes(struct hpu_span_groups *groups, const struct hpu_stats *stats)
{
    for (unsigned opcode = 0; opcode < HPU_OPCODES; opcode++) {
        if (stats->opcodes[opcode].count == 0)
            continue;

        uint32_t type = hpu_span_groups_key(groups, hpu_opcode_name(opcode), true);
        uint32_t unit = hpu_span_groups_key(groups, hpu_unit_name(hpu_opcode_units[opcode]), true);
        struct hpu_span_group *group = hpu_span_groups_append(
            groups, (uint32_t[HPU_SPAN_KEYS]){HPU_NO_NAME, type, unit, unit}, HPU_SPAN_WORK, NULL);

        hpu_histogram_merge(&group->durations.histogram, &stats->opcodes[opcode]);
        group->self = stats->opcodes[opcode].sum;
    }
}

static void take_lifetime(struct builder *builder)
{
    struct hpu_summary *summary = builder->summary;
    const struct hpu_span_fold *fold = hpu_span_fold_of(builder->view);

    hpu_summary_fini(summary);
    summary->groups = fold ? &fold->groups : &summary->own;
    if (!fold) {
        const double mhz = hpu_query_retime_mhz(builder->query, builder->view);
        struct hpu_stats room = {0};

        take_opcodes(&summary->own, hpu_lifetime_stats(builder->view->analysis, mhz, &room));
        hpu_stats_fini(&room);
    }
    for (size_t i = 0; i < summary->groups->count; i++) {
        const struct hpu_span_group *group = &summary->groups->all[i];
        struct hpu_summary_model *model;

        note_role(summary, group->role, group->durations.histogram.count,
                  group->durations.histogram.sum);
        if (group->role == HPU_SPAN_MODEL &&
            (model =
                 model_of(summary, hpu_span_groups_text(summary->groups, group->keys[HPU_KEY_NAME]),
                          hpu_span_groups_text(summary->groups, group->keys[HPU_KEY_TRACK])))) {
            hpu_sparse_histogram_merge(&model->latencies, &group->durations);
            model->rough |= group->durations.rough;
        }
    }
}

static int gather(struct builder *builder, struct hpu_error *err)
{
    struct hpu_summary *summary = builder->summary;
    const struct hpu_request *request = builder->query->request;
    bool optional = !must_walk(request, builder->view, &summary->grouping);
    struct hpu_span_walk walk = {.query = builder->query,
                                 .view = builder->view,
                                 .context = builder,
                                 .span = take_span,
                                 .whole_or_nothing = optional};
    int walked = 0;

    summary->groups = &summary->own;
    if (hpu_summary_needs_capture(request, builder->view, &summary->grouping) &&
        (walked = hpu_span_walk(&walk, err)) < 0)
        return -1;
    builder->filtered = walked;
    if (!walked)
        take_lifetime(builder);
    if (optional)
        hpu_warn_of_lifetime(&builder->query->answer, builder->view);
    return 0;
}

static int compare_members(const void *left, const void *right)
{
    const struct hpu_summary_member *a = left, *b = right;
    int order = memcmp(a->keys, b->keys, sizeof a->keys);

    return order ? order : HPU_ORDER(a->group, b->group);
}

int hpu_summary_rank(const struct hpu_summary_row *a, uint64_t a_figure,
                     const struct hpu_summary_row *b, uint64_t b_figure)
{
    if (a_figure != b_figure)
        return a_figure > b_figure ? -1 : 1;
    return HPU_ORDER(a->members->group, b->members->group);
}

static int compare_sums(const void *left, const void *right)
{
    const struct hpu_summary_row *a = left, *b = right;

    return hpu_summary_rank(a, a->sum, b, b->sum);
}

static int compare_numbers(const void *left, const void *right)
{
    const struct hpu_summary_row *a = left, *b = right;
    const uint32_t first = a->members->keys[0] - HPU_FIRST_NUMBER,
                   second = b->members->keys[0] - HPU_FIRST_NUMBER;

    return first != second ? HPU_ORDER(first, second) : compare_sums(a, b);
}

static size_t choose_members(const struct builder *builder)
{
    struct hpu_summary *summary = builder->summary;
    const struct hpu_span_groups *groups = summary->groups;
    size_t count = 0;

    summary->members = hpu_alloc(groups->count + 1, sizeof *summary->members);
    for (size_t i = 0; i < groups->count; i++) {
        const struct hpu_span_group *group = &groups->all[i];

        if (!builder->filtered && !(role_counts(builder, group->role) &&
                                    hpu_span_group_passes(builder->query->request, groups, group)))
            continue;
        for (size_t key = 0; key < summary->grouping.count; key++)
            summary->members[count].keys[key] = group->keys[summary->grouping.keys[key]];
        summary->members[count++].group = group;
    }
    qsort(summary->members, count, sizeof *summary->members, compare_members);
    return count;
}

static void join(struct hpu_summary_row *row, const struct hpu_summary_member *member)
{
    if (row->member_count++ == 0)
        row->members = member;
    row->count += member->group->durations.histogram.count;
    row->sum = hpu_add_times(row->sum, member->group->durations.histogram.sum);
    row->self = hpu_add_times(row->self, member->group->self);
}

static void make_rows(struct hpu_summary *summary, size_t count)
{
    const struct hpu_summary_member *members = summary->members;

    summary->rows = hpu_alloc(count + 1, sizeof *summary->rows);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || memcmp(members[i].keys, members[i - 1].keys, sizeof members->keys) != 0)
            summary->row_count++;
        join(&summary->rows[summary->row_count - 1], &members[i]);
        join(&summary->whole, &members[i]);
    }
    qsort(summary->rows, summary->row_count, sizeof *summary->rows,
          summary->grouping.count > 0 && summary->grouping.keys[0] >= HPU_TEXT_KEYS
              ? compare_numbers
              : compare_sums);
}

int hpu_summary_build(struct hpu_summary *summary, struct hpu_query *query,
                      const struct hpu_view *view, struct hpu_error *err)
{
    struct builder builder = {.summary = summary, .query = query, .view = view};
    const size_t warning_bytes = query->answer.warnings.size,
                 warnings = query->answer.warning_count;

    if (gather(&builder, err) < 0)
        return -1;
    make_rows(summary, choose_members(&builder));
    if (summary->row_count == 0 && query->request->name_patterns.count > 0) {
        query->answer.warnings.size = warning_bytes;
        query->answer.warning_count = warnings;
        hpu_summary_fini(summary);
        builder.any_role = true;
        if (gather(&builder, err) < 0)
            return -1;
        make_rows(summary, choose_members(&builder));
    }

    uint64_t pooled = blur_of(summary->groups, query->request, &summary->grouping).pooled;
    hpu_answer_warn(&query->answer, "pooled", pooled,
                    "%" PRIu64 " spans are pooled as " HPU_POOLED_TEXT ": their names are past the "
                    "bound of %d names or groups, or were never defined",
                    pooled, HPU_SPAN_NAME_LIMIT);
    hpu_answer_warn(&query->answer, "overflow", summary->whole.sum == HPU_NONE,
                    "some sums are unknown, since they do not fit 64 bits; look at max for spans "
                    "whose start and end are from different clocks");
    return 0;
}

void hpu_summary_fini(struct hpu_summary *summary)
{
    hpu_span_groups_fini(&summary->own);
    hpu_free(summary->members);
    hpu_free(summary->rows);
    for (uint32_t id = 1; id <= summary->models.count; id++)
        hpu_histogram_fini(
            &((struct hpu_summary_model *)hpu_text_table_item(&summary->models, id))->latencies);
    hpu_text_table_fini(&summary->models);
    *summary = (struct hpu_summary){.grouping = summary->grouping};
}

struct hpu_value hpu_summary_key(const struct hpu_summary *summary,
                                 const struct hpu_summary_row *row, size_t index)
{
    const uint32_t key = row->members->keys[index];

    return summary->grouping.keys[index] < HPU_TEXT_KEYS
               ? hpu_string(hpu_span_groups_text(summary->groups, key))
               : hpu_uint(hpu_key_number(key));
}

size_t hpu_summary_key_columns(const struct hpu_span_grouping *grouping, struct hpu_column *columns)
{
    for (size_t i = 0; i < grouping->count; i++) {
        columns[i].type = grouping->keys[i] < HPU_TEXT_KEYS ? HPU_TYPE_TEXT : HPU_TYPE_INTEGER;
        stpcpy(columns[i].name, hpu_span_key_names[grouping->keys[i]]);
    }
    return grouping->count;
}

void hpu_summary_warn_if_empty(struct hpu_answer *answer, const struct hpu_summary *summary,
                               const struct hpu_view *view)
{
    bool shown = answer->min_average == 0;

    for (size_t i = 0; !shown && i < summary->row_count; i++)
        shown =
            (double)summary->rows[i].sum / (double)summary->rows[i].count >= answer->min_average;
    if (summary->row_count > 0)
        hpu_answer_warn(answer, "empty", !shown, "no rows: every average is below --min-avg");
    else if (!hpu_span_fold_of(view))
        hpu_warn_of_no_spans(answer, view, "no instruction was issued and retired");
    else
        hpu_warn_of_no_spans(
            answer, view,
            summary->inferences
                ? "the model's operators were not timed"
                : "no span is work; 'spans' lists the steps and summaries that there are");
}

/* How many times the mean of the later steps the first one took. The last may be a stub. */
static double first_step_ratio(const struct hpu_steps *steps)
{
    const struct hpu_period *first = NULL;
    double later = 0, last = 0, count = 0;

    for (size_t i = 0; steps->steps.dropped == 0 && i < steps->steps.count; i++) {
        const struct hpu_period *step = &steps->steps.all[i];

        if (step->batches && step->step != HPU_SPAN_NO_STEP && first) {
            later += last = (double)step->duration;
            count++;
        } else if (step->batches && step->step != HPU_SPAN_NO_STEP) {
            first = step;
        }
    }
    return first && count > 1 && later > last
               ? (double)first->duration * (count - 1) / (later - last)
               : 0;
}

void hpu_summary_warn_of_warmup(struct hpu_answer *answer, const struct hpu_summary *summary,
                                const struct hpu_view *view)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(view);
    const struct hpu_request *request = answer->request;
    double ratio = 0;

    if (!fold || request->warmup != HPU_NONE || request->step || hpu_request_has_range(request))
        return;
    for (size_t i = 0; i < fold->ranks.count; i++) {
        const struct hpu_steps *steps = &fold->ranks.all[i].steps;
        const uint64_t first = steps->counters.first_inference;
        const struct hpu_summary_model *model =
            first && summary->models.count ? hpu_text_table_item(&summary->models, 1) : NULL;

        if (!model)
            ratio = HPU_MAX(ratio, first_step_ratio(steps));
        else if (model->latencies.sum > first)
            ratio = HPU_MAX(ratio, (double)first * (double)(model->latencies.count - 1) /
                                       (double)(model->latencies.sum - first));
    }
    hpu_answer_warn(
        answer, "warm-up", ratio > OUTLIER,
        "the first %s is an outlier, at %.1f times the mean of the rest; --warmup 1 leaves it out",
        summary->inferences ? "inference" : "step", ratio);
}

void hpu_summary_warn_of_model(struct hpu_answer *answer, const struct hpu_summary *summary,
                               const struct hpu_view *view)
{
    if (summary->inferences == 0 || hpu_span_time_type(view) != HPU_TYPE_CYCLES)
        return;
    if (summary->has_work)
        hpu_answer_warn(answer, "unreliable-latency", 1,
                        "the latency is unreliable: counting each operator's cycles slows the run");
    else
        hpu_answer_warn(
            answer, "unreliable-cycles", 1,
            "the total of cycles is unreliable: the run did not count them by operator");
}
