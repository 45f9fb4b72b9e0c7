#include "clients/feed/profiles/values.h"

#include "proto/mark.h"

static void append_bounded(struct hpu_buf *out, struct hpu_text text)
{
    if (out->size < HPU_NAME_SIZE)
        hpu_buf_append(out, text.data, text.size);
}

void hpu_json_take_printed(struct hpu_json *json, struct hpu_buf *out)
{
    const enum hpu_json_type type = hpu_json_peek(json);
    const bool is_array = type == HPU_JSON_ARRAY;
    struct hpu_text text = {0};

    if (type < HPU_JSON_ARRAY) {
        if (hpu_json_value(json, &text) != HPU_JSON_NOTHING)
            append_bounded(out, text);
        return;
    }
    if (!hpu_json_enter(json, type))
        return;
    append_bounded(out, hpu_text_of(is_array ? "[" : "{"));
    for (const char *comma = ""; is_array ? hpu_json_item(json) : hpu_json_member(json, &text);
         comma = ", ") {
        append_bounded(out, hpu_text_of(comma));
        if (!is_array) {
            append_bounded(out, text);
            append_bounded(out, hpu_text_of(": "));
        }
        hpu_json_take_printed(json, out);
    }
    append_bounded(out, hpu_text_of(is_array ? "]" : "}"));
}

bool hpu_json_take_scaled(struct hpu_json *json, int scale, int64_t *out)
{
    struct hpu_text text;

    hpu_json_value(json, &text);
    return hpu_json_scaled(text, scale, out);
}

static bool nests(struct hpu_json *json, unsigned depth, const char *wanted)
{
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return false;
    while (hpu_json_member(json, &key)) {
        if (depth > 1 ? nests(json, depth - 1, wanted)
                      : hpu_json_is(key, wanted) && hpu_json_peek(json) >= HPU_JSON_ARRAY)
            return true;
        if (depth == 1)
            hpu_json_skip(json);
    }
    return false;
}

bool hpu_json_head_nests(const struct hpu_source *head, unsigned depth, const char *key)
{
    struct hpu_source *copy = hpu_source_of_memory(head->data, head->size, SIZE_MAX);
    struct hpu_json json;

    hpu_json_init(&json, copy);

    bool found = hpu_json_peek(&json) == HPU_JSON_OBJECT && nests(&json, depth, key);
    hpu_json_fini(&json);
    hpu_source_close(copy);
    return found;
}
