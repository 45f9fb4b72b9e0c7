/* The lifetime statistics of a span stream, as they are stored. */
#include "daemon/spans/fold.h"

/* Version 2 added ranks, devices and bubbles, all at the ends of what version 1 has. Version 3
 * added timelines and collectives likewise. */
#define VERSION 3

/* These structures hold nothing but uint64_t, and are stored as arrays of them. */
#define WORDS(structure) (sizeof(structure) / sizeof(uint64_t))

static void pack_writer_texts(struct hpu_buf *buf, const struct hpu_writer_texts *writer_texts)
{
    size_t defined = 0;

    for (size_t id = 0; id < writer_texts->count; id++)
        defined += writer_texts->by_id[id].text != NULL;
    hpu_pack_array(buf, defined);
    for (size_t id = 0; id < writer_texts->count; id++) {
        if (!writer_texts->by_id[id].text)
            continue;
        hpu_pack_array(buf, 4);
        hpu_pack_uint(buf, id);
        hpu_pack_text(buf, hpu_text_of(writer_texts->by_id[id].text));
        hpu_pack_uint(buf, writer_texts->by_id[id].site.rank);
        hpu_pack_uint(buf, writer_texts->by_id[id].site.device);
    }
}

/* A group is these numbers, then its histogram, its detail, two more keys and its depths. */
enum {
    ROLE = HPU_TEXT_KEYS,
    SELF,
    GROUP_NUMBERS,
    HISTOGRAM = GROUP_NUMBERS,
    DETAIL,
    RANK,
    DEVICE,
    DEPTHS,
    GROUP_ITEMS
};
enum { TASK_WORDS_1 = 4, TASK_WORDS };

static void pack_group(struct hpu_buf *buf, const struct hpu_span_group *group)
{
    hpu_pack_array(buf, GROUP_ITEMS);
    for (enum hpu_span_key key = 0; key < HPU_TEXT_KEYS; key++)
        hpu_pack_uint(buf, group->keys[key]);
    hpu_pack_uint(buf, group->role);
    hpu_pack_uint(buf, group->self);
    hpu_histogram_pack(buf, &group->durations.histogram, group->durations.few);
    if (group->detail)
        hpu_pack_text(buf, hpu_text_of(group->detail));
    else
        hpu_pack_nil(buf);
    hpu_pack_uint(buf, group->keys[HPU_KEY_RANK]);
    hpu_pack_uint(buf, group->keys[HPU_KEY_DEVICE]);
    hpu_pack_uint(buf, group->depths);
}

static void pack_periods(struct hpu_buf *buf, const struct hpu_period_list *periods)
{
    hpu_pack_array(buf, periods->count);
    for (size_t i = 0; i < periods->count; i++)
        hpu_pack_uints(buf, (const uint64_t *)&periods->all[i], WORDS(struct hpu_period));
}

static void pack_steps(struct hpu_map map, const struct hpu_steps *steps)
{
    pack_periods(hpu_map_key(map, "steps"), &steps->steps);
    pack_periods(hpu_map_key(map, "epochs"), &steps->epochs);
    pack_periods(hpu_map_key(map, "timelines"), &steps->timelines);
    hpu_map_uint(map, "dropped_steps", steps->steps.dropped);
    hpu_map_uint(map, "dropped_epochs", steps->epochs.dropped);
    hpu_pack_uints(hpu_map_key(map, "whole"), (const uint64_t *)&steps->whole, WORDS(steps->whole));
    hpu_pack_uints(hpu_map_key(map, "counters"), (const uint64_t *)&steps->counters,
                   WORDS(steps->counters));
    hpu_pack_array(hpu_map_key(map, "tasks"), steps->task_count);
    for (size_t i = 0; i < steps->task_count; i++) {
        const struct hpu_task *task = &steps->tasks[i];

        hpu_pack_uints(
            map.buf,
            (uint64_t[]){task->start, task->end, task->step, task->communicates, task->receives},
            TASK_WORDS);
    }
}

void hpu_span_fold_pack(const struct hpu_span_fold *fold, struct hpu_buf *buf)
{
    const struct hpu_span_groups *groups = &fold->groups;
    struct hpu_map map = hpu_pack_map(buf);

    hpu_map_uint(map, "version", VERSION);
    pack_writer_texts(hpu_map_key(map, "ids"), &fold->writer_texts);
    hpu_pack_array(hpu_map_key(map, "names"), groups->names.count);
    for (uint32_t id = 1; id <= groups->names.count; id++)
        hpu_pack_text(buf, hpu_text_table_text(&groups->names, id));
    hpu_pack_array(hpu_map_key(map, "groups"), groups->count);
    for (size_t i = 0; i < groups->count; i++)
        pack_group(buf, &groups->all[i]);
    pack_steps(map, &fold->ranks.all->steps);
    hpu_map_uint(map, "refused", fold->ranks.refused);
    hpu_pack_array(hpu_map_key(map, "ranks"), fold->ranks.count - 1);
    for (size_t i = 1; i < fold->ranks.count; i++) {
        struct hpu_map rank = hpu_pack_map(buf);

        hpu_map_uint(rank, "rank", fold->ranks.all[i].rank - 1);
        pack_steps(rank, &fold->ranks.all[i].steps);
    }
}

/* Takes an array of `least` to `most` words, and leaves the rest alone. */
static bool unpack_words(const msgpack_object *array, void *words, size_t least, size_t most)
{
    return array && array->type == MSGPACK_OBJECT_ARRAY &&
           hpu_unpack_uints(array, words, HPU_MAX(least, HPU_MIN(most, array->via.array.size)));
}

static bool unpack_period(const msgpack_object *array, struct hpu_period *period)
{
    *period = (struct hpu_period){.bubble = HPU_NONE};
    if (!unpack_words(array, period, offsetof(struct hpu_period, bubble) / sizeof(uint64_t),
                      WORDS(*period)))
        return false;
    if (array->via.array.size <= offsetof(struct hpu_period, done) / sizeof(uint64_t)) {
        period->done = period->last;
        period->collectives = period->communication > 0;
        period->collective_time = period->communication;
    }
    return period->device <= HPU_SITE_LIMIT;
}

/* 0 if the array ends before it. */
static uint32_t later_number(const msgpack_object *array, size_t index)
{
    const msgpack_object_array *items = &array->via.array;

    return index < items->size && items->ptr[index].type == MSGPACK_OBJECT_POSITIVE_INTEGER
               ? (uint32_t)items->ptr[index].via.u64
               : 0;
}

/* NULL if it is not text. */
static const char *copy_text(const msgpack_object *item, char text[HPU_NAME_SIZE])
{
    if (item->type != MSGPACK_OBJECT_STR)
        return NULL;
    hpu_text_copy(text, HPU_NAME_SIZE, (struct hpu_text){item->via.str.ptr, item->via.str.size});
    return text;
}

static bool take_id(void *context, const msgpack_object *item)
{
    struct hpu_span_fold *fold = context;
    char text[HPU_NAME_SIZE];
    uint64_t id;

    if (!hpu_unpack_uints(item, &id, 1) || item->via.array.size < 2 ||
        !copy_text(&item->via.array.ptr[1], text))
        return false;
    hpu_writer_texts_define(&fold->writer_texts, id, hpu_text_of(text));
    hpu_writer_texts_place(&fold->writer_texts, id,
                           (struct hpu_site){later_number(item, 2), later_number(item, 3)});
    return true;
}

static bool take_name(void *context, const msgpack_object *item)
{
    struct hpu_span_fold *fold = context;
    size_t expected = HPU_POOLED_NAME + fold->groups.names.count + 1;
    char text[HPU_NAME_SIZE];

    return copy_text(item, text) && hpu_span_groups_key(&fold->groups, text, true) == expected;
}

static bool take_group(void *context, const msgpack_object *item)
{
    struct hpu_span_fold *fold = context;
    uint64_t numbers[GROUP_NUMBERS];
    uint32_t keys[HPU_SPAN_KEYS] = {0};
    char detail[HPU_NAME_SIZE];

    if (!hpu_unpack_uints(item, numbers, GROUP_NUMBERS) || item->via.array.size <= DETAIL)
        return false;
    for (enum hpu_span_key key = 0; key < HPU_TEXT_KEYS; key++) {
        if (numbers[key] > HPU_POOLED_NAME + fold->groups.names.count)
            return false;
        keys[key] = (uint32_t)numbers[key];
    }
    keys[HPU_KEY_RANK] = later_number(item, RANK);
    keys[HPU_KEY_DEVICE] = later_number(item, DEVICE);

    const msgpack_object *items = item->via.array.ptr;
    struct hpu_span_group *group = hpu_span_groups_append(
        &fold->groups, keys, (uint8_t)numbers[ROLE], copy_text(&items[DETAIL], detail));
    group->self = numbers[SELF];
    group->depths = item->via.array.size > DEPTHS ? later_number(item, DEPTHS) : UINT32_MAX;
    return hpu_sparse_histogram_unpack(&items[HISTOGRAM], &group->durations, &fold->groups.spent);
}

static bool take_period(struct hpu_period_list *periods, const msgpack_object *item)
{
    struct hpu_period period;

    return unpack_period(item, &period) && hpu_period_list_append(periods, &period);
}

static bool take_step(void *steps, const msgpack_object *item)
{
    return take_period(&((struct hpu_steps *)steps)->steps, item);
}

static bool take_epoch(void *steps, const msgpack_object *item)
{
    return take_period(&((struct hpu_steps *)steps)->epochs, item);
}

static bool take_timeline(void *steps, const msgpack_object *item)
{
    return take_period(&((struct hpu_steps *)steps)->timelines, item);
}

static bool take_task(void *context, const msgpack_object *item)
{
    struct hpu_steps *steps = context;
    uint64_t task[TASK_WORDS] = {0};

    if (!unpack_words(item, task, TASK_WORDS_1, TASK_WORDS) || task[2] >= steps->steps.count)
        return false;
    hpu_steps_append_task(steps, (struct hpu_task){.start = task[0],
                                                   .end = task[1],
                                                   .step = (uint32_t)task[2],
                                                   .communicates = task[3] != 0,
                                                   .receives = task[4] != 0});
    return true;
}

static int damaged(const char *key, struct hpu_error *err)
{
    return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "the span statistics have malformed '%s'", key);
}

static int unpack_list(const msgpack_object *map, const char *key,
                       bool (*take)(void *context, const msgpack_object *item), void *context,
                       struct hpu_error *err)
{
    msgpack_object_array items = {0};

    if (hpu_get_array(map, key, &items, err) < 0)
        return -1;
    for (size_t i = 0; i < items.size; i++)
        if (!take(context, &items.ptr[i]))
            return damaged(key, err);
    return 0;
}

static int unpack_steps(struct hpu_ranks *ranks, struct hpu_steps *steps, const msgpack_object *map,
                        struct hpu_error *err)
{
    if (unpack_list(map, "steps", take_step, steps, err) < 0 ||
        unpack_list(map, "epochs", take_epoch, steps, err) < 0 ||
        unpack_list(map, "timelines", take_timeline, steps, err) < 0 ||
        unpack_list(map, "tasks", take_task, steps, err) < 0)
        return -1;
    ranks->tasks += steps->task_count;
    if (!unpack_period(hpu_get(map, "whole"), &steps->whole) ||
        !unpack_words(hpu_get(map, "counters"), &steps->counters,
                      offsetof(struct hpu_step_counters, beside) / sizeof(uint64_t),
                      WORDS(steps->counters)))
        return damaged("counters", err);
    if (!hpu_get(map, "timelines"))
        steps->counters.outdated =
            steps->whole.tasks + steps->counters.other_tasks + steps->task_count;
    if (steps->whole.tasks == 0 && steps->task_count == 0)
        steps->whole.bubble = 0; /* Even version 1 tells that much. */
    if (hpu_get_uint(map, "dropped_steps", &steps->steps.dropped, err) < 0)
        return -1;
    return hpu_get_uint(map, "dropped_epochs", &steps->epochs.dropped, err);
}

static bool take_rank(void *context, const msgpack_object *item)
{
    struct hpu_ranks *ranks = context;
    struct hpu_error ignored;
    uint64_t number = HPU_NONE;

    if (item->type != MSGPACK_OBJECT_MAP || hpu_get_uint(item, "rank", &number, &ignored) < 0 ||
        hpu_site_field(number) <= ranks->all[ranks->count - 1].rank)
        return false;

    struct hpu_steps *steps = hpu_ranks_get(ranks, hpu_site_field(number));
    return steps && unpack_steps(ranks, steps, item, &ignored) == 0;
}

int hpu_span_fold_unpack(struct hpu_span_fold *fold, const msgpack_object *map,
                         struct hpu_error *err)
{
    uint64_t version = 0;

    if (hpu_get_uint(map, "version", &version, err) < 0)
        return -1;
    if (version > VERSION)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "its statistics are from a later release");
    if (unpack_list(map, "ids", take_id, fold, err) < 0)
        return -1;
    if (fold->only_writer_texts)
        return 0;
    if (unpack_list(map, "names", take_name, fold, err) < 0 ||
        unpack_list(map, "groups", take_group, fold, err) < 0 ||
        unpack_steps(&fold->ranks, &fold->ranks.all->steps, map, err) < 0 ||
        unpack_list(map, "ranks", take_rank, &fold->ranks, err) < 0)
        return -1;
    return hpu_get_uint(map, "refused", &fold->ranks.refused, err);
}
