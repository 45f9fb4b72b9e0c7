#include "hpu/program/preamble.h"

#include <ctype.h>
#include <strings.h>

#define LARGEST_VALUE 31

/* What follows the comment's mark, or NULL if the line is no comment. */
static const char *comment_of(const char *line)
{
    line += strspn(line, " ");
    return *line == ';' || *line == '#' ? line + strspn(line, ";# ") : NULL;
}

/* Blanks in `text` do not count, nor does letter case. */
static bool reads(const char *text, const char *expected)
{
    for (;; text++, expected++) {
        text += strspn(text, " ");
        if (tolower((unsigned char)*text) != *expected || !*text)
            return !*text && !*expected;
    }
}

bool hpu_preamble_starts(const char *line)
{
    const char *comment = comment_of(line);

    return comment && reads(comment, "!preamble{");
}

static int parse_values(const char *rest, uint8_t values[HPU_LUT_ENTRIES])
{
    for (size_t i = 0; i < HPU_LUT_ENTRIES; i++) {
        rest += strspn(rest, " ");
        if (*rest++ != (i == 0 ? '[' : ','))
            return -1;

        char *end;
        const long value = strtol(rest, &end, 10);
        if (end == rest || value < 0 || value > LARGEST_VALUE)
            return -1;
        values[i] = (uint8_t)value;
        rest = end;
    }
    return reads(rest, "]") ? 0 : -1;
}

static int add_table(struct hpu_own_luts *luts, const char *line, struct hpu_error *err)
{
    struct hpu_own_lut table = {0};

    line += strncasecmp(line, "Pbs", 3) == 0 ? 3 : 0;

    const struct hpu_text name = {.data = line, .size = strcspn(line, ": ")};
    const char *colon = line + name.size + strspn(line + name.size, " ");
    if (name.size == 0 || name.size >= sizeof table.name || *colon != ':' ||
        parse_values(colon + 1, table.values) < 0)
        return hpu_fail(err,
                        "a table of the preamble is a name, a colon, and %d values from 0 to "
                        "%d, as in Name: [0,1,...]",
                        HPU_LUT_ENTRIES, LARGEST_VALUE);
    memcpy(table.name, name.data, name.size);
    if (hpu_own_lut_named(luts, name) >= 0)
        return hpu_fail(err, "the preamble has the table %s twice", table.name);
    if (luts->count == HPU_MOST_OWN_LUTS)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "the preamble has more than %d tables",
                           HPU_MOST_OWN_LUTS);
    HPU_APPEND(luts->items, luts->count, luts->capacity, table);
    return 0;
}

int hpu_preamble_add_line(struct hpu_preamble *preamble, const char *line, struct hpu_error *err)
{
    const char *comment = comment_of(line);

    if (reads(line, ""))
        return 0;
    if (!comment)
        return hpu_fail(err, "the preamble must end, with '; }', before the first instruction");
    if (!preamble->open && preamble->text.size > 0)
        return hpu_fail(err, "this is a second preamble");
    hpu_buf_printf(&preamble->text, "%s\n", line + strspn(line, " "));
    preamble->open = *comment != '}';
    if (*comment == '[')
        preamble->in_luts = reads(comment, "[lut]");
    else if (preamble->open && preamble->in_luts && *comment)
        return add_table(&preamble->luts, comment, err);
    return 0;
}

void hpu_preamble_fini(struct hpu_preamble *preamble)
{
    hpu_buf_fini(&preamble->text);
    hpu_free(preamble->luts.items);
    *preamble = (struct hpu_preamble){0};
}
