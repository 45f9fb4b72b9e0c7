#include "proto/request.h"

#include "proto/message.h"

/* A key has the name of its field. */
#define KEY(member, type_, ...)                                     \
    {                                                               \
        .name = #member, .type = HPU_##type_##_KEY,                 \
        .offset = offsetof(struct hpu_request, member), __VA_ARGS__ \
    }
#define PARAM(at, member, type, option, argument, parse, help)                                    \
    {                                                                                             \
#member, HPU_##type##_KEY, offsetof(struct hpu_request, params.member), option, argument, \
            help                                                                                  \
    }

const struct hpu_key hpu_keys[] = {
    KEY(streams, LIST, "stream", "NAME", "the stream (default: the one last written)"),
    KEY(iop, COUNT, "iop", "N", "only this IOp, counted from 0"),
    KEY(since_wall_ns, COUNT, "since", "WHEN",
        "from 03:00, yesterday, a date, an age (10m) or @CYCLES"),
    KEY(until_wall_ns, COUNT, "until", "WHEN", "up to such a moment"),
    KEY(since_time, COUNT, "since"),
    KEY(until_time, COUNT, "until"),
    KEY(until_record, COUNT, "until"),
    KEY(loaded, FLAG, "since"),
    KEY(since_age_ns, COUNT, "since"),
    KEY(until_age_ns, COUNT, "until"),
    KEY(batch_size, COUNT, "batch-size", "N", "by PBS batch size; with N, that size alone"),
    KEY(names, LIST, "name", "NAME", "only spans of this name (repeatable)"),
    KEY(name_patterns, LIST, "name-like", "PATTERN", "only names such as 'nccl*' (repeatable)"),
    KEY(types, LIST, "type", "TYPE", "only this type (repeatable)"),
    KEY(categories, LIST, "category", "NAME", "only this category (repeatable)"),
    KEY(tracks, LIST, "track", "NAME", "only this track (repeatable)"),
    KEY(excluded_categories, LIST, "exclude-category", "NAME",
        "leave this category out (repeatable)"),
    KEY(rank, COUNT, "rank", "N", "only this rank of a distributed job"),
    KEY(device, COUNT, "device", "N", "only work on this device"),
    KEY(warmup, COUNT, "warmup", "N", "leave out the first N steps or inferences"),
    KEY(step, TEXT, "step", "STEP",
        "only steps or inferences A..B; for history, a row's time, as in 1h"),
    KEY(communication, LIST, "communication", "PATTERN",
        "device tasks so named communicate (repeatable)"),
    KEY(by, TEXT, "by", "KEYS", "what to group by"),
    KEY(app, TEXT, "app", "STREAM", "lay the idle time against these spans; with --file, a file"),
    KEY(stage, TEXT, "stage", "STAGE", "retire (default), issue or refill"),
    KEY(details, FLAG, "details", NULL, "show more of each row"),
    KEY(distribution, FLAG, .help = "add a column that draws the distribution"),
    KEY(brief, FLAG, .help = "leave out what is kept only for scripts"),
    KEY(section, TEXT, "section", "NAME", "show only this table of the answer"),
    KEY(sort, TEXT, "sort", "COLUMN", "order by it: numbers descending, text ascending"),
    KEY(reverse, FLAG, "reverse", NULL, "turn the order round"),
    KEY(limit, COUNT, "limit", "N", "show at most N rows"),
    KEY(columns, TEXT, "columns", "NAMES", "show only these columns, as in iop,span"),
    KEY(min_avg_ns, COUNT, "min-avg", "TIME", "hide rows whose average is below this"),
    KEY(min_avg_cycles, COUNT, "min-avg"),
    KEY(min_avg_bare, REAL, "min-avg"),
    KEY(fail_above, REAL, "fail-above", "PERCENT",
        "exit 3 if something is slower by more, as in 2%"),
    KEY(gate, FLAG, "fail-above"),
    KEY(on, TEXT, "on", "FIGURE", "what is compared and judged: p50, p90, p99 or max"),
    KEY(pair, TEXT, "pair", "HOW", "how IOps are paired: kind (default) or order"),
    KEY(strict, FLAG, "strict", NULL,
        "exit 3 if a baseline's group is absent, or an IOp incomplete"),
    KEY(allow_unjudged, FLAG, "allow-unjudged", NULL,
        "only warn if a baseline's group is absent; do not exit 1"),
    KEY(min_change_ns, COUNT, "min-change", "TIME",
        "a growth of less, as in 10us or 500cycles, is no regression"),
    KEY(min_change_cycles, COUNT, "min-change"),
    KEY(split_wall_ns, COUNT, "split", "WHEN", "compare one stream before and after this moment"),
    KEY(split_time, COUNT, "split"),
    KEY(split_age_ns, COUNT, "split"),
    KEY(fingerprint, TEXT, .help = "the fingerprint that gets the label"),
    KEY(label, TEXT, .help = "its name"),
    KEY(shapes, LIST, .help = "programs to name, each as FINGERPRINT FAMILY NAME"),
    KEY(remove, LIST, .help = "names or fingerprints to forget"),
    KEY(board, TEXT, "board", "NAME", "the streams or files are a cluster; explain this board"),
    KEY(link_delay, COUNT, "link-delay", "CYCLES",
        "the most from a NOTIFY to the end of its wait (default 60000)"),
    KEY(start_skew, COUNT, "start-skew", "CYCLES",
        "idle boards start an IOp at most this far apart"),
    HPU_PARAMS_ROWS(PARAM, ),
    HPU_PBS_MODE_ROW(PARAM, ),
    KEY(retime, FLAG, "freq-mhz"),
    KEY(chunks, FLAG, .help = "send the rows as chunks of columns"),
    KEY(nth_clock, COUNT, NULL),
    {.name = NULL},
};

hpu_parser *hpu_key_parser(const struct hpu_key *key)
{
    static hpu_parser *const parsers[] = {
        [HPU_TEXT_KEY] = hpu_parse_text,         [HPU_LIST_KEY] = hpu_parse_list,
        [HPU_COUNT_KEY] = hpu_parse_count,       [HPU_POSITIVE_KEY] = hpu_parse_positive,
        [HPU_REAL_KEY] = hpu_parse_number,       [HPU_FLAG_KEY] = hpu_parse_flag,
        [HPU_PBS_MODE_KEY] = hpu_parse_pbs_mode,
    };

    return parsers[key->type];
}

void hpu_request_init(struct hpu_request *request, const char *command)
{
    *request = (struct hpu_request){.command = command};
    for (const struct hpu_key *key = hpu_keys; key->name; key++)
        if (key->type == HPU_COUNT_KEY)
            *(uint64_t *)((char *)request + key->offset) = HPU_NONE;
}

void hpu_request_fini(struct hpu_request *request)
{
    hpu_free(request->storage);
    request->storage = NULL;
}

bool hpu_request_sets(const struct hpu_request *request, const struct hpu_key *key)
{
    const void *value = (const char *)request + key->offset;

    switch (key->type) {
    case HPU_TEXT_KEY:
        return *(const char *const *)value && **(const char *const *)value;
    case HPU_LIST_KEY:
        return ((const struct hpu_list *)value)->count > 0;
    case HPU_REAL_KEY:
        return *(const double *)value != 0;
    case HPU_FLAG_KEY:
        return *(const bool *)value;
    case HPU_PBS_MODE_KEY:
        return request->params.pbs_mode != 0;
    default:
        return *(const uint64_t *)value != (key->type == HPU_COUNT_KEY ? HPU_NONE : 0);
    }
}

static void pack_field(struct hpu_map map, const struct hpu_key *key, const void *value)
{
    const struct hpu_list *list = value;

    if (key->type == HPU_TEXT_KEY) {
        hpu_map_text(map, key->name, *(const char *const *)value);
    } else if (key->type == HPU_REAL_KEY) {
        hpu_pack_double(hpu_map_key(map, key->name), *(const double *)value);
    } else if (key->type == HPU_FLAG_KEY) {
        hpu_map_bool(map, key->name, true);
    } else if (key->type == HPU_PBS_MODE_KEY) {
        hpu_map_text(map, key->name, hpu_pbs_mode_name(*(const enum hpu_pbs_mode *)value));
    } else if (key->type == HPU_LIST_KEY) {
        hpu_pack_array(hpu_map_key(map, key->name), list->count);
        for (size_t i = 0; i < list->count; i++)
            hpu_pack_text(map.buf, hpu_text_of(list->items[i]));
    } else {
        hpu_map_uint(map, key->name, *(const uint64_t *)value);
    }
}

void hpu_request_pack(struct hpu_buf *buf, const struct hpu_request *request)
{
    struct hpu_map message = hpu_message_begin(buf, "query");

    hpu_map_text(message, "command", request->command);
    for (const struct hpu_key *key = hpu_keys; key->name; key++)
        if (hpu_request_sets(request, key))
            pack_field(message, key, (const char *)request + key->offset);
    hpu_message_end(message);
}

/* Making text valid can triple it; its header in the message pays for the terminator. */
#define WORST_GROWTH 3

static int keep_text(const msgpack_object *value, const char *key, char **storage, const char **out,
                     struct hpu_error *err)
{
    if (value->type != MSGPACK_OBJECT_STR)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "'%s' must hold text", key);

    struct hpu_text text = {value->via.str.ptr, value->via.str.size};
    *out = *storage;
    *storage += hpu_text_copy(*storage, WORST_GROWTH * text.size + 1, text) + 1;
    return 0;
}

static int keep_list(const msgpack_object *map, const char *key, char **storage,
                     struct hpu_list *list, struct hpu_error *err)
{
    msgpack_object_array array = {0};

    if (hpu_get_array(map, key, &array, err) < 0)
        return -1;
    if (array.size > HPU_LIST_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "more than %d %s", HPU_LIST_LIMIT, key);
    for (; list->count < array.size; list->count++)
        if (keep_text(&array.ptr[list->count], key, storage, &list->items[list->count], err) < 0)
            return -1;
    return 0;
}

static int unpack_field(const msgpack_object *map, const struct hpu_key *key, char **storage,
                        void *target, struct hpu_error *err)
{
    const msgpack_object *value = hpu_get(map, key->name);

    switch (key->type) {
    case HPU_TEXT_KEY:
        return value ? keep_text(value, key->name, storage, target, err) : 0;
    case HPU_LIST_KEY:
        return keep_list(map, key->name, storage, target, err);
    case HPU_REAL_KEY:
        return hpu_get_double(map, key->name, target, err);
    case HPU_FLAG_KEY:
        return hpu_get_bool(map, key->name, target, err);
    case HPU_PBS_MODE_KEY:
        return hpu_pbs_mode_unpack(map, target, err);
    default:
        return hpu_get_uint(map, key->name, target, err);
    }
}

int hpu_request_unpack(const msgpack_object *map, size_t message_size, struct hpu_request *request,
                       struct hpu_error *err)
{
    const msgpack_object *command = hpu_get(map, "command");

    hpu_request_init(request, NULL);
    request->storage = hpu_alloc(message_size, WORST_GROWTH);

    char *storage = request->storage;
    if (!command)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "a query needs a 'command'");
    if (keep_text(command, "command", &storage, &request->command, err) < 0)
        return -1;
    for (const struct hpu_key *key = hpu_keys; key->name; key++)
        if (unpack_field(map, key, &storage, (char *)request + key->offset, err) < 0)
            return -1;
    return hpu_params_check(&request->params, err);
}

bool hpu_request_has_range(const struct hpu_request *request)
{
    return (request->iop & request->since_wall_ns & request->until_wall_ns & request->since_time &
            request->until_time & request->until_record) != HPU_NONE ||
           hpu_request_splits(request);
}

int hpu_parse_list(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_list *list = target;

    if (list->count == HPU_LIST_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "given more than %d times", HPU_LIST_LIMIT);
    list->items[list->count++] = text;
    return 0;
}
