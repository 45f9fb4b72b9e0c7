/* Long names, cut to fit a terminal such that those which differ still do. */
#pragma once

#include "base/text_table.h"
#include "clients/common/render/render.h"

struct hpu_shortener {
    size_t width; /* At least 24. */
    bool utf8;
    struct hpu_text_table names, shown; /* Each name's item is its id in `shown`. */
};

void hpu_shortener_init(struct hpu_shortener *shortener, size_t width, bool utf8);

/* First gives it the names that will stand together; */
void hpu_shortener_add(struct hpu_shortener *shortener, struct hpu_text name);
void hpu_shortener_settle(struct hpu_shortener *shortener);
/* then asks for any name. The result is valid until the next call. */
struct hpu_text hpu_shorten(struct hpu_shortener *shortener, struct hpu_text name);
void hpu_shortener_fini(struct hpu_shortener *shortener);
