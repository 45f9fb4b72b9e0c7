#include "clients/query/cli/stream_names.h"

#define NAME_SIZE 120

static struct hpu_text path_text(const char *path)
{
    struct hpu_text text = hpu_text_of(strcmp(path, "-") == 0 ? "stdin" : path);

    while (text.size > 1 && text.data[text.size - 1] == '/')
        text.size--;
    while (text.size > 2 && memcmp(text.data, "./", 2) == 0)
        text = (struct hpu_text){text.data + 2, text.size - 2};
    return text;
}

static struct hpu_text after(struct hpu_text text, size_t count)
{
    return (struct hpu_text){text.data + count, text.size - count};
}

static struct hpu_text base_name(struct hpu_text path)
{
    const char *slash = memrchr(path.data, '/', path.size - 1);

    return slash ? after(path, (size_t)(slash + 1 - path.data)) : path;
}

/* How many bytes all texts share at one end, up to a separator, such that none is left empty. */
static size_t shared(const struct hpu_text *texts, size_t count, bool at_end,
                     const char *separators)
{
    size_t length = 0;

    for (size_t at = 0;; at++) {
        char common = '\0';

        for (size_t i = 0; i < count; i++) {
            if (at + 1 >= texts[i].size)
                return length;

            const char c = texts[i].data[at_end ? texts[i].size - 1 - at : at];
            if (i > 0 && c != common)
                return length;
            common = c;
        }
        if (strchr(separators, common))
            length = at + 1;
    }
}

static void trim_shared(struct hpu_text *texts, size_t count)
{
    const size_t head = shared(texts, count, false, "/_- ");

    for (size_t i = 0; i < count; i++)
        texts[i] = after(texts[i], head);

    const size_t tail = shared(texts, count, true, "/_-. ");
    for (size_t i = 0; i < count; i++)
        texts[i].size -= tail;
}

/* What follows the pattern in the directory or, failing that, in the file's name. Where the
 * pattern comes again it turns into an underscore. Appends nothing if it is absent. */
static void put_after_pattern(struct hpu_buf *out, struct hpu_text path, const char *pattern)
{
    const size_t length = strlen(pattern);
    const char *found = memmem(path.data, path.size, pattern, length);

    if (!found)
        return;

    struct hpu_text rest = after(path, (size_t)(found - path.data) + length);
    const char *end = memrchr(rest.data, '/', rest.size);
    if (end || (end = memrchr(rest.data, '.', rest.size)))
        rest.size = (size_t)(end - rest.data);
    while ((found = memmem(rest.data, rest.size, pattern, length))) {
        hpu_buf_append(out, rest.data, (size_t)(found - rest.data));
        hpu_buf_puts(out, "_");
        rest = after(rest, (size_t)(found - rest.data) + length);
    }
    hpu_buf_append(out, rest.data, rest.size);
}

static bool is_taken(const char *name, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

static char *unique_name(struct hpu_text wanted, char *const *names, size_t count, bool *numbered)
{
    struct hpu_buf printable = {0};
    char stem[NAME_SIZE];

    hpu_text_escape(&printable, wanted);
    hpu_text_copy(stem, sizeof stem, hpu_text_of(hpu_buf_text(&printable)));
    hpu_buf_fini(&printable);

    char *name = hpu_strdup(stem);
    *numbered = is_taken(name, names, count);
    for (unsigned number = 2; is_taken(name, names, count); number++) {
        hpu_free(name);
        name = hpu_format("%s#%u", stem, number);
    }
    return name;
}

size_t hpu_name_files(const struct hpu_list *paths, const char *pattern, char **names)
{
    struct hpu_text ids[HPU_LIST_LIMIT];
    bool alike = true;
    size_t repeated = 0;

    for (size_t i = 0; i < paths->count; i++) {
        ids[i] = path_text(paths->items[i]);
        alike &= strcmp(paths->items[i], paths->items[0]) == 0;
    }
    if (!alike)
        trim_shared(ids, paths->count);
    for (size_t i = 0; i < paths->count; i++) {
        struct hpu_text id = alike ? base_name(ids[i]) : ids[i];
        struct hpu_buf matched = {0};

        if (pattern)
            put_after_pattern(&matched, path_text(paths->items[i]), pattern);
        if (matched.size > 0)
            id = hpu_text_in(&matched);

        bool numbered;
        names[i] = unique_name(id, names, i, &numbered);
        if (numbered && !repeated && !alike)
            repeated = i;
        hpu_buf_fini(&matched);
    }
    return repeated;
}
