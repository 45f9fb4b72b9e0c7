#include <ctype.h>
#include <strings.h>

#include "base/sort.h"
#include "base/text_table.h"
#include "clients/feed/listing.h"
#include "clients/feed/profiles/folder/folder.h"

#define STAMP_DIGITS 14 /* msprof's time of export: 20250102030405. */
#define SLICE "_slice_"

/* What a file's name says of it. */
struct title {
    struct hpu_member *member;
    char stem[NAME_MAX + 1]; /* Without extensions, time of export and slice. */
    char tag[NAME_MAX + 1];  /* That without the vendor's word: the same for all files of a run. */
    uint64_t stamp, slice;   /* The second is its number plus one. */
    unsigned form;           /* Of one run's files of a kind, the least is read; 0 if unknown. */
    unsigned version;        /* Among different runs that have one name, from the newest. */
};

static const struct {
    const char *word;
    unsigned form;
} words[] = {{"kernel_details", 1}, {"trace_view", 1}, {"op_summary", 2}, {"msprof", 2}};

static uint64_t cut_number(char *from, const char *digits)
{
    char *end;
    const uint64_t number = strtoull(digits, &end, 10);

    memmove(from, end, strlen(end) + 1);
    return number;
}

static void cut_extension(char *name, const char *extension)
{
    char *dot = strrchr(name, '.');

    if (dot && strcasecmp(dot, extension) == 0)
        *dot = '\0';
}

static void read_title(struct title *title, struct hpu_member *member)
{
    static const char *const extensions[] = {".gz", ".zst", ".json", ".csv"};
    char *stem = title->stem, *at;

    title->member = member;
    memccpy(stem, member->name, '\0', NAME_MAX);
    for (size_t i = 0; i < HPU_COUNT(extensions); i++)
        cut_extension(stem, extensions[i]);
    if ((at = strstr(stem, SLICE)) && isdigit((unsigned char)at[strlen(SLICE)]))
        title->slice = cut_number(at, at + strlen(SLICE)) + 1;
    for (size_t i = 0; !title->form && i < HPU_COUNT(words); i++) {
        const char *word = strstr(stem, words[i].word);

        if (!word)
            continue;
        title->form = words[i].form;
        if ((at = strrchr(word, '_')) && strspn(at + 1, "0123456789") == STAMP_DIGITS)
            title->stamp = cut_number(at, at + 1);

        /* Older msprof adds the numbers of the device, the model and the iteration. */
        const char *rest = word + strlen(words[i].word);
        const bool numbers = title->form == 2 && !rest[strspn(rest, "0123456789_")];
        stpcpy(mempcpy(title->tag, stem, (size_t)(word - stem)), numbers ? "" : rest);
    }
    if (!title->form)
        memcpy(title->tag, stem, sizeof title->tag);
    member->of_ascend = title->form || member->kind == HPU_KERNEL_TABLE;
}

static int compare_homes(const struct title *a, const struct title *b)
{
    return hpu_text_compare_natural((struct hpu_text){a->member->path, a->member->home},
                                    (struct hpu_text){b->member->path, b->member->home});
}

/* Within a home: by name, and the newest export of each first. */
static int compare_titles(const void *left, const void *right)
{
    const struct title *a = left, *b = right;
    int order = compare_homes(a, b);

    order = order ? order : hpu_text_compare_natural(hpu_text_of(a->stem), hpu_text_of(b->stem));
    order = order ? order : strcmp(a->stem, b->stem);
    order = order ? order : HPU_ORDER(a->slice, b->slice);
    order = order ? order : HPU_ORDER(b->stamp, a->stamp);
    return order ? order : strcmp(a->member->path, b->member->path);
}

/* An export's folder holds one run, so there a name with another time is the same run again.
 * Elsewhere only the content can tell. */
static void pass_over_repeats(struct title *titles, size_t count)
{
    for (size_t i = 1, kept = 0; i < count; i++) {
        struct title *title = &titles[i];
        const struct title *newer = &titles[kept];
        struct hpu_member *member = title->member;
        const bool namesakes =
            strcmp(title->stem, newer->stem) == 0 && member->kind == newer->member->kind;

        if (namesakes && title->slice && !newer->slice)
            member->passed = HPU_PASS_PART;
        else if (!namesakes || title->slice != newer->slice || !(title->form || title->slice))
            kept = i;
        else if (member->in_export || title->stamp == newer->stamp ||
                 member->head_hash == newer->member->head_hash)
            member->passed = title->stamp == newer->stamp ? HPU_PASS_SAME_RUN : HPU_PASS_OLDER;
        else
            titles[kept = i].version = newer->version + 1;
    }
}

static bool is_main(const struct title *title)
{
    return title->form && !*title->tag && !title->member->passed;
}

/* The vendor's other timelines are parts of the main one. */
static void pass_over_lesser_forms(struct title *titles, size_t count)
{
    unsigned best[HPU_SUBFOLDER] = {0};

    for (size_t i = 0; i < count; i++) {
        unsigned *form = &best[titles[i].member->kind];

        if (is_main(&titles[i]) && (!*form || titles[i].form < *form))
            *form = titles[i].form;
    }
    for (size_t i = 0; i < count; i++) {
        const struct title *title = &titles[i];
        struct hpu_member *member = title->member;
        const bool of_msprof = member->in_export ||
                               strncmp(title->stem, "msprof_tx", strlen("msprof_tx")) == 0 ||
                               strncmp(title->stem, "step_trace", strlen("step_trace")) == 0;

        if (member->passed || !best[member->kind])
            continue;
        if (is_main(title) && title->form > best[member->kind])
            member->passed = HPU_PASS_SAME_RUN;
        else if (!is_main(title) && of_msprof)
            member->passed = HPU_PASS_PART;
    }
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool is_of_xla_host(const struct title *title)
{
    return ends_with(title->stem, ".trace") && !ends_with(title->stem, ".pt.trace");
}

/* JAX and TensorFlow write HOST.trace.json.gz for each host, and may copy one for Perfetto. */
static void plan_xla(struct title *titles, size_t count)
{
    struct hpu_member *copy = NULL;
    uint32_t hosts = 0, rank = 0;

    for (size_t i = 0; i < count; i++) {
        hosts += is_of_xla_host(&titles[i]) &&
                 (i == 0 || strcmp(titles[i].stem, titles[i - 1].stem) != 0);
        copy = strcmp(titles[i].stem, "perfetto_trace") == 0 ? titles[i].member : copy;
    }
    if (copy && hosts > 0)
        copy->passed = HPU_PASS_SAME_RUN;

    char *whole = realpath(titles->member->path, NULL);
    const bool of_xla = copy || (whole && strstr(whole, "/plugins/profile/"));
    for (size_t i = 0; of_xla && hosts > 1 && i < count; i++) {
        if (!is_of_xla_host(&titles[i]))
            continue;
        rank += i == 0 || strcmp(titles[i].stem, titles[i - 1].stem) != 0;
        titles[i].member->site.rank =
            titles[i].member->site.rank ? titles[i].member->site.rank : rank;
    }
    hpu_free(whole);
}

static void number_runs(const struct title *titles, size_t count, uint32_t *runs)
{
    struct hpu_text_table keys = {.item_size = sizeof(uint32_t)};

    for (const struct title *title = titles; title < titles + count; title++) {
        char *key = hpu_format("%d %u %s", title->form > 0, title->version, title->tag);
        uint32_t *run = hpu_text_table_get(&keys, hpu_text_of(key), UINT32_MAX);

        if (!*run || !(title->form || title->slice))
            *run = ++*runs;
        title->member->run = *run;
        hpu_free(key);
    }
    hpu_text_table_fini(&keys);
}

/* A run's table comes before its timeline. */
static int compare_by_run(const void *left, const void *right)
{
    const struct hpu_member *a = left, *b = right;
    int order = HPU_ORDER(a->run, b->run);

    order = order ? order : HPU_ORDER(a->kind, b->kind);
    return order ? order : hpu_text_compare_natural(hpu_text_of(a->path), hpu_text_of(b->path));
}

static int compare_by_age(const void *left, const void *right)
{
    const struct hpu_member *a = left, *b = right;
    const int order = hpu_compare_times(a->status.st_mtim, b->status.st_mtim);

    return order ? order : compare_by_run(a, b);
}

/* Profilers put the time or the rank in a name, which outlasts copying. Other files go by age. */
static bool has_telling_names(const struct title *titles, size_t count)
{
    for (const struct title *title = titles; title < titles + count; title++)
        if (title->form || title->slice || title->member->site.rank ||
            ends_with(title->stem, ".trace") || compare_homes(title, titles))
            return true;
    return false;
}

void hpu_folder_plan(struct hpu_profile_folder *folder)
{
    struct title *titles = hpu_alloc(folder->count, sizeof *titles);
    size_t count = 0;
    uint32_t runs = 0;

    for (size_t i = 0; i < folder->count; i++)
        if (hpu_member_is_timed(&folder->members[i]))
            read_title(&titles[count++], &folder->members[i]);
    qsort(titles, count, sizeof *titles, compare_titles);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_homes(&titles[first], &titles[end]) == 0)
            end++;
        pass_over_repeats(&titles[first], end - first);
        pass_over_lesser_forms(&titles[first], end - first);
        plan_xla(&titles[first], end - first);
        number_runs(&titles[first], end - first, &runs);
    }
    for (size_t i = 0; i < folder->count; i++)
        if (!folder->members[i].run)
            folder->members[i].run = runs + 1;
    qsort(folder->members, folder->count, sizeof *folder->members,
          has_telling_names(titles, count) ? compare_by_run : compare_by_age);
    hpu_free(titles);
}
