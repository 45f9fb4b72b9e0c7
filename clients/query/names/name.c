/* `name` and --programs: the command line of the query `names`. */
#include "clients/query/names/name.h"

#include <unistd.h>

#include "clients/query/cli/commands.h"
#include "clients/query/names/programs.h"

static struct hpu_list removed;

const struct hpu_option hpu_name_options[] = {
    HPU_OPTION("remove", "NAME", hpu_parse_list, &removed,
               "forget this name, or a fingerprint's (repeatable)"),
    {.name = NULL},
};

static int send_shapes(struct hpu_session *session, const struct hpu_text_table *shapes,
                       struct hpu_error *err)
{
    for (uint32_t id = 1; id <= shapes->count;) {
        struct hpu_request request;
        struct hpu_result result;

        hpu_request_init(&request, "names");
        request.limit = 0;
        while (id <= shapes->count && request.shapes.count < HPU_LIST_LIMIT)
            request.shapes.items[request.shapes.count++] = hpu_text_table_text(shapes, id++).data;
        if (hpu_session_fetch(session, &request, &result, err) < 0)
            return -1;
        /* `name` goes on to list the catalogue, which says again what is ambiguous. */
        for (size_t i = 0; id > shapes->count && i < result.warning_count; i++)
            if (session->files.count > 0 || strcmp(result.warnings[i].code, "ambiguous-name") != 0)
                hpu_warning_log(&result.warnings[i]);
        hpu_result_fini(&result);
    }
    return 0;
}

int hpu_name_programs(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_text_table shapes = {0};
    int result = 0;

    for (size_t i = 0; result == 0 && i < session->programs.count; i++)
        result = hpu_programs_collect(session->programs.items[i], &shapes, err);
    if (result == 0)
        result = send_shapes(session, &shapes, err);
    hpu_text_table_fini(&shapes);
    return result;
}

/* The session has dealt with --programs. */
int hpu_name_run(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_request *request = &session->request;
    struct hpu_result result;

    if (session->operand_count != 0 && session->operand_count != 2)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "name takes a fingerprint and one text, or neither");
    if (session->operand_count == 2 && (!*session->operands[0] || !*session->operands[1]))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "a name cannot be empty; --remove forgets one");
    request->command = "names";
    request->remove = removed;
    request->sort = request->sort ? request->sort : "label";
    if (session->operand_count == 2) {
        request->fingerprint = session->operands[0];
        request->label = session->operands[1];
    }
    if (hpu_session_fetch(session, request, &result, err) < 0)
        return -1;

    const int status = hpu_render_result(&session->style, STDOUT_FILENO, &result, err);
    hpu_result_fini(&result);
    return status;
}
