/* The lifetime statistics of a span stream, as they are stored. */
#include "daemon/spans/fold.h"

#define VERSION 1

/* These structures hold nothing but uint64_t, and are stored as arrays of them. */
#define WORDS(structure) (sizeof(structure) / sizeof(uint64_t))

static void pack_words(struct hpu_buf *buf, const void *words, size_t count)
{
    hpu_pack_array(buf, count);
    for (size_t i = 0; i < count; i++)
        hpu_pack_uint(buf, ((const uint64_t *)words)[i]);
}

static void pack_writer_texts(struct hpu_buf *buf, const struct hpu_writer_texts *writer_texts)
{
    size_t defined = 0;

    for (size_t id = 0; id < writer_texts->count; id++)
        defined += writer_texts->by_id[id].text != NULL;
    hpu_pack_array(buf, defined);
    for (size_t id = 0; id < writer_texts->count; id++) {
        if (!writer_texts->by_id[id].text)
            continue;
        hpu_pack_array(buf, 2);
        hpu_pack_uint(buf, id);
        hpu_pack_text(buf, hpu_text_of(writer_texts->by_id[id].text));
    }
}

/* A group is these numbers, then its histogram and its detail. */
enum { ROLE = HPU_SPAN_KEYS, SELF, GROUP_NUMBERS, HISTOGRAM = GROUP_NUMBERS, DETAIL, GROUP_ITEMS };

static void pack_group(struct hpu_buf *buf, const struct hpu_span_group *group)
{
    hpu_pack_array(buf, GROUP_ITEMS);
    for (enum hpu_span_key key = 0; key < HPU_SPAN_KEYS; key++)
        hpu_pack_uint(buf, group->keys[key]);
    hpu_pack_uint(buf, group->role);
    hpu_pack_uint(buf, group->self);
    hpu_sparse_histogram_pack(buf, &group->durations);
    if (group->detail)
        hpu_pack_text(buf, hpu_text_of(group->detail));
    else
        hpu_pack_nil(buf);
}

static void pack_periods(struct hpu_buf *buf, const struct hpu_periods *periods)
{
    hpu_pack_array(buf, periods->count);
    for (size_t i = 0; i < periods->count; i++)
        pack_words(buf, &periods->all[i], WORDS(struct hpu_period));
}

static void pack_steps(struct hpu_map map, const struct hpu_steps *steps)
{
    pack_periods(hpu_map_key(map, "steps"), &steps->steps);
    pack_periods(hpu_map_key(map, "epochs"), &steps->epochs);
    hpu_map_uint(map, "dropped_steps", steps->steps.dropped);
    hpu_map_uint(map, "dropped_epochs", steps->epochs.dropped);
    pack_words(hpu_map_key(map, "whole"), &steps->whole, WORDS(steps->whole));
    pack_words(hpu_map_key(map, "counters"), &steps->counters, WORDS(steps->counters));
    hpu_pack_array(hpu_map_key(map, "tasks"), steps->task_count);
    for (size_t i = 0; i < steps->task_count; i++) {
        const struct hpu_task *task = &steps->tasks[i];

        pack_words(map.buf, (uint64_t[]){task->start, task->end, task->step, task->communicates},
                   4);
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
    pack_steps(map, &fold->steps);
}

/* NULL if it is not text. */
static const char *copy_text(const msgpack_object *item, char text[HPU_NAME_SIZE])
{
    if (item->type != MSGPACK_OBJECT_STR)
        return NULL;
    hpu_text_copy(text, HPU_NAME_SIZE, (struct hpu_text){item->via.str.ptr, item->via.str.size});
    return text;
}

static bool take_id(struct hpu_span_fold *fold, const msgpack_object *item)
{
    char text[HPU_NAME_SIZE];
    uint64_t id;

    if (!hpu_unpack_uints(item, &id, 1) || item->via.array.size < 2 ||
        !copy_text(&item->via.array.ptr[1], text))
        return false;
    hpu_writer_texts_define(&fold->writer_texts, id, hpu_text_of(text));
    return true;
}

static bool take_name(struct hpu_span_fold *fold, const msgpack_object *item)
{
    size_t expected = HPU_POOLED_NAME + fold->groups.names.count + 1;
    char text[HPU_NAME_SIZE];

    return copy_text(item, text) && hpu_span_groups_key(&fold->groups, text, true) == expected;
}

static bool take_group(struct hpu_span_fold *fold, const msgpack_object *item)
{
    uint64_t numbers[GROUP_NUMBERS];
    uint32_t keys[HPU_SPAN_KEYS];
    char detail[HPU_NAME_SIZE];

    if (!hpu_unpack_uints(item, numbers, GROUP_NUMBERS) || item->via.array.size < GROUP_ITEMS)
        return false;
    for (enum hpu_span_key key = 0; key < HPU_SPAN_KEYS; key++) {
        if (numbers[key] > HPU_POOLED_NAME + fold->groups.names.count)
            return false;
        keys[key] = (uint32_t)numbers[key];
    }

    const msgpack_object *items = item->via.array.ptr;
    struct hpu_span_group *group = hpu_span_groups_append(
        &fold->groups, keys, (uint8_t)numbers[ROLE], copy_text(&items[DETAIL], detail));
    group->self = numbers[SELF];
    return hpu_sparse_histogram_unpack(&items[HISTOGRAM], &group->durations, &fold->groups.spent);
}

static bool take_period(struct hpu_periods *periods, const msgpack_object *item)
{
    struct hpu_period period;

    return hpu_unpack_uints(item, (uint64_t *)&period, WORDS(period)) &&
           hpu_periods_append(periods, &period);
}

static bool take_step(struct hpu_span_fold *fold, const msgpack_object *item)
{
    return take_period(&fold->steps.steps, item);
}

static bool take_epoch(struct hpu_span_fold *fold, const msgpack_object *item)
{
    return take_period(&fold->steps.epochs, item);
}

static bool take_task(struct hpu_span_fold *fold, const msgpack_object *item)
{
    uint64_t task[4];

    if (!hpu_unpack_uints(item, task, 4) || task[2] >= fold->steps.steps.count)
        return false;
    hpu_steps_append_task(&fold->steps,
                          (struct hpu_task){task[0], task[1], (uint32_t)task[2], task[3] != 0});
    return true;
}

static int damaged(const char *key, struct hpu_error *err)
{
    return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "the span statistics have malformed '%s'", key);
}

static int unpack_counters(struct hpu_steps *steps, const msgpack_object *map,
                           struct hpu_error *err)
{
    if (!hpu_unpack_uints(hpu_get(map, "whole"), (uint64_t *)&steps->whole, WORDS(steps->whole)) ||
        !hpu_unpack_uints(hpu_get(map, "counters"), (uint64_t *)&steps->counters,
                          WORDS(steps->counters)))
        return damaged("counters", err);
    if (hpu_get_uint(map, "dropped_steps", &steps->steps.dropped, err) < 0)
        return -1;
    return hpu_get_uint(map, "dropped_epochs", &steps->epochs.dropped, err);
}

int hpu_span_fold_unpack(struct hpu_span_fold *fold, const msgpack_object *map,
                         struct hpu_error *err)
{
    static const struct {
        const char *key;
        bool (*take)(struct hpu_span_fold *fold, const msgpack_object *item);
    } lists[] = {{"ids", take_id},     {"names", take_name},   {"groups", take_group},
                 {"steps", take_step}, {"epochs", take_epoch}, {"tasks", take_task}};
    uint64_t version = 0;

    if (hpu_get_uint(map, "version", &version, err) < 0)
        return -1;
    if (version > VERSION)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "its statistics are from a later release");
    for (size_t list = 0; list < (fold->only_writer_texts ? 1 : HPU_COUNT(lists)); list++) {
        msgpack_object_array items = {0};

        if (hpu_get_array(map, lists[list].key, &items, err) < 0)
            return -1;
        for (size_t i = 0; i < items.size; i++)
            if (!lists[list].take(fold, &items.ptr[i]))
                return damaged(lists[list].key, err);
    }
    return unpack_counters(&fold->steps, map, err);
}
