#include "clients/query/report/question.h"

static void unset(struct hpu_request *request, const struct hpu_key *key)
{
    static const size_t sizes[] = {
        [HPU_TEXT_KEY] = sizeof(char *),
        [HPU_LIST_KEY] = sizeof(struct hpu_list),
        [HPU_COUNT_KEY] = sizeof(uint64_t),
        [HPU_POSITIVE_KEY] = sizeof(uint64_t),
        [HPU_REAL_KEY] = sizeof(double),
        [HPU_FLAG_KEY] = sizeof(bool),
        [HPU_PBS_MODE_KEY] = sizeof(enum hpu_pbs_mode),
    };

    memset((char *)request + key->offset, key->type == HPU_COUNT_KEY ? 0xff : 0, sizes[key->type]);
}

int hpu_question_begin(struct hpu_question *question, const char *command,
                       const struct hpu_request *base, struct hpu_error *err)
{
    const struct hpu_command_spec *spec = hpu_command_named(command);

    if (!spec || !spec->only_reads || spec->socket_only)
        return hpu_fail_as(err, HPU_FAULT_DENIED, "the page cannot ask for '%s'", command);
    *question = (struct hpu_question){
        .request = *base, .command = spec, .since = HPU_OPEN_END, .until = HPU_OPEN_END};
    question->request.command = spec->name;
    question->request.retime = true;
    for (const struct hpu_key *key = hpu_keys; key->name; key++)
        if (!hpu_command_takes(spec, key))
            unset(&question->request, key);
    return 0;
}

/* NULL if the option has no key, or needs the command line's help to set several. */
static const struct hpu_key *sole_key_of(const char *option)
{
    const struct hpu_key *found = NULL;

    for (const struct hpu_key *key = hpu_keys; key->name; key++) {
        if (!key->option || strcmp(key->option, option) != 0)
            continue;
        if (found)
            return NULL;
        found = key;
    }
    return found;
}

int hpu_question_set(struct hpu_question *question, const char *option, const char *value,
                     struct hpu_error *err)
{
    const struct hpu_key *key = sole_key_of(option);
    const bool since = strcmp(option, "since") == 0, until = strcmp(option, "until") == 0;

    if (!(key || since || until) || !hpu_command_has_option(question->command, option))
        return hpu_fail_as(err, HPU_FAULT_DENIED, "the page cannot give '%s' to %s", option,
                           question->command->name);

    const int status =
        since || until ? hpu_parse_moment(value, since ? &question->since : &question->until, err)
                       : hpu_key_parser(key)(value, (char *)&question->request + key->offset, err);
    return status < 0 ? hpu_error_wrap(err, "%s", option) : 0;
}

static void set_end(const struct hpu_range_end *end, bool loaded, uint64_t *wall_ns, uint64_t *time,
                    uint64_t *age_ns)
{
    if ((end->wall_ns & end->time) == HPU_NONE)
        return;
    *wall_ns = end->wall_ns;
    *time = end->time;
    *age_ns = loaded ? end->age_ns : HPU_NONE;
}

int hpu_question_end(struct hpu_question *question, struct hpu_error *err)
{
    struct hpu_request *request = &question->request;

    hpu_range_settle(&question->since, &question->until);
    set_end(&question->since, request->loaded, &request->since_wall_ns, &request->since_time,
            &request->since_age_ns);
    set_end(&question->until, request->loaded, &request->until_wall_ns, &request->until_time,
            &request->until_age_ns);
    return hpu_params_check(&request->params, err);
}
