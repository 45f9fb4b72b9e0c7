/* A value as people read it, in a table or in Markdown. */
#pragma once

#include "clients/common/render/render.h"

struct hpu_cell_form {
    enum hpu_column_type type;
    struct hpu_scale scale;
    unsigned decimals;
    bool bar; /* Beside a share. */
};

/* Raises the form's decimals to what this value needs, so that a column's points line up. */
void hpu_cell_fit(struct hpu_cell_form *form, const struct hpu_value *value);

/* Appends it, and returns its width on a terminal. */
size_t hpu_cell_put(struct hpu_buf *out, const struct hpu_style *style,
                    const struct hpu_cell_form *form, const struct hpu_value *value);
size_t hpu_cell_put_text(struct hpu_buf *out, const struct hpu_style *style, struct hpu_text text);
