#include "base/json_writer.h"

#include "tests/support/answer.h"

SUITE(json_writer);

static const char *written(enum hpu_json_layout layout, bool with_break)
{
    struct hpu_buf out = {0};
    struct hpu_json_writer json = {.out = &out, .layout = layout};

    hpu_json_open_object(&json, NULL);
    hpu_json_open_array(&json, "a");
    hpu_json_close(&json);
    if (with_break)
        hpu_json_break(&json, 1);
    hpu_json_put_key(&json, hpu_text_of("\"</\xff\n"));
    hpu_json_open_array(&json, NULL);
    hpu_json_put_uint(&json, NULL, UINT64_MAX);
    hpu_json_put_string(&json, NULL, NULL);
    hpu_json_open_object(&json, NULL);
    hpu_json_put_bool(&json, "b", false);
    hpu_json_close_to(&json, 0);
    hpu_buf_text(&out);
    return keep(out.data, free);
}

#define KEY "\"\\\"\\u003c/\\ufffd\\n\""

Test(json_writer, punctuates_each_layout_and_escapes_keys)
{
    assert_same(written(HPU_JSON_COMPACT, false),
                "{\"a\":[]," KEY ":[18446744073709551615,null,{\"b\":false}]}");
    assert_same(written(HPU_JSON_SPACED, true),
                "{\"a\": [],\n " KEY ": [18446744073709551615, null, {\"b\": false}]}");
    assert_same(written(HPU_JSON_INDENTED, false),
                "\n{\n  \"a\": [],\n  " KEY ": [\n    18446744073709551615,\n    null,\n"
                "    {\n      \"b\": false\n    }\n  ]\n}");
}
