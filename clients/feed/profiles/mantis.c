/* The saved profiles of the mantis node profiler:
 *
 *     {RUN: {"nodes": {KEY: {"node_type": TYPE, "passes": {PASS: {"durations": [SECONDS]}}}}}}
 *
 * Each run is a stream, and the last takes the plain name. A run is therefore held back until the
 * next one begins, or the file ends. */
#include "clients/feed/profiles/chrome/disk_sort.h"
#include "clients/feed/profiles/profile.h"
#include "clients/feed/profiles/values.h"
#include "clients/feed/reader.h"

#define RUN_LIMIT 1000

struct mantis {
    struct hpu_profile *profile;
    struct hpu_json json;
    char run[HPU_STREAM_NAME_SIZE / 2 - 1];
    unsigned run_count;
    char first_run[HPU_STREAM_NAME_SIZE / 2 - 1];
    struct hpu_disk_sort calls; /* `value` is the duration. */
    struct hpu_by_name types;   /* Of each key: it may come after the durations. */
    struct hpu_sort_item call;  /* The key and the pass that are being read. */
};

/* Reads the value of an object's member. */
typedef int member_reader(struct mantis *mantis, struct hpu_text key, struct hpu_error *err);

static int read_object(struct mantis *mantis, member_reader *read, struct hpu_error *err)
{
    struct hpu_text key;

    if (!hpu_json_enter(&mantis->json, HPU_JSON_OBJECT))
        return 0;
    while (hpu_json_member(&mantis->json, &key))
        if (read(mantis, key, err) < 0)
            return -1;
    return 0;
}

static int skip(struct mantis *mantis)
{
    hpu_json_skip(&mantis->json);
    return 0;
}

static uint32_t label_of(struct mantis *mantis, struct hpu_text raw)
{
    return hpu_profile_label(mantis->profile, hpu_profile_unescape(mantis->profile, raw));
}

static int read_pass_member(struct mantis *mantis, struct hpu_text key, struct hpu_error *err)
{
    struct hpu_json *json = &mantis->json;

    if (!hpu_json_is(key, "durations"))
        return skip(mantis);
    if (!hpu_json_enter(json, HPU_JSON_ARRAY))
        return 0;
    while (hpu_json_item(json)) {
        uint64_t offset = hpu_json_offset(json);
        int64_t duration = -1;

        hpu_json_take_scaled(json, 9, &duration);
        if (!hpu_json_look(json)) /* The file is cut, perhaps inside this number. */
            continue;
        mantis->call.value = (uint64_t)duration;
        if (duration < 0)
            hpu_input_note(mantis->profile->input, "invalid-duration", 1, offset,
                           "a duration is left out: it is negative, too large or no number");
        else if (hpu_disk_sort_add(&mantis->calls, &mantis->call, err) < 0)
            return -1;
    }
    return 0;
}

static int read_pass(struct mantis *mantis, struct hpu_text key, struct hpu_error *err)
{
    mantis->call.category = label_of(mantis, key);
    return read_object(mantis, read_pass_member, err);
}

static int read_node_member(struct mantis *mantis, struct hpu_text key, struct hpu_error *err)
{
    if (hpu_json_is(key, "passes"))
        return read_object(mantis, read_pass, err);
    if (!hpu_json_is(key, "node_type"))
        return skip(mantis);
    if (hpu_json_string(&mantis->json, &key))
        *hpu_by_name(&mantis->types, mantis->call.name) = label_of(mantis, key);
    return 0;
}

static int read_node(struct mantis *mantis, struct hpu_text key, struct hpu_error *err)
{
    mantis->call.name =
        hpu_profile_name(mantis->profile, hpu_profile_unescape(mantis->profile, key));
    return read_object(mantis, read_node_member, err);
}

static int read_run_member(struct mantis *mantis, struct hpu_text key, struct hpu_error *err)
{
    return hpu_json_is(key, "nodes") ? read_object(mantis, read_node, err) : skip(mantis);
}

static int send_run(struct mantis *mantis, const char *part, struct hpu_error *err)
{
    struct hpu_sort_item call;
    int result = hpu_profile_begin(mantis->profile, HPU_RECORD_SPAN, part, err);

    while (result == 0 && (result = hpu_disk_sort_take(&mantis->calls, &call, err)) > 0) {
        struct hpu_span span = hpu_span_lasting(call.value);

        span.name = call.name;
        span.type = *hpu_by_name(&mantis->types, call.name);
        span.category = call.category;
        result = hpu_profile_send(mantis->profile, &span, err);
    }
    hpu_disk_sort_fini(&mantis->calls);
    hpu_by_name_fini(&mantis->types);
    return result < 0 ? -1 : hpu_profile_flush(mantis->profile, err);
}

/* Sends the previous run with the notes so far, which are about it. */
static int read_run(struct mantis *mantis, struct hpu_text key, struct hpu_error *err)
{
    struct hpu_input *input = mantis->profile->input;
    char name[sizeof mantis->run];

    hpu_text_copy(name, sizeof name, hpu_profile_unescape(mantis->profile, key));
    if (hpu_json_peek(&mantis->json) != HPU_JSON_OBJECT)
        return skip(mantis);
    if (mantis->run_count == RUN_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "more runs than the limit of %d", RUN_LIMIT);
    if (mantis->run_count++ > 0 &&
        (send_run(mantis, mantis->run, err) < 0 || hpu_input_send_notes(input, err) < 0))
        return -1;
    input->begun = false; /* This run's notes wait for its own stream. */
    memcpy(mantis->run, name, sizeof name);
    if (mantis->run_count == 1)
        memcpy(mantis->first_run, name, sizeof name);
    return read_object(mantis, read_run_member, err);
}

static int read_runs(struct mantis *mantis, struct hpu_error *err)
{
    if (read_object(mantis, read_run, err) < 0)
        return -1;
    if (mantis->run_count == 0)
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "not a profile of mantis: it has no run");
    hpu_json_expect_end(&mantis->json);
    if (mantis->run_count > 1)
        hpu_input_note(
            mantis->profile->input, "several-runs", 1, HPU_NONE,
            "it holds %u runs, and this stream is the last, \"%.60s\"; the others add their "
            "names to this one's, as in \".%.60s\", and 'streams' lists them",
            mantis->run_count, mantis->run, mantis->first_run);
    if (send_run(mantis, NULL, err) < 0)
        return -1;
    return hpu_json_finish(&mantis->json, mantis->profile->input, err);
}

static int read_file(struct hpu_input *input, struct hpu_error *err)
{
    struct mantis mantis = {.profile = hpu_profile_new(input)};

    hpu_json_init(&mantis.json, input->source);

    int result = read_runs(&mantis, err);
    hpu_json_fini(&mantis.json);
    hpu_disk_sort_fini(&mantis.calls);
    hpu_by_name_fini(&mantis.types);
    hpu_profile_free(mantis.profile);
    return result;
}

static bool detect(const struct hpu_source *head)
{
    return hpu_json_head_has(head, "name") && !hpu_json_head_has(head, "traceEvents") &&
           hpu_json_head_nests(head, 2, "nodes");
}

const struct hpu_reader hpu_mantis_reader = {"mantis", detect, read_file};
