#include "clients/query/report/causes.h"

#include "clients/query/export/numbering.h"

static const char *const cause_names[] = {"full", "flush", "timeout"};

enum { SIZE, CAUSE, LATENCY, SERVICE, TIMEOUT_LOST };
static const char *const columns[] = {"size", "cause", "latency", "service", "timeout_lost", NULL};

struct group {
    uint64_t size, cause; /* Its key. */
    uint64_t count, min, max, sum, service, serviced, timeout_lost;
};

struct groups {
    struct hpu_text_table keys;
    struct group *all;
    size_t capacity;
};

static int add_batch(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct groups *groups = context;
    struct group key = {hpu_cell_count(&cells[SIZE]), .min = UINT64_MAX};
    const size_t fresh = groups->keys.count;

    (void)err;
    while (key.cause < HPU_COUNT(cause_names) &&
           !hpu_text_is(hpu_cell_text(&cells[CAUSE]), cause_names[key.cause]))
        key.cause++;
    if (key.cause == HPU_COUNT(cause_names) || cells[LATENCY].kind != HPU_UINT)
        return 0;
    groups->all = hpu_grow(groups->all, &groups->capacity, fresh + 1, sizeof key);
    groups->all[fresh] = key;

    struct group *group = &groups->all[hpu_number_of(
        &groups->keys, (struct hpu_text){(const char *)&key, offsetof(struct group, count)})];
    group->count++;
    group->min = HPU_MIN(group->min, cells[LATENCY].uint);
    group->max = HPU_MAX(group->max, cells[LATENCY].uint);
    group->sum += cells[LATENCY].uint;
    group->service += hpu_cell_count(&cells[SERVICE]);
    group->serviced += cells[SERVICE].kind == HPU_UINT;
    group->timeout_lost += hpu_cell_count(&cells[TIMEOUT_LOST]);
    return 0;
}

static int compare(const void *left, const void *right)
{
    const struct group *a = left, *b = right;

    return a->size != b->size ? (a->size < b->size ? -1 : 1) : (int)a->cause - (int)b->cause;
}

int hpu_causes_tabulate(struct hpu_export *job, struct hpu_result *result, struct hpu_error *err)
{
    static const struct hpu_export_listing listing = {"batches", columns,
                                                      .receiver.row = add_batch};
    static const struct hpu_heading heading = {.columns = {{"batch_size", HPU_TYPE_INTEGER},
                                                           {"cause", HPU_TYPE_TEXT},
                                                           {"count", HPU_TYPE_INTEGER},
                                                           {"min", HPU_TYPE_CYCLES},
                                                           {"avg", HPU_TYPE_CYCLES},
                                                           {"max", HPU_TYPE_CYCLES},
                                                           {"sum", HPU_TYPE_CYCLES},
                                                           {"service_avg", HPU_TYPE_CYCLES},
                                                           {"timeout_lost", HPU_TYPE_CYCLES}},
                                               .column_count = 9};
    struct groups groups = {0};
    int status = hpu_export_list(job, job->source->streams, &listing, &groups, err);

    if (status == 0)
        status = hpu_result_receiver.heading(result, &heading, err);
    if (groups.all)
        qsort(groups.all, groups.keys.count, sizeof *groups.all, compare);
    for (size_t i = 0; status == 0 && groups.all && i < groups.keys.count; i++) {
        const struct group *group = &groups.all[i];
        const struct hpu_value cells[] = {
            hpu_uint(group->size),
            hpu_string(cause_names[group->cause]),
            hpu_uint(group->count),
            hpu_uint(group->min),
            hpu_ratio(group->sum, group->count),
            hpu_uint(group->max),
            hpu_uint(group->sum),
            hpu_ratio(group->service, group->serviced),
            hpu_uint(group->timeout_lost),
        };

        status = hpu_result_receiver.row(result, cells, err);
    }
    hpu_text_table_fini(&groups.keys);
    free(groups.all);
    return status;
}
