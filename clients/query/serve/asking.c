#include "clients/query/serve/asking.h"

#include <inttypes.h>

#include "clients/query/report/answer.h"
#include "clients/query/report/question.h"

#define ANSWER_BYTES (48 * HPU_MIB)
#define TABLE_BYTES (32 * HPU_MIB)

struct reading {
    struct hpu_question question;
    struct hpu_error *err;
    int status;
};

static enum MHD_Result take_option(void *context, enum MHD_ValueKind kind, const char *option,
                                   const char *value)
{
    struct reading *reading = context;

    (void)kind;
    reading->status =
        hpu_question_set(&reading->question, option, value ? value : "", reading->err);
    return reading->status < 0 ? MHD_NO : MHD_YES;
}

static int check_served(const struct hpu_list *served, const char *stream, struct hpu_error *err)
{
    for (size_t i = 0; i < served->count; i++)
        if (strcmp(served->items[i], stream) == 0)
            return 0;
    return hpu_fail_as(err, HPU_FAULT_DENIED, "the stream '%s' is not served", stream);
}

static int keep_to_served(const struct hpu_list *served, struct hpu_question *question,
                          struct hpu_error *err)
{
    struct hpu_list *streams = &question->request.streams;

    if (served->count == 0)
        return 0;
    if (streams->count == 0) {
        *streams = *served;
        streams->count = question->command->scope == HPU_ALL_STREAMS ? served->count : 1;
    }
    for (size_t i = 0; i < streams->count; i++)
        if (check_served(served, streams->items[i], err) < 0)
            return -1;
    return question->request.app ? check_served(served, question->request.app, err) : 0;
}

static int read_question(struct hpu_asking *asking, struct MHD_Connection *connection,
                         const char *command, struct reading *reading)
{
    struct hpu_question *question = &reading->question;

    if (hpu_question_begin(question, command, &asking->base, reading->err) < 0)
        return -1;
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_option, reading);
    if (reading->status < 0 || hpu_question_end(question, reading->err) < 0)
        return -1;
    return keep_to_served(&asking->served, question, reading->err);
}

static int put_answer(struct hpu_client *client, const struct hpu_request *request,
                      struct hpu_buf *json, struct hpu_error *err)
{
    struct hpu_page_answer answer = {.bytes = ANSWER_BYTES, .table_bytes = TABLE_BYTES};
    const int status = hpu_page_answer_fetch(&answer, client, request, err);

    *json = answer.json;
    hpu_result_fini(&answer.result);
    return status;
}

/* One that is too large to explain is searched with the model's own parameters. */
static int put_gain_of(struct hpu_gain_search *search, const struct hpu_request *subject,
                       const struct hpu_table *iop, struct hpu_buf *json, struct hpu_error *err)
{
    struct hpu_request request = *subject;
    struct hpu_result explained;

    request.command = "explain";
    if (hpu_result_fetch(&explained, search->client, &request, err) < 0 &&
        err->fault != HPU_FAULT_LIMIT)
        return -1;

    const struct hpu_params params = hpu_gain_params(&explained);
    hpu_gain_put(json, search, subject, iop, &params);
    hpu_result_fini(&explained);
    return 0;
}

static int put_gain(struct hpu_asking *asking, struct hpu_client *client,
                    const struct hpu_request *subject, struct hpu_buf *json, struct hpu_error *err)
{
    struct hpu_gain_search search = {.options = asking->gain, .client = client};
    struct hpu_result iop;

    if (subject->iop == HPU_NONE)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "optimize needs an iop");
    if (pthread_mutex_trylock(&asking->optimizer) != 0)
        return hpu_fail_as(err, HPU_FAULT_BUSY, "another IOp is being optimised");

    int status = hpu_result_fetch(&iop, client, subject, err);
    if (status == 0)
        status = iop.tables->row_count > 0
                     ? put_gain_of(&search, subject, iop.tables, json, err)
                     : hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "IOp %" PRIu64 " is not stored",
                                   subject->iop);
    hpu_result_fini(&iop);
    hpu_gain_search_fini(&search);
    pthread_mutex_unlock(&asking->optimizer);
    return status;
}

int hpu_asking_answer(struct hpu_asking *asking, struct MHD_Connection *connection,
                      const char *command, struct hpu_buf *json, struct hpu_error *err)
{
    const bool optimizes = strcmp(command, "optimize") == 0; /* It selects its IOp as iops does. */
    const int browser =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct reading reading = {.err = err};
    const struct hpu_request *request = &reading.question.request;

    if (read_question(asking, connection, optimizes ? "iops" : command, &reading) < 0)
        return -1;

    struct hpu_daemon_call *call = hpu_daemon_call_open(&asking->calls, browser, err);
    if (!call)
        return -1;

    const int status = optimizes ? put_gain(asking, &call->client, request, json, err)
                                 : put_answer(&call->client, request, json, err);
    return hpu_daemon_call_close(&asking->calls, call, status, err);
}
