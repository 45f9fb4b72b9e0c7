#include "clients/feed/profiles/profile.h"

#include "clients/feed/json/json.h"

#define POOL_NAME "(other)"

struct hpu_profile *hpu_profile_new(struct hpu_input *input)
{
    struct hpu_profile *profile = hpu_alloc(1, sizeof *profile);

    profile->input = input;
    return profile;
}

void hpu_profile_free(struct hpu_profile *profile)
{
    hpu_text_table_fini(&profile->names);
    hpu_by_name_fini(&profile->defined);
    hpu_by_name_fini(&profile->ranks);
    hpu_by_name_fini(&profile->devices);
    hpu_buf_fini(&profile->unescaped);
    hpu_free(profile);
}

/* Whether it is ASCII that can be kept as it is, as nearly all names are. */
static bool is_plain(struct hpu_text text)
{
    size_t at = 0;

    while (at < text.size && (signed char)text.data[at] > 0)
        at++;
    return at == text.size && at < HPU_NAME_SIZE;
}

/* `shares` is how many times the limits the table may hold. */
static uint32_t intern(struct hpu_profile *profile, struct hpu_text text, unsigned shares)
{
    struct hpu_text_table *names = &profile->names;
    uint32_t id = hpu_text_table_find(names, text);
    char valid[HPU_NAME_SIZE];

    if (HPU_LIKELY(id) || text.size == 0)
        return id;

    const bool plain = is_plain(text);
    struct hpu_text kept =
        plain ? text : (struct hpu_text){valid, hpu_text_copy(valid, sizeof valid, text)};
    if (!plain && (kept.size != text.size || memcmp(valid, text.data, text.size) != 0)) {
        if (text.size < HPU_NAME_SIZE)
            hpu_input_note(profile->input, "bad-name", 1, HPU_NONE,
                           "\"%.60s\" is not valid UTF-8; its bad bytes are replaced", valid);
        if ((id = hpu_text_table_find(names, kept)))
            return id;
    }
    if (names->count < shares * HPU_PROFILE_NAME_LIMIT &&
        names->texts.size < shares * HPU_PROFILE_TEXT_LIMIT)
        return hpu_text_table_add(names, kept);
    hpu_input_note(profile->input, "names-pooled", 1, HPU_NONE,
                   "past %d distinct names, or %zu MiB of them, new ones count as " POOL_NAME,
                   HPU_PROFILE_NAME_LIMIT, HPU_PROFILE_TEXT_LIMIT / HPU_MIB);
    return hpu_text_table_intern(names, hpu_text_of(POOL_NAME));
}

_Static_assert(2 * HPU_PROFILE_NAME_LIMIT + 1 < 1 << 20, "the protocol's limit on ids");

uint32_t hpu_profile_name(struct hpu_profile *profile, struct hpu_text text)
{
    return intern(profile, text, 1);
}

uint32_t hpu_profile_label(struct hpu_profile *profile, struct hpu_text text)
{
    return intern(profile, text, 2);
}

void hpu_profile_place(struct hpu_profile *profile, uint32_t track, struct hpu_site site)
{
    *hpu_by_name(&profile->ranks, track) = site.rank;
    *hpu_by_name(&profile->devices, track) = site.device;
    *hpu_by_name(&profile->defined, track) = false; /* It may have gone out as a name. */
}

struct hpu_text hpu_profile_unescape(struct hpu_profile *profile, struct hpu_text raw)
{
    struct hpu_buf *out = &profile->unescaped;

    if (HPU_LIKELY(!memchr(raw.data, '\\', raw.size)))
        return raw;
    out->size = 0;
    if (!hpu_json_unescape(raw, out))
        hpu_input_note(profile->input, "bad-escape", 1, HPU_NONE,
                       "\"%.60s\" has an escape that JSON does not; it is kept as text",
                       hpu_buf_text(out));
    return hpu_text_in(out);
}

int hpu_profile_begin(struct hpu_profile *profile, enum hpu_record_type type, const char *part,
                      struct hpu_error *err)
{
    hpu_by_name_fini(&profile->defined);
    return hpu_input_begin(profile->input, (struct hpu_target){.type = type, .part = part}, err);
}

int hpu_profile_flush(struct hpu_profile *profile, struct hpu_error *err)
{
    size_t count = profile->batch_count;

    profile->batch_count = 0;
    return hpu_input_records(profile->input, profile->batch, count, err);
}

/* A mark overtakes the spans in the batch, which is harmless since an id keeps its text. */
HPU_INLINE int define(struct hpu_profile *profile, uint32_t id, struct hpu_error *err)
{
    if (id == 0)
        return 0;

    uint32_t *defined = hpu_by_name(&profile->defined, id);
    if (HPU_LIKELY(*defined))
        return 0;
    *defined = true;
    return hpu_input_mark(profile->input,
                          (struct hpu_mark){.kind = HPU_MARK_NAME,
                                            .text = hpu_text_table_text(&profile->names, id),
                                            .id = id,
                                            .site = {*hpu_by_name(&profile->ranks, id),
                                                     *hpu_by_name(&profile->devices, id)}},
                          err);
}

int hpu_profile_send(struct hpu_profile *profile, const struct hpu_span *span,
                     struct hpu_error *err)
{
    if (define(profile, span->name, err) < 0 || define(profile, span->type, err) < 0 ||
        define(profile, span->category, err) < 0 || define(profile, span->track, err) < 0 ||
        define(profile, span->detail, err) < 0)
        return -1;
    profile->batch[profile->batch_count++] = *span;
    return profile->batch_count == HPU_PROFILE_BATCH ? hpu_profile_flush(profile, err) : 0;
}
