/* Writes an answer in one of the output formats as it arrives, in constant memory. */
#pragma once

#include "clients/common/render/scale.h"
#include "clients/common/render/terminal.h"
#include "clients/common/result.h"

enum hpu_output { HPU_AS_TABLE, HPU_AS_JSON, HPU_AS_CSV, HPU_AS_MARKDOWN, HPU_AS_ARRAYS };

struct hpu_style {
    enum hpu_output format;
    enum hpu_time_unit unit;
    const char *section; /* Show this table alone. May be NULL. */
    bool raw_text;       /* CSV has no guard against spreadsheets' formulas. */
    struct hpu_terminal terminal;
};

hpu_parser hpu_parse_output_format; /* enum hpu_output */
hpu_parser hpu_parse_time_unit;     /* enum hpu_time_unit */

/* Rows for a program's table of options. */
/* clang-format off */
#define HPU_STYLE_OPTIONS(style) \
    HPU_OPTION("format", "FORMAT", hpu_parse_output_format, &(style)->format, \
     "table (default), json, csv or markdown"), \
    HPU_OPTION("unit", "UNIT", hpu_parse_time_unit, &(style)->unit, "cycles, ns, us (default), ms or s"), \
    HPU_OPTION("raw-text", NULL, hpu_parse_flag, &(style)->raw_text, \
     "in CSV, put no apostrophe before text that looks like a formula")
/* clang-format on */

struct hpu_renderer;

/* A receiver whose context is a renderer. A command that makes its own table calls it directly. */
extern const struct hpu_receiver hpu_render_receiver;

/* In place of a descriptor: all stays in hpu_render_output, and no warning is logged. */
#define HPU_RENDER_IN_MEMORY (-1)

/* `fd` is borrowed. Once nobody reads it, rows fail and hpu_render_abandoned says so. */
struct hpu_renderer *hpu_render_new(const struct hpu_style *style, int fd);
/* Ends the output after a whole answer, and logs its warnings. */
int hpu_render_finish(struct hpu_renderer *renderer, struct hpu_error *err);
void hpu_render_free(struct hpu_renderer *renderer);

bool hpu_render_abandoned(const struct hpu_renderer *renderer);
struct hpu_buf *hpu_render_output(struct hpu_renderer *renderer);

/* Renders an answer that is already in memory. A reader that has left is no failure. */
int hpu_render_result(const struct hpu_style *style, int fd, const struct hpu_result *result,
                      struct hpu_error *err);
