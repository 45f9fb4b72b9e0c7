#include "daemon/replay/span_filter.h"

#include "base/pattern.h"
#include "daemon/answer/query.h"

/* A verdict has a bit for each key that its text passes as, and these. */
#define JUDGED (1U << HPU_TEXT_KEYS)
#define COMMUNICATES (JUDGED << 1)

const char *const hpu_span_key_names[] = {"name", "type",   "category", "track",
                                          "rank", "device", "step",     NULL};

bool hpu_span_grouping_has(const struct hpu_span_grouping *grouping, enum hpu_span_key key)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->keys[i] == key)
            return true;
    return false;
}

unsigned hpu_span_grouping_bits(const struct hpu_span_grouping *grouping)
{
    unsigned bits = 0;

    for (size_t i = 0; i < grouping->count; i++)
        bits |= 1U << grouping->keys[i];
    return bits;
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
    hpu_free(list);
    return HPU_MIN(key, 0);
}

static const struct hpu_list *wanted(const struct hpu_request *request, enum hpu_span_key key)
{
    return (const struct hpu_list *[]){&request->names, &request->types, &request->categories,
                                       &request->tracks}[key];
}

bool hpu_request_filters_key(const struct hpu_request *request, enum hpu_span_key key)
{
    if (key >= HPU_TEXT_KEYS)
        return key != HPU_KEY_STEP &&
               (key == HPU_KEY_RANK ? request->rank : request->device) != HPU_NONE;
    return wanted(request, key)->count > 0 ||
           (key == HPU_KEY_NAME && request->name_patterns.count > 0) ||
           (key == HPU_KEY_CATEGORY && request->excluded_categories.count > 0);
}

bool hpu_request_filters_spans(const struct hpu_request *request)
{
    return request->names.count || request->types.count || request->categories.count ||
           request->tracks.count || request->excluded_categories.count ||
           request->name_patterns.count || (request->rank & request->device) != HPU_NONE;
}

/* An item may be a list joined by commas. Since a name may hold commas too, any run of its parts
 * matches. */
static bool lists(const struct hpu_list *list, const char *text, size_t size)
{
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

/* A category may itself be a list, as in Chrome's traces. */
static bool lists_category(const struct hpu_list *list, const char *text)
{
    for (const char *part = text; list->count > 0; part++) {
        part += strspn(part, " ");
        if (lists(list, part, strcspn(part, ",")))
            return true;
        if (!(part = strchr(part, ',')))
            break;
    }
    return lists(list, text, strlen(text));
}

static bool any_matches(const struct hpu_list *patterns, const char *text,
                        bool (*matches)(const char *pattern, const char *name))
{
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i], text))
            return true;
    return false;
}

/* A span that lacks the key matches the empty text. */
static bool passes(const struct hpu_request *request, enum hpu_span_key key, const char *text)
{
    const struct hpu_list *list = wanted(request, key);

    text = text ? text : "";
    if (key == HPU_KEY_CATEGORY)
        return (list->count == 0 || lists_category(list, text)) &&
               !lists_category(&request->excluded_categories, text);
    return !hpu_request_filters_key(request, key) || lists(list, text, strlen(text)) ||
           (key == HPU_KEY_NAME && any_matches(&request->name_patterns, text, hpu_pattern_matches));
}

static bool site_passes(const struct hpu_request *request, uint32_t rank_key, uint32_t device_key)
{
    return (request->rank == HPU_NONE || request->rank == hpu_key_number(rank_key)) &&
           (request->device == HPU_NONE || request->device == hpu_key_number(device_key));
}

static uint8_t verdict_on(const struct hpu_request *request, struct hpu_writer_text *known)
{
    if (known->verdict)
        return known->verdict;

    unsigned verdict = JUDGED;
    for (enum hpu_span_key key = 0; key < HPU_TEXT_KEYS; key++)
        verdict |= (unsigned)passes(request, key, known->text) << key;
    if (any_matches(&request->communication, known->text, hpu_pattern_matches_kernel))
        verdict |= COMMUNICATES;
    return known->verdict = (uint8_t)verdict;
}

bool hpu_span_communicates(const struct hpu_request *request,
                           const struct hpu_writer_texts *writer_texts, const struct hpu_span *span)
{
    struct hpu_writer_text *known = hpu_writer_texts_find(writer_texts, span->name);

    return known && verdict_on(request, known) & COMMUNICATES;
}

bool hpu_span_passes(const struct hpu_request *request, const struct hpu_writer_texts *writer_texts,
                     const struct hpu_span *span)
{
    const struct hpu_site site = hpu_writer_texts_site(writer_texts, span->track);

    for (enum hpu_span_key key = 0; key < HPU_TEXT_KEYS; key++) {
        if (!hpu_request_filters_key(request, key))
            continue;

        uint32_t id = hpu_span_id(span, key);
        struct hpu_writer_text *known = hpu_writer_texts_find(writer_texts, id);
        if (known ? !(verdict_on(request, known) >> key & 1)
                  : !passes(request, key, hpu_writer_texts_text(writer_texts, id)))
            return false;
    }
    return site_passes(request, hpu_key_of_site(site.rank), hpu_key_of_site(site.device));
}

bool hpu_span_group_passes(const struct hpu_request *request, const struct hpu_span_groups *groups,
                           const struct hpu_span_group *group)
{
    for (enum hpu_span_key key = 0; key < HPU_TEXT_KEYS; key++)
        if (hpu_request_filters_key(request, key) &&
            !passes(request, key, hpu_span_groups_text(groups, group->keys[key])))
            return false;
    return site_passes(request, group->keys[HPU_KEY_RANK], group->keys[HPU_KEY_DEVICE]);
}

bool hpu_span_role_counts(const struct hpu_request *request, unsigned role, bool in_cycles)
{
    if (role == HPU_SPAN_WORK)
        return true;
    if (role == HPU_SPAN_MODEL && in_cycles)
        return false; /* It is in another unit. */
    return request->names.count > 0 || (role == HPU_SPAN_SUMMARY && request->tracks.count > 0);
}
