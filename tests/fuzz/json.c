/* The scanner by itself: it must see the same values and faults however the bytes arrive. */
#include "clients/feed/json/json.h"
#include "tests/fuzz/fuzz.h"

static void walk(struct hpu_json *json, struct hpu_buf *out)
{
    enum hpu_json_type type = hpu_json_peek(json);
    struct hpu_text text;
    int64_t number = 0;

    if (type == HPU_JSON_ARRAY && hpu_json_enter(json, type)) {
        for (unsigned list = json->depth; hpu_json_element(json, list);)
            walk(json, out);
    } else if (type == HPU_JSON_OBJECT && hpu_json_enter(json, type)) {
        while (hpu_json_member(json, &text)) {
            hpu_json_unescape(text, out);
            if (text.size % 4 == 3)
                hpu_json_skip(json);
            else
                walk(json, out);
        }
    } else if (hpu_json_value(json, &text) != HPU_JSON_NOTHING) {
        hpu_json_unescape(text, out);
        hpu_json_scaled(text, 3, &number);
        hpu_buf_append(out, &number, sizeof number);
    }
}

static uint64_t scan(const uint8_t *data, size_t size, size_t step)
{
    struct hpu_source *source = hpu_source_of_memory(data, size, step);
    struct hpu_buf out = {0};
    struct hpu_json json;

    hpu_json_init(&json, source);
    while (hpu_json_element(&json, 0))
        walk(&json, &out);

    uint64_t digest = XXH3_64bits_withSeed(out.data, out.size, json.malformed * 8 + json.status);
    hpu_buf_fini(&out);
    hpu_json_fini(&json);
    hpu_source_close(source);
    return digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    assert(scan(data, size, SIZE_MAX) == scan(data, size, 1 + hpu_mix64(size) % 200));
    return 0;
}
