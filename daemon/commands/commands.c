#include "daemon/answer/query.h"

#define SERVER(...)
#define CLIENT(...)
#define ANSWER(name, ...) extern const struct hpu_command hpu_##name##_command;
#include "proto/commands.def"
#undef ANSWER

const struct hpu_command *hpu_command_find(const char *name, struct hpu_error *err)
{
#define ANSWER(each, ...)         \
    if (strcmp(name, #each) == 0) \
        return &hpu_##each##_command;
#include "proto/commands.def"
    hpu_error_set(err, HPU_FAULT_USAGE, "this daemon has no command '%s'", name);
    return NULL;
}

bool hpu_query_always(const struct hpu_query *query)
{
    (void)query;
    return true;
}

bool hpu_query_narrows(const struct hpu_query *query)
{
    const struct hpu_params *asked = &query->request->params;

    for (size_t i = 0; i < query->view_count; i++) {
        const struct hpu_analysis *analysis = query->views[i].analysis;

        if (analysis->record_type == HPU_RECORD_EVENT &&
            hpu_params_change_batches(
                analysis->params_varied ? &(struct hpu_params){0} : &analysis->params, asked))
            return true;
    }
    return hpu_request_has_range(query->request);
}

int hpu_query_choice(const char *option, const char *value, const char *const *names,
                     struct hpu_error *err)
{
    int index = value ? hpu_parse_choice(value, names, err) : 0;

    return index < 0 ? hpu_error_wrap(err, "%s", option) : index;
}
