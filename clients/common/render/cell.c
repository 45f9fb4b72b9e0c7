#include "clients/common/render/cell.h"

#include <math.h>
#include <time.h>

#include "clients/common/render/quote.h"

#define BAR_WIDTH 10
#define USUAL_DECIMALS 3
#define MOST_DECIMALS 9

void hpu_cell_fit(struct hpu_cell_form *form, const struct hpu_value *value)
{
    const struct hpu_scale *scale = &form->scale;
    const double size = fabs(hpu_scale_apply(scale, value));
    unsigned most = scale->decimals, decimals = HPU_MIN(most, USUAL_DECIMALS);

    if (value->kind == HPU_REAL && (scale->unit || size != floor(size))) {
        most = scale->unit ? most + 1 : MOST_DECIMALS;
        decimals = scale->unit ? HPU_MAX(decimals, 1) : USUAL_DECIMALS;
    }
    /* A small figure keeps two significant digits. */
    while (decimals < most && size > 0 && size * pow(10, decimals) < 10)
        decimals++;
    form->decimals = HPU_MAX(form->decimals, decimals);
}

static size_t width_since(const struct hpu_buf *out, size_t start)
{
    return hpu_terminal_width(
        (struct hpu_text){(const char *)out->data + start, out->size - start});
}

size_t hpu_cell_put_text(struct hpu_buf *out, const struct hpu_style *style, struct hpu_text text)
{
    const size_t start = out->size;

    hpu_buf_reserve(out, 1);
    (style->format == HPU_AS_MARKDOWN ? hpu_quote_markdown : hpu_quote_plain)(out, text);
    return width_since(out, start);
}

static size_t put_distribution(struct hpu_buf *out, const struct hpu_terminal *terminal,
                               struct hpu_text digits)
{
    for (size_t i = 0; i < digits.size; i++)
        hpu_buf_puts(out, hpu_terminal_level(terminal, (unsigned)(digits.data[i] - '0')));
    return digits.size;
}

static size_t put_share(struct hpu_buf *out, const struct hpu_terminal *terminal, double share,
                        bool bar)
{
    const size_t start = out->size;

    hpu_buf_printf(out, "%.2f%%", share * 100);
    if (bar) {
        hpu_buf_puts(out, " ");
        hpu_terminal_bar(terminal, out, share, BAR_WIDTH);
    }
    return width_since(out, start);
}

/* People read local time, to the millisecond. */
static size_t put_timestamp(struct hpu_buf *out, const struct hpu_style *style,
                            struct hpu_text text)
{
    char utc[HPU_TIMESTAMP_SIZE], local[2 * HPU_TIMESTAMP_SIZE];
    struct tm fields = {0};

    hpu_text_copy(utc, sizeof utc, text);

    const char *fraction = strptime(utc, "%Y-%m-%dT%H:%M:%S", &fields);
    if (!fraction || *fraction != '.')
        return hpu_cell_put_text(out, style, text);

    const time_t seconds = timegm(&fields);
    const size_t size =
        strftime(local, sizeof local, "%Y-%m-%d %H:%M:%S", localtime_r(&seconds, &fields));
    hpu_text_copy(local + size, sizeof ".000", hpu_text_of(fraction));
    return hpu_cell_put_text(out, style, hpu_text_of(local));
}

size_t hpu_cell_put(struct hpu_buf *out, const struct hpu_style *style,
                    const struct hpu_cell_form *form, const struct hpu_value *value)
{
    const size_t start = out->size;

    if (value->kind == HPU_TEXT && form->type == HPU_TYPE_TIMESTAMP)
        return put_timestamp(out, style, value->text);
    if (value->kind == HPU_TEXT)
        return form->type == HPU_TYPE_DISTRIBUTION
                   ? put_distribution(out, &style->terminal, value->text)
                   : hpu_cell_put_text(out, style, value->text);
    if (value->kind == HPU_NULL)
        hpu_buf_puts(out, "-");
    else if (value->kind == HPU_BOOL)
        hpu_buf_puts(out, value->boolean ? "yes" : "no");
    else if (form->type == HPU_TYPE_SHARE)
        return put_share(out, &style->terminal, hpu_value_number(value), form->bar);
    else
        hpu_scale_put_rounded(out, &form->scale, value, form->decimals);
    return out->size - start;
}
