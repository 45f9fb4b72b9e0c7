#include "daemon/replay/span_filter.h"

#include "daemon/answer/query.h"

/* A verdict has a bit for each key that its text passes as, and this. */
#define JUDGED (1U << HPU_SPAN_KEYS)

const char *const hpu_span_key_names[] = {"name", "type", "category", "track", NULL};

bool hpu_span_grouping_has(const struct hpu_span_grouping *grouping, enum hpu_span_key key)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->keys[i] == key)
            return true;
    return false;
}

int hpu_span_grouping_parse(const char *by, struct hpu_span_grouping *grouping,
                            struct hpu_error *err)
{
    char *list = hpu_strdup(by ? by : "name"), *rest = list;
    int key = 0;

    grouping->count = 0;
    while (rest && key >= 0) {
        rest += strspn(rest, " ");
        key = hpu_query_choice("--by", strsep(&rest, ","), hpu_span_key_names, err);
        if (key >= 0 && !hpu_span_grouping_has(grouping, (enum hpu_span_key)key))
            grouping->keys[grouping->count++] = (enum hpu_span_key)key;
    }
    free(list);
    return HPU_MIN(key, 0);
}

static const struct hpu_list *wanted(const struct hpu_request *request, enum hpu_span_key key)
{
    return (const struct hpu_list *[]){&request->names, &request->types, &request->categories,
                                       &request->tracks}[key];
}

bool hpu_request_filters_key(const struct hpu_request *request, enum hpu_span_key key)
{
    return wanted(request, key)->count > 0 ||
           (key == HPU_KEY_CATEGORY && request->excluded_categories.count > 0);
}

bool hpu_request_filters_spans(const struct hpu_request *request)
{
    return request->names.count || request->types.count || request->categories.count ||
           request->tracks.count || request->excluded_categories.count;
}

/* An item may be a list joined by commas. Since a name may hold commas too, any run of its parts
 * matches. */
static bool lists(const struct hpu_list *list, const char *text)
{
    size_t size = strlen(text);

    for (size_t i = 0; i < list->count; i++) {
        for (const char *part = list->items[i];; part++) {
            if (strncmp(part, text, size) == 0 && (part[size] == ',' || !part[size]))
                return true;
            if (!(part = strchr(part, ',')))
                break;
        }
    }
    return false;
}

/* A span that lacks the key matches the empty text. */
static bool passes(const struct hpu_request *request, enum hpu_span_key key, const char *text)
{
    text = text ? text : "";
    return (wanted(request, key)->count == 0 || lists(wanted(request, key), text)) &&
           (key != HPU_KEY_CATEGORY || !lists(&request->excluded_categories, text));
}

static uint8_t judge(const struct hpu_request *request, const char *text)
{
    unsigned verdict = JUDGED;

    for (enum hpu_span_key key = 0; key < HPU_SPAN_KEYS; key++)
        verdict |= (unsigned)passes(request, key, text) << key;
    return (uint8_t)verdict;
}

bool hpu_span_passes(const struct hpu_request *request, const struct hpu_writer_texts *writer_texts,
                     const struct hpu_span *span)
{
    for (enum hpu_span_key key = 0; key < HPU_SPAN_KEYS; key++) {
        if (!hpu_request_filters_key(request, key))
            continue;

        uint32_t id = hpu_span_id(span, key);
        struct hpu_writer_text *known = hpu_writer_texts_find(writer_texts, id);
        if (known && !known->verdict)
            known->verdict = judge(request, known->text);
        if (known ? !(known->verdict >> key & 1)
                  : !passes(request, key, hpu_writer_texts_text(writer_texts, id)))
            return false;
    }
    return true;
}

bool hpu_span_group_passes(const struct hpu_request *request, const struct hpu_span_groups *groups,
                           const struct hpu_span_group *group)
{
    for (enum hpu_span_key key = 0; key < HPU_SPAN_KEYS; key++)
        if (hpu_request_filters_key(request, key) &&
            !passes(request, key, hpu_span_groups_text(groups, group->keys[key])))
            return false;
    return true;
}

bool hpu_span_role_counts(const struct hpu_request *request, unsigned role, bool in_cycles)
{
    if (role == HPU_SPAN_WORK)
        return true;
    if (role == HPU_SPAN_MODEL && in_cycles)
        return false; /* It is in another unit. */
    return request->names.count > 0 || (role == HPU_SPAN_SUMMARY && request->tracks.count > 0);
}
