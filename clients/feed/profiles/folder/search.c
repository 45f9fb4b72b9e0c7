#include <dirent.h>
#include <fnmatch.h>

#include "clients/feed/profiles/conventions.h"
#include "clients/feed/profiles/folder/folder.h"

#define DEPTH_LIMIT 8

extern const struct hpu_reader hpu_ascend_reader, hpu_chrome_reader;

/* The folders that are searched. An `export` holds a form of the run that its parent is about, and
 * of those side by side only the first in this table that has something is read. */
static const struct layout {
    const char *pattern;
    unsigned export;
    bool apart; /* It has a device's or a process's own run. */
} layouts[] = {
    {.pattern = "ASCEND_PROFILER_OUTPUT", .export = 1},
    {.pattern = "mindstudio_profiler_output", .export = 1},
    {"PROF_*", 2, true},
    {"device_[0-9]*", 2, true},
    {"host", 2, true},
    {.pattern = "summary", .export = 3},
    {.pattern = "timeline", .export = 3},
    {.pattern = "*_ascend_@(pt|ms)"},
    {.pattern = "@(plugins|profile|profiler|profiles|profiling|profile_trace|trace|traces)"},
    {.pattern = "[0-9][0-9][0-9][0-9][-_][0-9][0-9][-_][0-9][0-9][-_]*"},
    {.pattern = "@(node|host|iteration|step)?([-_])[0-9]*"},
};

struct place {
    const char *path;
    unsigned depth;
    struct hpu_site site;
    bool in_export;
    size_t home;
};

static bool is_like(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static const struct layout *layout_of(const char *name)
{
    static const struct layout of_rank = {.pattern = "rank"};

    for (size_t i = 0; i < HPU_COUNT(layouts); i++)
        if (is_like(layouts[i].pattern, name))
            return &layouts[i];
    return hpu_rank_in_name(name) ? &of_rank : NULL;
}

/* Whether a folder of any name is a profile's, by what is in it. */
static bool holds_export(const char *path)
{
    DIR *stream = opendir(path);
    bool found = false;

    for (struct dirent *entry; stream && !found && (entry = readdir(stream));)
        found = is_like(
            "@(ASCEND_PROFILER_OUTPUT|mindstudio_profiler_output|PROF_*|*_ascend_@(pt|ms)|plugins)",
            entry->d_name);
    if (stream)
        closedir(stream);
    return found;
}

static enum hpu_member_kind kind_of(struct hpu_member *member)
{
    const struct hpu_reader *reader = hpu_reader_of_file(member->path, &member->head_hash);

    /* By their names too, so that a damaged export is an error and not a stranger. */
    if (reader == &hpu_ascend_reader || is_like("kernel_details.csv?(.gz|.zst)", member->name))
        return HPU_KERNEL_TABLE;
    if (reader == &hpu_chrome_reader || is_like("trace_view.json?(.gz|.zst)", member->name))
        return HPU_TIMELINE;
    return reader ? HPU_OTHER_TRACE : HPU_NO_TRACE;
}

static void add(struct hpu_profile_folder *folder, const struct place *place, const char *name)
{
    const size_t size = strlen(place->path);
    struct hpu_member member = {
        .path = hpu_format("%s%s%s", place->path, place->path[size - 1] == '/' ? "" : "/", name),
        .site = place->site,
        .in_export = place->in_export,
        .home = place->home};

    if (stat(member.path, &member.status) < 0 ||
        !(S_ISREG(member.status.st_mode) || S_ISDIR(member.status.st_mode))) {
        hpu_free(member.path);
        return;
    }
    member.name = basename(member.path);
    member.kind = S_ISDIR(member.status.st_mode) ? HPU_SUBFOLDER : kind_of(&member);
    member.passed = member.kind == HPU_SUBFOLDER  ? HPU_PASS_NOT_SEARCHED
                    : member.kind == HPU_NO_TRACE ? HPU_PASS_NO_TRACE
                                                  : HPU_PASS_NOT;
    HPU_APPEND(folder->members, folder->count, folder->capacity, member);
}

static int list(struct hpu_profile_folder *folder, const struct place *place, struct hpu_error *err)
{
    DIR *stream = opendir(place->path);

    if (!stream)
        return hpu_fail_errno(err, "%s", place->path);
    for (struct dirent *entry; (entry = readdir(stream));)
        if (*entry->d_name != '.')
            add(folder, place, entry->d_name);
    closedir(stream);
    return 0;
}

static bool has_timed(const struct hpu_profile_folder *folder, size_t from)
{
    while (from < folder->count && !hpu_member_is_timed(&folder->members[from]))
        from++;
    return from < folder->count;
}

/* A link may lead to a folder that has been searched, or is being. */
static bool is_searched(const struct hpu_profile_folder *folder, const struct stat *status)
{
    for (const struct hpu_member *other = folder->members; other < folder->members + folder->count;
         other++)
        if (other->kind == HPU_SUBFOLDER && !other->passed &&
            other->status.st_ino == status->st_ino && other->status.st_dev == status->st_dev)
            return true;
    return false;
}

/* torch_npu leaves profiler_info_RANK.json beside the exports, one only. */
static void take_settings(struct hpu_profile_folder *folder, struct place *place, size_t first)
{
    uint32_t rank = 0, count = 0;

    for (size_t i = first; i < folder->count; i++) {
        const char *name = folder->members[i].name;

        folder->is_ascend |=
            place->depth == 0 &&
            is_like("@(ASCEND_PROFILER_OUTPUT|profiler_info*.json|profiler_metadata.json|PROF_*)",
                    name);
        if (is_like("profiler_info_+([0-9]).json", name) && ++count)
            rank = hpu_number_after(name, "info");
    }
    if (count == 1)
        place->site.rank = rank;
    for (size_t i = first; i < folder->count; i++) {
        struct hpu_member *member = &folder->members[i];
        const uint32_t own = hpu_rank_in_name(member->name);

        member->site.rank = own && count != 1 ? own : place->site.rank;
    }
}

static int search(struct hpu_profile_folder *folder, struct place place, struct hpu_error *err);

static int enter(struct hpu_profile_folder *folder, const struct place *place, size_t index,
                 const struct layout *layout, struct hpu_error *err)
{
    struct hpu_member *member = &folder->members[index];
    const uint32_t device = layout->export ? hpu_number_after(member->name, "device") : 0;

    if (is_searched(folder, &member->status)) {
        member->passed = HPU_PASS_SAME_RUN;
        return 0;
    }
    member->passed = HPU_PASS_NOT;
    return search(folder,
                  (struct place){.path = member->path,
                                 .depth = place->depth + 1,
                                 .site = {member->site.rank, device ? device : place->site.device},
                                 .in_export = layout->export > 0,
                                 .home = layout->export && !layout->apart ? place->home
                                                                          : strlen(member->path)},
                  err);
}

static int search(struct hpu_profile_folder *folder, struct place place, struct hpu_error *err)
{
    static const struct layout of_any_name = {.pattern = "*"};
    const size_t first = folder->count;

    if (list(folder, &place, err) < 0)
        return -1;
    take_settings(folder, &place, first);

    const size_t end = folder->count;
    for (unsigned turn = 1; place.depth < DEPTH_LIMIT && turn <= 4; turn++) {
        const bool has_run = has_timed(folder, end);

        for (size_t i = first; i < end; i++) {
            struct hpu_member *member = &folder->members[i];
            const struct layout *layout =
                member->kind == HPU_SUBFOLDER ? layout_of(member->name) : NULL;

            if (!layout && member->kind == HPU_SUBFOLDER && turn == 4 && holds_export(member->path))
                layout = &of_any_name;
            if (!layout || layout->export != turn % 4)
                continue;
            if (layout->export && has_run)
                member->passed = HPU_PASS_SAME_RUN;
            else if (enter(folder, &place, i, layout, err) < 0)
                return -1;
        }
    }
    return 0;
}

int hpu_folder_search(struct hpu_profile_folder *folder, const char *path, struct hpu_error *err)
{
    char *whole = realpath(path, NULL);
    const char *name = whole ? basename(whole) : "";
    const struct layout *layout = layout_of(name);
    const struct place root = {.path = path,
                               .site = {.rank = hpu_rank_in_name(name)},
                               .in_export = layout && layout->export,
                               .home = strlen(path)};

    hpu_free(whole);
    folder->root_size = root.home + (path[root.home - 1] != '/');
    return search(folder, root, err);
}
