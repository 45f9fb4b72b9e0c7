#include "clients/mockup/options.h"

#include <inttypes.h>

#include "base/cli.h"
#include "base/log.h"
#include "base/socket.h"
#include "clients/common/hardware_options.h"
#include "clients/common/program_file.h"
#include "proto/params.h"

#define OTHER_EVENTS 5

static const char about[] =
    "Models the HPU's instruction scheduler, running a generated workload or programs from\n"
    "files. The events go to hputraced, to a file, or to a ring like a board's.";

static int parse_program(const char *text, void *target, struct hpu_error *err)
{
    (void)err;
    hpu_buf_append(target, &text, sizeof text);
    return 0;
}

static int parse_indexes(const char *text, void *target, struct hpu_error *err)
{
    char *copy = hpu_strdup(text), *rest;
    int status = 0;

    for (char *word = strtok_r(copy, ", ", &rest); word && status == 0;
         word = strtok_r(NULL, ", ", &rest)) {
        uint64_t index = 0;

        status = hpu_parse_count(word, &index, err);
        hpu_buf_append(target, &index, sizeof index);
    }
    free(copy);
    return status;
}

static void refuse_conflicts(const struct hpu_cli *cli, const struct hpu_mockup_options *options)
{
    static const char *const exclusive[][2] = {
        {"stream", "output"},       {"stream", "ring"},         {"output", "ring"},
        {"save-program", "stream"}, {"save-program", "output"}, {"save-program", "ring"},
        {"program", "workload"},    {"program", "width"},       {"queued", "gap"},
    };

    for (size_t i = 0; i < HPU_COUNT(exclusive); i++)
        if (hpu_cli_given(cli, exclusive[i][0]) && hpu_cli_given(cli, exclusive[i][1]))
            hpu_cli_refuse("--%s and --%s exclude each other", exclusive[i][0], exclusive[i][1]);

    bool to_file = options->output || options->ring;
    if (hpu_cli_given(cli, "output-format") && !to_file)
        hpu_cli_refuse("--output-format needs --output or --ring");
    if (hpu_cli_given(cli, "ring-size") && !options->ring)
        hpu_cli_refuse("--ring-size needs --ring");
    if (options->model.ground_truth && to_file && options->encoding != HPU_ENCODE_M)
        hpu_cli_refuse("--ground-truth needs a stream or --output-format m");
}

/* Batches are inferred from the gaps between Retires, so an odd machine needs a threshold of its
 * own: above the gaps inside a batch, and below those between two. A few other events may come
 * between Retires, and so may the RdUnlock of each PBS that their leaving lets in. */
static void choose_threshold(struct hpu_mockup_options *options)
{
    struct hpu_hardware *machine = &options->model.machine;
    const uint64_t size = HPU_MIN(machine->params.batch_capacity, machine->pool_size);
    const uint64_t others = OTHER_EVENTS + HPU_MIN(size, machine->queue_size);
    const uint64_t inside = others * machine->query_cycles + options->model.jitter;
    const uint64_t retiring = inside + size * machine->query_cycles;
    const uint64_t cheapest = hpu_batch_cycles(machine, 1), usual = hpu_default_params.threshold;
    const uint64_t between = cheapest > retiring ? cheapest - retiring : 0;

    if (machine->params.threshold || options->save_program || (inside < usual && usual < between))
        return;
    machine->params.threshold = HPU_MAX((inside + between) / 2, 1);
    if (between <= inside)
        hpu_warn("a batch of %" PRIu64 " cycles is too short to be told from the next by its "
                 "Retires, so queries may count batches wrongly",
                 cheapest);
    else if (options->output || options->ring)
        hpu_log("to find these batches, give queries --threshold %" PRIu64,
                machine->params.threshold);
}

static void settle(const struct hpu_cli *cli, struct hpu_mockup_options *options,
                   const struct hpu_hardware_options *hardware, const struct hpu_params *overrides)
{
    struct hpu_model_config *model = &options->model;
    struct hpu_error err;

    if (hpu_params_check(overrides, &err) < 0)
        hpu_cli_refuse("%s", err.message);
    hpu_hardware_options_apply(hardware, model);
    hpu_params_apply(&model->machine.params, overrides);
    if (hpu_hardware_check(&model->machine, &err) < 0)
        hpu_cli_refuse("%s", err.message);
    choose_threshold(options);

    /* An endless file is written in real time: flat out, it would fill a disk in minutes. */
    bool ends = model->iops != HPU_NONE || model->stall_after_iops != HPU_NONE;
    if (!hpu_cli_given(cli, "rate"))
        options->pace.mode = options->output && ends ? HPU_PACE_MAX : HPU_PACE_REALTIME;
    if (options->pace.mode == HPU_PACE_REALTIME)
        options->pace.per_second = model->machine.params.freq_mhz * 1e6;
}

void hpu_mockup_options_parse(struct hpu_mockup_options *options, int argc, char **argv)
{
    struct hpu_model_config *model = &options->model;
    struct hpu_params overrides = {0};
    struct hpu_hardware_options hardware = {0};
    struct hpu_option table[] = {
        {"stream", "NAME", hpu_parse_text, &options->stream,
         "send to this stream (default: mockup)"},
        {"socket", "PATH", hpu_parse_text, &options->socket, HPU_SOCKET_HELP},
        {"output", "FILE", hpu_parse_text, &options->output,
         "write a trace file instead; - is standard output"},
        {"ring", "FILE", hpu_parse_text, &options->ring, "write a ring as a board does instead"},
        {"output-format", "NAME", hpu_parse_encoding, &options->encoding,
         "b16 (default), p21, p28; for --output also w32, hex, h0, h1, h2, m"},
        {"ring-size", "SIZE", hpu_parse_size, &options->ring_size, "of --ring (default 2MiB)"},
        {"workload", "NAME", hpu_parse_text, &options->workload,
         "add, cmp, mul, div or mix (default)"},
        {"width", "BITS", hpu_parse_positive, &options->width,
         "of the workload's integers (default 16; several for mix)"},
        {"program", "FILE", parse_program, &options->programs,
         "run an .asm or .hex file instead; several run in turn"},
        HPU_HEX_VERSION_OPTION(&options->hex_version),
        {"no-flush", NULL, hpu_parse_flag, &options->no_flush, "clear the programs' flush bits"},
        {"add-flush", "N,N...", parse_indexes, &options->flushes,
         "then set those of these instructions, counted from 0"},
        {"save-program", "FILE", hpu_parse_text, &options->save_program,
         "write the first IOp's program (assembly for .asm, else hex), and run nothing"},
        {"iops", "N", hpu_parse_count, &model->iops, "how many (default: until interrupted)"},
        {"queued", NULL, hpu_parse_flag, &model->queued, "let IOps overlap"},
        {"gap", "CYCLES", hpu_parse_count, &model->gap,
         "between IOps that are not queued (default 100000)"},
        {"stall-after-iops", "N", hpu_parse_count, &model->stall_after_iops,
         "hang part-way through the next IOp"},
        {"seed", "N", hpu_parse_count, &model->seed, "of the workload and the jitter (default 0)"},
        {"jitter", "CYCLES", hpu_parse_count, &model->jitter,
         "delay each timestamp by 0 to this many (default 0)"},
        {"first-cycle", "CYCLE", hpu_parse_count, &model->first_cycle,
         "the first event's time (default 0)"},
        {"rate", "RATE", hpu_parse_rate, &options->pace,
         "max, realtime or events a second (default realtime; max for a file that ends)"},
        HPU_HARDWARE_OPTIONS(&hardware, "KEY=VALUE", "change one parameter; may be repeated"),
        HPU_PARAMS_OPTIONS(&overrides),
        {"ground-truth", NULL, hpu_parse_flag, &model->ground_truth,
         "add BatchStart and the timer's events"},
        {NULL},
    };
    struct hpu_cli cli = {"[OPTION]...", about, table};

    *options = (struct hpu_mockup_options){.stream = "mockup",
                                           .ring_size = 2 * HPU_MIB,
                                           .workload = "mix",
                                           .model = hpu_model_defaults()};
    if (hpu_cli_parse(&cli, argc, argv) > 0)
        hpu_cli_refuse("unexpected '%s'; each program needs a --program of its own", argv[0]);
    refuse_conflicts(&cli, options);
    settle(&cli, options, &hardware, &overrides);
}

void hpu_mockup_options_fini(struct hpu_mockup_options *options)
{
    hpu_buf_fini(&options->programs);
    hpu_buf_fini(&options->flushes);
}
