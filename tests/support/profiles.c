#include "tests/support/profiles.h"

const char *spans_text(const char *path, const char *columns, const char *codes)
{
    yajl_val answer = QUERY("spans", "--file", path, "--unit", "ns", "--limit", "10000");
    struct hpu_buf out = {0};

    assert_same(warning_codes(answer), codes);
    for (size_t row = 0; row < row_count(answer); row++) {
        for (const char *at = columns; *at;) {
            int length = (int)strcspn(at, " ");

            hpu_buf_puts(&out, at > columns ? " " : row > 0 ? "; " : "");
            hpu_buf_puts(&out, scalar_text(cell(answer, row, text("%.*s", length, at))));
            at += length + (at[length] == ' ');
        }
    }
    hpu_buf_text(&out);
    return keep(out.data, free);
}

const char *spans_in(const char *content, const char *columns, const char *codes)
{
    return spans_text(write_json("profile", content), columns, codes);
}

const char *with_double_quotes(const char *json)
{
    char *copy = keep(hpu_strdup(json), free);

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

const char *write_json(const char *name, const char *json)
{
    return write_file(name, with_double_quotes(json), strlen(json));
}
