/* Chooses an IOp of a trace or a stream, and recovers its program. */
#include <inttypes.h>

#include "clients/common/traced_program.h"
#include "clients/tune/input.h"

#define FILE_STREAM "trace"
#define MOST_INSTRUCTIONS (UINT64_C(1) << 24)

/* Rows are many, so each is looked at as it comes. */
struct reader {
    struct hpu_heading heading;
    size_t tables;
};

static int on_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct reader *reader = context;

    (void)err;
    if (reader->tables++ == 0)
        reader->heading = *heading;
    return 0;
}

static struct hpu_value cell(const struct reader *reader, const struct hpu_value *cells,
                             const char *column)
{
    const int index = hpu_heading_find(&reader->heading, column);

    return index < 0 || reader->tables > 1 ? hpu_null() : cells[index];
}

static uint64_t count_cell(const struct reader *reader, const struct hpu_value *cells,
                           const char *column)
{
    const struct hpu_value value = cell(reader, cells, column);

    return value.kind == HPU_UINT ? value.uint : HPU_NONE;
}

struct run {
    uint64_t iop, start, span, instructions;
    bool complete;
};

struct choice {
    struct reader reader; /* First, for on_heading. */
    uint64_t wanted;
    struct hpu_buf runs; /* struct run */
    struct run chosen;
    char label[HPU_LABEL_SIZE];
};

static int on_iop(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct choice *choice = context;
    const struct reader *reader = &choice->reader;
    const struct hpu_value label = cell(reader, cells, "label");
    const struct hpu_value complete = cell(reader, cells, "complete");
    const struct run run = {.iop = count_cell(reader, cells, "iop"),
                            .start = count_cell(reader, cells, "start"),
                            .span = count_cell(reader, cells, "span"),
                            .instructions = count_cell(reader, cells, "instructions"),
                            .complete = complete.kind == HPU_BOOL && complete.boolean};
    const bool slowest = run.complete && run.span != HPU_NONE &&
                         (choice->chosen.iop == HPU_NONE || run.span > choice->chosen.span);

    (void)err;
    hpu_buf_append(&choice->runs, &run, sizeof run);
    if (choice->wanted == HPU_NONE ? slowest : run.iop == choice->wanted) {
        choice->chosen = run;
        hpu_text_copy(choice->label, sizeof choice->label,
                      label.kind == HPU_TEXT ? label.text : hpu_text_of(""));
    }
    return 0;
}

/* An IOp of unknown length counts only if it starts during the chosen one. */
static bool is_overlapped(const struct choice *choice)
{
    const struct run *runs = (const struct run *)choice->runs.data, *chosen = &choice->chosen;

    for (size_t i = 0; i < choice->runs.size / sizeof *runs; i++) {
        const struct run *first = runs[i].start < chosen->start ? &runs[i] : chosen;
        const struct run *second = first == chosen ? &runs[i] : chosen;

        if (runs[i].iop != chosen->iop && first->span != HPU_NONE &&
            second->start - first->start < first->span)
            return true;
    }
    return false;
}

static int list_iops(struct hpu_client *client, const struct hpu_request *request,
                     struct choice *choice, struct hpu_error *err)
{
    choice->reader.tables = 0;
    return hpu_client_query(
        client, request, &(struct hpu_receiver){.heading = on_heading, .row = on_iop}, choice, err);
}

static int choose(struct hpu_client *client, const struct hpu_request *request, const char *source,
                  struct choice *choice, struct hpu_tune_input *input, struct hpu_error *err)
{
    const struct run *chosen = &choice->chosen;

    if (list_iops(client, request, choice, err) < 0)
        return -1;
    input->neighbours_known = chosen->iop != HPU_NONE;
    if (chosen->iop == HPU_NONE && choice->wanted != HPU_NONE) {
        struct hpu_request outlier = *request; /* It is listed only if it is asked for. */

        outlier.iop = choice->wanted;
        if (list_iops(client, &outlier, choice, err) < 0 && err->fault != HPU_FAULT_NOT_FOUND)
            return -1;
    }
    if (chosen->iop == HPU_NONE && choice->wanted == HPU_NONE)
        return hpu_fail(err, "%s holds no complete IOp", source);
    if (chosen->iop == HPU_NONE)
        return hpu_fail(err, "%s has no IOp %" PRIu64 "; 'hputrace-query iops' lists its %zu",
                        source, choice->wanted, choice->runs.size / sizeof *chosen);

    input->name = hpu_format("IOp %" PRIu64 " of %s", chosen->iop, source);
    if (!chosen->complete)
        return hpu_fail(err, "%s is incomplete, so instructions may be missing from its program",
                        input->name);
    if (chosen->instructions > MOST_INSTRUCTIONS)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "%s has more than %" PRIu64 " instructions",
                           input->name, MOST_INSTRUCTIONS);
    input->iop = chosen->iop;
    input->measured = chosen->span;
    input->overlapped = is_overlapped(choice);
    return 0;
}

/* The clock may have changed since, and an answer about one IOp is on that IOp's. */
static int ask_clock(struct hpu_client *client, const struct hpu_request *request,
                     struct hpu_params *params, struct hpu_error *err)
{
    struct reader reader = {0};

    if (hpu_client_query(client, request, &(struct hpu_receiver){.heading = on_heading}, &reader,
                         err) < 0)
        return -1;
    params->freq_mhz = reader.heading.freq_mhz;
    return 0;
}

static int on_total(void *context, const struct hpu_total *total, struct hpu_error *err)
{
    struct hpu_params *params = context;

    (void)err;
    if (total->value.kind == HPU_UINT && strcmp(total->column.name, "batch_capacity") == 0)
        params->batch_capacity = total->value.uint;
    if (total->value.kind == HPU_UINT && strcmp(total->column.name, "batch_timeout") == 0)
        params->batch_timeout = total->value.uint;
    if (total->value.kind == HPU_TEXT && strcmp(total->column.name, "pbs_mode") == 0 &&
        hpu_text_is(total->value.text, "ipip"))
        params->pbs_mode = HPU_PBS_IPIP;
    return 0;
}

/* A stream's parameters may change, and only `explain` gives those of one IOp. */
static int ask_params(struct hpu_client *client, struct hpu_request request,
                      struct hpu_params *params, struct hpu_error *err)
{
    request.command = "explain";
    if (hpu_client_query(client, &request, &(struct hpu_receiver){.total = on_total}, params, err) <
        0)
        return hpu_error_wrap(err, "its capacity and timeout are not known, so give --params");
    if (params->pbs_mode == HPU_PBS_IPIP)
        return hpu_fail(err,
                        "it ran in IPIP, and the model's batches and timeouts are BPIP's; give "
                        "--params v80 to see what it would take in BPIP");
    return 0;
}

int hpu_tune_source_params(const struct hpu_tune *tune, struct hpu_tune_source *source,
                           uint64_t iop, struct hpu_params *params, struct hpu_error *err)
{
    struct hpu_request request = source->iops;

    request.iop = iop;
    if (ask_clock(&source->client, &request, params, err) < 0)
        return -1;
    return tune->command->times && !tune->hardware.base.name
               ? ask_params(&source->client, request, params, err)
               : 0;
}

static int ask(const struct hpu_tune *tune, struct hpu_tune_source *source,
               struct hpu_tune_input *input, struct hpu_error *err)
{
    struct choice choice = {.wanted = tune->iop, .chosen.iop = HPU_NONE};
    bool own_order = false;
    struct hpu_request request = source->iops;

    int status = choose(&source->client, &request, source->name, &choice, input, err);
    request.iop = input->iop;
    if (status == 0 && (hpu_traced_program(&source->client, &request, choice.chosen.instructions,
                                           &input->listing.program, &own_order, err) < 0 ||
                        hpu_tune_source_params(tune, source, input->iop, &input->params, err) < 0))
        status = hpu_error_wrap(err, "%s", input->name);
    input->order = own_order ? HPU_ORDER_REFILL : HPU_ORDER_ISSUE;
    memcpy(input->listing.program.label, choice.label, sizeof choice.label);
    hpu_buf_fini(&choice.runs);
    return status;
}

static int read_file(const struct hpu_tune *tune, struct hpu_private *daemon, struct hpu_error *err)
{
    if (hpu_private_start(daemon, err) < 0)
        return -1;

    const int status = hpu_private_feed(daemon, tune->file, FILE_STREAM, &tune->reading, err);
    if (status > 0)
        return hpu_fail_as(err, status == HPU_EXIT_USAGE ? HPU_FAULT_USAGE : HPU_FAULT_FAILED,
                           "%s was not read as a trace; a program needs no --file", tune->file);
    return status;
}

int hpu_tune_source_open(const struct hpu_tune *tune, struct hpu_tune_source *source,
                         struct hpu_error *err)
{
    *source =
        (struct hpu_tune_source){.client.fd = -1, .name = tune->file ? tune->file : tune->stream};
    hpu_request_init(&source->iops, "iops");
    source->iops.params = tune->traced;
    source->iops.streams.items[source->iops.streams.count++] =
        tune->file ? FILE_STREAM : tune->stream;
    if (tune->file && read_file(tune, &source->daemon, err) < 0)
        return -1;
    return hpu_client_open(&source->client, tune->file ? source->daemon.socket : tune->socket, 0,
                           err);
}

void hpu_tune_source_close(struct hpu_tune_source *source)
{
    hpu_client_close(&source->client);
    hpu_private_stop(&source->daemon);
}

int hpu_tune_input_recover(struct hpu_tune *tune, struct hpu_tune_input *input,
                           struct hpu_error *err)
{
    struct hpu_tune_source source;
    const int status =
        hpu_tune_source_open(tune, &source, err) < 0 ? -1 : ask(tune, &source, input, err);

    hpu_tune_source_close(&source);
    return status;
}
