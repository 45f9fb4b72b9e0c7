#include "clients/query/cli/commands.h"

#include <unistd.h>

static int ask_and_render(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_renderer *renderer = hpu_render_new(&session->style, STDOUT_FILENO);
    int status = hpu_session_query(session, &session->request, &hpu_render_receiver, renderer, err);
    if (status == 0)
        status = hpu_render_finish(renderer, err);
    if (hpu_render_abandoned(renderer))
        status = HPU_EXIT_OK;
    hpu_render_free(renderer);
    return status;
}

static bool counts(const struct hpu_table *table, const char *total)
{
    const struct hpu_value value = hpu_table_total(table, total);

    return hpu_value_number(&value) > 0;
}

bool hpu_subcommand_is_judged(const struct hpu_request *request)
{
    return request->gate || request->strict || request->on || request->pair ||
           request->allow_unjudged ||
           (request->min_change_ns & request->min_change_cycles) != HPU_NONE;
}

int hpu_subcommand_verdict(const struct hpu_table *table)
{
    return counts(table, "regressions") || counts(table, "absent") || counts(table, "incomplete")
               ? HPU_EXIT_REGRESSION
               : HPU_EXIT_OK;
}

/* The verdict is in the totals, and must not depend on how much of the output is read. */
static int ask_and_judge(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_result result;

    if (hpu_session_fetch(session, &session->request, &result, err) < 0)
        return -1;

    int status = hpu_subcommand_verdict(result.tables);
    if (hpu_render_result(&session->style, STDOUT_FILENO, &result, err) < 0)
        status = -1;
    hpu_result_fini(&result);
    return status;
}

static int ask(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_request *request = &session->request;
    const struct hpu_command_spec *command = hpu_command_named(request->command);
    const bool as_table = session->style.format == HPU_AS_TABLE;

    /* Ages and uptimes are for reading in seconds. */
    if (command->scope == HPU_ALL_STREAMS && as_table && !session->unit_given)
        session->style.unit = HPU_IN_S;
    request->brief = (as_table || session->style.format == HPU_AS_MARKDOWN) && command->more_keys &&
                     strstr(command->more_keys, " brief");
    request->distribution = as_table && session->style.terminal.present && command->more_keys &&
                            strstr(command->more_keys, " distribution");
    return (hpu_subcommand_is_judged(request) ? ask_and_judge : ask_and_render)(session, err);
}

struct hpu_subcommand hpu_subcommand_of(const struct hpu_command_spec *command)
{
#define CLIENT(each, ...)                  \
    if (strcmp(command->name, #each) == 0) \
        return (struct hpu_subcommand){hpu_##each##_run, hpu_##each##_options};
    CLIENT(calibrate, ) /* The daemon answers it, but the file is written here. */
#include "proto/commands.def"
    return (struct hpu_subcommand){.run = ask};
}
