#include "daemon/server/naming.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/names/computed.h"
#include "hpu/program/dataflow.h"

#define DIGITS (HPU_FINGERPRINT_SIZE - 1)
#define refuse(err, ...) hpu_fail_as(err, HPU_FAULT_USAGE, __VA_ARGS__)

static const char *const sources[HPU_NAME_SOURCES] = {"given", "program", "template", "computed"};

/* Takes a fingerprint and the character `after` it. */
static bool take_fingerprint(const char **text, char after, uint64_t *fingerprint)
{
    if (strspn(*text, "0123456789abcdefABCDEF") != DIGITS || (*text)[DIGITS] != after)
        return false;
    *fingerprint = strtoull(*text, NULL, 16);
    *text += DIGITS + (after != '\0');
    return *fingerprint != HPU_NONE;
}

static int take_label(const char *text, struct hpu_name *name, struct hpu_error *err)
{
    if (!text || !*text || strlen(text) >= sizeof name->label)
        return refuse(err, "a name has 1 to %zu bytes", sizeof name->label - 1);
    stpcpy(name->label, text);
    return 0;
}

static int give(struct hpu_catalogue *catalogue, const struct hpu_request *request, uint64_t user,
                struct hpu_error *err)
{
    struct hpu_name name = {.family = HPU_NONE, .user = user, .source = HPU_NAME_GIVEN};
    const char *text = request->fingerprint ? request->fingerprint : "";

    if (!take_fingerprint(&text, '\0', &name.fingerprint))
        return refuse(err, "'%.40s' is not a fingerprint: 16 hex digits, as 'iops' shows", text);
    if (take_label(request->label, &name, err) < 0)
        return -1;
    for (size_t i = 0; i < catalogue->count; i++) {
        struct hpu_name *old = &catalogue->names[i];

        if (old->source == HPU_NAME_GIVEN && old->fingerprint == name.fingerprint &&
            old->user == user)
            *old = name;
    }
    hpu_catalogue_add(catalogue, &name);
    return 0;
}

/* "FINGERPRINT FAMILY LABEL", with * for a template's fingerprint. */
static int add_program(struct hpu_catalogue *catalogue, const char *text, uint64_t user,
                       struct hpu_error *err)
{
    const bool templated = strncmp(text, "* ", 2) == 0;
    struct hpu_name name = {.user = user,
                            .source = templated ? HPU_NAME_TEMPLATE : HPU_NAME_PROGRAM};

    text += templated ? 2 : 0;
    if ((!templated && !take_fingerprint(&text, ' ', &name.fingerprint)) ||
        !take_fingerprint(&text, ' ', &name.family))
        return refuse(err, "a program is a fingerprint or *, a family and a name");
    if (templated)
        name.fingerprint = name.family;
    if (take_label(text, &name, err) < 0)
        return -1;
    hpu_catalogue_add(catalogue, &name);
    return 0;
}

static int forget(struct hpu_catalogue *catalogue, const char *which, uint64_t user,
                  struct hpu_error *err)
{
    uint64_t fingerprint = HPU_NONE;
    size_t kept = 0, found = 0;

    take_fingerprint(&(const char *){which}, '\0', &fingerprint);
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct hpu_name *name = &catalogue->names[i];
        const bool meant = name->fingerprint == fingerprint || strcmp(name->label, which) == 0;

        found += meant;
        if (!meant || (user != HPU_ANY_STREAM && user != name->user))
            catalogue->names[kept++] = *name;
    }
    if (found == 0)
        return hpu_fail_as(
            err, HPU_FAULT_NOT_FOUND,
            "no name is, or is for, '%.200s' (a computed name cannot be removed, only overruled)",
            which);
    if (kept == catalogue->count)
        return hpu_fail_as(err, HPU_FAULT_DENIED,
                           "the name '%s' belongs to another user; only they, the daemon's user "
                           "and root may remove it",
                           which);
    catalogue->count = kept;
    return 0;
}

/* Names that could show on none of the streams are refused as `prune` would be. */
static int authorise(const struct hpu_streams *streams, uid_t user, struct hpu_answer *answer,
                     struct hpu_error *err)
{
    uint64_t allowed = 0, denied = 0;

    for (size_t i = 0; i < streams->count; i++) {
        const struct hpu_stream *stream = streams->all[i];

        if (stream->ledger.analysis->record_type == HPU_RECORD_EVENT && !stream->deleting)
            ++*(hpu_streams_authorise(stream, user, err) == 0 ? &allowed : &denied);
    }
    if (denied > 0 && allowed == 0)
        return -1;
    hpu_answer_warn(answer, "not-yours", denied,
                    "%" PRIu64 " streams are other users', and will not show your names", denied);
    return 0;
}

static int edit(struct hpu_catalogue *catalogue, const struct hpu_request *request, uint64_t user,
                struct hpu_error *err)
{
    for (size_t i = 0; i < request->remove.count; i++)
        if (forget(catalogue, request->remove.items[i], user, err) < 0)
            return -1;
    if ((request->fingerprint || request->label) && give(catalogue, request, user, err) < 0)
        return -1;
    for (size_t i = 0; i < request->shapes.count; i++)
        if (add_program(catalogue, request->shapes.items[i], user, err) < 0)
            return -1;
    hpu_catalogue_settle(catalogue);
    if (catalogue->count > HPU_NAME_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "that would be more than %d names",
                           HPU_NAME_LIMIT);
    return 0;
}

static bool adds(const struct hpu_request *request)
{
    return request->fingerprint || request->label || request->shapes.count > 0;
}

static void *save(void *argument)
{
    struct hpu_naming *naming = argument;

    naming->failed =
        hpu_names_file_save(&naming->streams->names, naming->changed, &naming->error) < 0;
    naming->saved = true;
    eventfd_write(naming->wake_fd, 1);
    return NULL;
}

static int begin_change(struct hpu_naming *naming, struct hpu_error *err)
{
    struct hpu_streams *streams = naming->streams;
    const struct hpu_request *request = naming->answer.request;
    const uid_t user = naming->user;

    if (adds(request) && authorise(streams, user, &naming->answer, err) < 0)
        return -1;
    if (streams->lock.lost)
        return hpu_fail(err, "the data directory is no longer this daemon's");
    hpu_answer_warn(&naming->answer, "not-recording", !streams->recorder,
                    "the daemon runs with --no-record, so names last until it stops");
    naming->changed = hpu_catalogue_copy(streams->names.catalogue);

    int result =
        edit(naming->changed, request, user == 0 || user == geteuid() ? HPU_ANY_STREAM : user, err);
    if (result == 0 && (errno = pthread_create(&naming->thread, NULL, save, naming)) != 0)
        result = hpu_fail_errno(err, "cannot save the names");
    if (result < 0)
        hpu_catalogue_release(naming->changed);
    streams->names.changing = result == 0;
    return result;
}

static void end_change(struct hpu_naming *naming)
{
    struct hpu_names_file *file = &naming->streams->names;

    pthread_join(naming->thread, NULL);
    if (!naming->failed)
        hpu_names_file_replace(file, naming->changed);
    hpu_catalogue_release(naming->changed);
    file->changing = false;
    eventfd_write(naming->wake_fd, 1); /* Another change may be waiting. */
}

static void list(const struct hpu_streams *streams, struct hpu_answer *answer)
{
    static const struct hpu_column columns[] = {
        {"fingerprint", HPU_TYPE_TEXT}, {"label", HPU_TYPE_TEXT},   {"source", HPU_TYPE_TEXT},
        {"same_as", HPU_TYPE_TEXT},     {"user", HPU_TYPE_INTEGER},
    };
    const struct hpu_catalogue *catalogue = streams->names.catalogue;
    struct hpu_catalogue *computed = hpu_computed_catalogue(streams->trials);
    const char *example[2] = {"", ""};
    char fingerprint[HPU_FINGERPRINT_SIZE];
    uint64_t ambiguous = 0;

    hpu_answer_table(answer, NULL, columns, HPU_COUNT(columns));
    for (size_t i = 0; i < catalogue->count + computed->count; i++) {
        const bool own = i < catalogue->count;
        const struct hpu_name *name =
            own ? &catalogue->names[i] : &computed->names[i - catalogue->count];
        const struct hpu_name *rival = own ? hpu_catalogue_rival(catalogue, name) : NULL;

        if (rival && ambiguous++ == 0) {
            example[0] = name->label;
            example[1] = rival->label;
        }
        hpu_answer_row(answer, (struct hpu_value[]){
                                   hpu_string(hpu_fingerprint_text(name->fingerprint, fingerprint)),
                                   hpu_string(name->label), hpu_string(sources[name->source]),
                                   hpu_string(rival ? rival->label : NULL), hpu_uint(name->user)});
    }
    hpu_answer_warn(answer, "ambiguous-name", ambiguous,
                    "a trace cannot tell %s from %s, so such IOps get neither name; remove one, or "
                    "name the fingerprint yourself",
                    example[0], example[1]);
    hpu_catalogue_release(computed);
}

void hpu_naming_prepare(struct hpu_naming *naming)
{
    struct hpu_streams *streams = naming->streams;

    for (size_t i = 0; i < streams->count; i++)
        if (streams->all[i]->summariser && !streams->all[i]->deleting)
            hpu_stream_flush(streams->all[i], false);
    naming->awaited_job = streams->submitted;
}

bool hpu_naming_advance(struct hpu_naming *naming)
{
    const struct hpu_names_file *file = &naming->streams->names;
    const struct hpu_request *request = naming->answer.request;

    if (naming->streams->completed < naming->awaited_job)
        return false;
    if (naming->saved) {
        end_change(naming);
    } else if (adds(request) || request->remove.count > 0) {
        if (file->changing || begin_change(naming, &naming->error) == 0)
            return false;
        naming->failed = true;
    }
    if (naming->failed)
        return true;
    list(naming->streams, &naming->answer);
    if (file->problem)
        hpu_answer_warn(&naming->answer, "damaged", 1, "%s", file->problem);
    return true;
}
