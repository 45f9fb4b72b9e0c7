/* QNN's layers JSON: {"latency": MILLISECONDS, "layers": {NAME: {"latency": CYCLES, ...}}}. */
#include "clients/feed/profiles/profile.h"
#include "clients/feed/profiles/values.h"
#include "clients/feed/reader.h"

struct layers {
    struct hpu_profile *profile;
    struct hpu_json json;
    struct hpu_buf detail;
};

static void append(struct layers *layers, struct hpu_text text)
{
    if (layers->detail.size < HPU_NAME_SIZE)
        hpu_buf_append(&layers->detail, text.data, text.size);
}

static void append_key(struct layers *layers, struct hpu_text key)
{
    append(layers, hpu_profile_unescape(layers->profile, key));
    append(layers, hpu_text_of("="));
}

/* Without spaces, so that ", " parts only the layer's own fields: [1,56,56,48]. */
static void append_value(struct layers *layers)
{
    struct hpu_json *json = &layers->json;
    enum hpu_json_type type = hpu_json_peek(json);
    bool is_array = type == HPU_JSON_ARRAY;
    struct hpu_text text;

    if (type < HPU_JSON_ARRAY) {
        hpu_json_value(json, &text);
        append(layers, hpu_profile_unescape(layers->profile, text));
        return;
    }
    append(layers, hpu_text_of(is_array ? "[" : "{"));
    hpu_json_enter(json, type);
    for (size_t i = 0; is_array ? hpu_json_item(json) : hpu_json_member(json, &text); i++) {
        append(layers, hpu_text_of(i > 0 ? "," : ""));
        if (!is_array)
            append_key(layers, text);
        append_value(layers);
    }
    append(layers, hpu_text_of(is_array ? "]" : "}"));
}

static uint32_t name_of(struct layers *layers, struct hpu_text raw)
{
    return hpu_profile_name(layers->profile, hpu_profile_unescape(layers->profile, raw));
}

/* `name` is 0 for a layer in an array. */
static int read_layer(struct layers *layers, uint32_t name, struct hpu_error *err)
{
    struct hpu_json *json = &layers->json;
    uint64_t offset = hpu_json_offset(json);
    bool entered = hpu_json_enter(json, HPU_JSON_OBJECT);
    int64_t cycles = -1;
    struct hpu_text key;

    layers->detail.size = 0;
    while (entered && hpu_json_member(json, &key)) {
        if (hpu_json_is(key, "latency")) {
            hpu_json_take_scaled(json, 0, &cycles);
        } else if (hpu_json_is(key, "name")) {
            if (hpu_json_string(json, &key) && !name)
                name = name_of(layers, key);
        } else {
            append(layers, hpu_text_of(layers->detail.size ? ", " : ""));
            append_key(layers, key);
            append_value(layers);
        }
    }
    if (!hpu_json_ok(json))
        return 0;
    if (cycles < 0) {
        hpu_input_note(layers->profile->input, "invalid-layer", 1, offset,
                       "layer \"%.60s\" is left out: its latency is missing or no count of cycles",
                       hpu_text_table_text(&layers->profile->names, name).data);
        return 0;
    }

    struct hpu_span span = hpu_span_lasting((uint64_t)cycles);
    span.name = name;
    span.detail = hpu_profile_name(layers->profile, hpu_text_of(hpu_buf_text(&layers->detail)));
    return hpu_profile_send(layers->profile, &span, err);
}

static int read_layers(struct layers *layers, struct hpu_error *err)
{
    struct hpu_json *json = &layers->json;
    bool is_array = hpu_json_peek(json) == HPU_JSON_ARRAY;
    struct hpu_text key = hpu_text_of("");

    if (!hpu_json_enter(json, is_array ? HPU_JSON_ARRAY : HPU_JSON_OBJECT))
        return 0;
    while (is_array ? hpu_json_item(json) : hpu_json_member(json, &key))
        if (read_layer(layers, name_of(layers, key), err) < 0)
            return -1;
    return 0;
}

static int read_model(struct layers *layers, struct hpu_error *err)
{
    struct hpu_json *json = &layers->json;
    struct hpu_profile *profile = layers->profile;
    int64_t latency_ns = -1;
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "not QNN's layers: it is no JSON object");
    if (hpu_profile_begin(profile, HPU_RECORD_CYCLE_SPAN, NULL, err) < 0)
        return -1;
    while (hpu_json_member(json, &key))
        if (hpu_json_is(key, "latency"))
            hpu_json_take_scaled(json, 6, &latency_ns);
        else if (!hpu_json_is(key, "layers"))
            hpu_json_skip(json);
        else if (read_layers(layers, err) < 0)
            return -1;
    hpu_json_expect_end(json);

    struct hpu_span model = hpu_span_lasting((uint64_t)latency_ns);
    model.name = hpu_profile_label(profile, hpu_text_of("model"));
    model.role = HPU_SPAN_MODEL;
    if (latency_ns < 0)
        hpu_input_note(profile->input, "no-latency", 1, HPU_NONE,
                       "the model's latency is missing or no number of milliseconds");
    else if (hpu_profile_send(profile, &model, err) < 0)
        return -1;
    return hpu_profile_flush(profile, err) < 0 ? -1 : hpu_json_finish(json, profile->input, err);
}

static int read_file(struct hpu_input *input, struct hpu_error *err)
{
    struct layers layers = {.profile = hpu_profile_new(input)};

    hpu_json_init(&layers.json, input->source);

    int result = read_model(&layers, err);
    hpu_json_fini(&layers.json);
    hpu_buf_fini(&layers.detail);
    hpu_profile_free(layers.profile);
    return result;
}

static bool detect(const struct hpu_source *head)
{
    return hpu_json_head_has(head, "latency") && hpu_json_head_nests(head, 1, "layers");
}

const struct hpu_reader hpu_qnn_layers_reader = {"qnn-layers", detect, read_file};
