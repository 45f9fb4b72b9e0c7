/* Kernels made from one template share hundreds of bytes. So a name keeps its start, and then the
 * places where it parts from its two neighbours in sorted order. If two still look alike, the later
 * gains a number. Widths are counted in bytes, which are never fewer than the columns they take. */
#include "clients/common/render/shorten.h"

#include <ctype.h>

#define NAME_LIMIT 65536 /* A longer listing forgets the earlier ones. */
#define LEAD_IN 8        /* How far back from a difference its word may start. */

static size_t character_start(struct hpu_text text, size_t at)
{
    while (at > 0 && at < text.size && (text.data[at] & 0xc0) == 0x80)
        at--;
    return HPU_MIN(at, text.size);
}

static size_t word_start(struct hpu_text text, size_t at, size_t most)
{
    size_t start = at;

    while (start > 0 && at - start < most && isalnum((unsigned char)text.data[start - 1]))
        start--;
    return character_start(text, start);
}

/* `first` and `second` are places to show, in order. */
static void cut(const struct hpu_shortener *shortener, struct hpu_buf *out, struct hpu_text name,
                size_t first, size_t second, size_t width)
{
    const char *gap = shortener->utf8 ? "…" : "~";
    const size_t piece = (width - 3) / 3;
    const size_t places[] = {0, word_start(name, first, HPU_MIN(piece / 2, LEAD_IN)),
                             word_start(name, second, HPU_MIN(piece / 2, LEAD_IN))};
    size_t done = 0, room = width - 1;

    for (size_t i = 0; i < HPU_COUNT(places); i++) {
        const size_t from = HPU_MAX(places[i], done);
        size_t later = 0;

        for (size_t next = i + 1; next < HPU_COUNT(places); next++)
            later += places[next] != places[next - 1];
        if (room == 0)
            break;
        if (from > done) {
            hpu_buf_puts(out, gap);
            room--;
        }

        const size_t size = room - HPU_MIN(room, later * (piece + 1));
        done = HPU_MAX(from, character_start(name, from + size));
        hpu_buf_append(out, name.data + from, done - from);
        room -= done - from;
    }
    hpu_buf_puts(out, done < name.size ? gap : "");
}

static uint32_t show(struct hpu_shortener *shortener, struct hpu_text name, size_t first,
                     size_t second)
{
    struct hpu_buf text = {0};

    cut(shortener, &text, name, first, second, shortener->width);
    for (uint32_t number = shortener->shown.count + 1;
         hpu_text_table_find(&shortener->shown, hpu_text_in(&text)); number++) {
        text.size = 0;
        cut(shortener, &text, name, first, second, shortener->width - strlen("#65536"));
        hpu_buf_printf(&text, "#%u", number);
    }

    const uint32_t id = hpu_text_table_add(&shortener->shown, hpu_text_in(&text));
    hpu_buf_fini(&text);
    return id;
}

static bool fits(const struct hpu_shortener *shortener, struct hpu_text name)
{
    return name.size <= shortener->width || hpu_terminal_width(name) <= shortener->width;
}

void hpu_shortener_init(struct hpu_shortener *shortener, size_t width, bool utf8)
{
    *shortener = (struct hpu_shortener){
        .width = width, .utf8 = utf8, .names = {.item_size = sizeof(uint32_t)}};
}

void hpu_shortener_add(struct hpu_shortener *shortener, struct hpu_text name)
{
    if (!fits(shortener, name))
        hpu_text_table_intern(&shortener->names, name);
}

static int compare_names(const void *a, const void *b, void *names)
{
    return strcmp(hpu_text_table_text(names, *(const uint32_t *)a).data,
                  hpu_text_table_text(names, *(const uint32_t *)b).data);
}

static size_t shared_bytes(struct hpu_text a, struct hpu_text b)
{
    size_t count = 0;

    while (count < a.size && count < b.size && a.data[count] == b.data[count])
        count++;
    return count;
}

void hpu_shortener_settle(struct hpu_shortener *shortener)
{
    struct hpu_text_table *names = &shortener->names;
    uint32_t *order =
        hpu_alloc(names->count + 2, sizeof *order); /* With the empty text at each end. */

    for (uint32_t id = 1; id <= names->count; id++)
        order[id] = id;
    qsort_r(order + 1, names->count, sizeof *order, compare_names, names);
    for (size_t i = 1; i <= names->count; i++) {
        const struct hpu_text name = hpu_text_table_text(names, order[i]);
        const size_t before = shared_bytes(name, hpu_text_table_text(names, order[i - 1]));
        const size_t after = shared_bytes(name, hpu_text_table_text(names, order[i + 1]));

        *(uint32_t *)hpu_text_table_item(names, order[i]) =
            show(shortener, name, HPU_MIN(before, after), HPU_MAX(before, after));
    }
    hpu_free(order);
}

struct hpu_text hpu_shorten(struct hpu_shortener *shortener, struct hpu_text name)
{
    if (fits(shortener, name))
        return name;
    if (shortener->names.count == NAME_LIMIT)
        hpu_shortener_fini(shortener);

    uint32_t *id = hpu_text_table_get(&shortener->names, name, UINT32_MAX);
    if (!*id)
        *id = show(shortener, name, 0, name.size - shortener->width / 3 + LEAD_IN / 2);
    return hpu_text_table_text(&shortener->shown, *id);
}

void hpu_shortener_fini(struct hpu_shortener *shortener)
{
    hpu_text_table_fini(&shortener->names);
    hpu_text_table_fini(&shortener->shown);
}
