#include "clients/mockup/options.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/log.h"
#include "base/socket.h"
#include "clients/common/cluster_files.h"
#include "clients/common/outfile.h"
#include "clients/common/program_file.h"
#include "hpu/model/batch.h"
#include "hpu/model/pipeline.h"
#include "proto/params.h"

#define OTHER_EVENTS 5
#define MOST_OUTPUTS 8 /* Of a PBS. */

static const char about[] =
    "Models the HPU's instruction scheduler, running a generated workload or programs from\n"
    "files. The events go to hputraced, to a file, or to a ring like a board's. With\n"
    "--cluster, each board has its own: the stream NAME.0, or a file in the directory given.";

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
    hpu_free(copy);
    return status;
}

static int parse_sources(const char *text, void *target, struct hpu_error *err)
{
    static const char *const names[] = {[HPU_SOURCES_READY] = "ready",
                                        [HPU_SOURCES_LOCAL] = "local",
                                        [HPU_SOURCES_PREVIOUS] = "previous",
                                        NULL};
    const int index = hpu_parse_choice(text, names, err);
    enum hpu_sources *sources = target;

    for (unsigned id = 0; index >= 0 && id < HPU_BOARD_LIMIT; id++)
        sources[id] = index;
    return HPU_MIN(index, 0);
}

static void refuse_conflicts(const struct hpu_cli *cli, const struct hpu_mockup_options *options)
{
    static const char *const exclusive[][2] = {
        {"stream", "output"},       {"stream", "ring"},
        {"output", "ring"},         {"save-program", "stream"},
        {"save-program", "output"}, {"save-program", "ring"},
        {"program", "workload"},    {"program", "width"},
        {"queued", "gap"},          {"cluster", "program"},
        {"cluster", "workload"},    {"cluster", "width"},
        {"cluster", "add-flush"},   {"cluster", "save-program"},
        {"cluster", "first-cycle"}, {"cluster", "stall-after-iops"},
        {"cluster", "hex-version"},
    };
    static const char *const of_clusters[] = {"skew",   "threads", "tick",
                                              "buffer", "sources", "remote-results"};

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
    for (size_t i = 0; i < HPU_COUNT(of_clusters); i++)
        if (hpu_cli_given(cli, of_clusters[i]) && !options->clusters.size)
            hpu_cli_refuse("--%s needs --cluster", of_clusters[i]);
    if (options->clusters.size && !hpu_encoding_has_inner_sync(options->encoding))
        hpu_cli_refuse(
            "format %s has no iid and no inner SYNC, which --cluster needs; use b16 or h2",
            hpu_encoding_names[options->encoding]);
    if (options->clusters.size && options->output && strcmp(options->output, "-") == 0)
        hpu_cli_refuse("with --cluster, --output takes a directory");
}

/* Batches are inferred from the gaps between Retires, so an odd machine needs a threshold of its
 * own: above the gaps inside a batch, and below those between two. A few other events may come
 * between Retires, and so may the RdUnlock of each PBS that their leaving lets in. */
static void choose_threshold(const struct hpu_mockup_options *options, struct hpu_hardware *machine)
{
    const uint64_t size = HPU_MIN(machine->params.batch_capacity, machine->pool_size);
    const uint64_t others = OTHER_EVENTS + HPU_MIN(size, machine->queue_size);
    const bool board = machine->scheduler == HPU_SCHEDULER_BOARD;
    const uint64_t query = machine->query_cycles + (board ? 2 * HPU_PASS_CYCLES : 0);
    const uint64_t extraction = board ? HPU_OUTPUT_CYCLES * MOST_OUTPUTS : 0;
    const uint64_t inside = others * query + extraction + options->model.jitter;
    const uint64_t retiring = inside + size * HPU_MAX(query, extraction);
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

static void warn_of_silences(const struct hpu_hardware *machine)
{
    const uint64_t memory = HPU_MAX(machine->ld_cycles, machine->st_cycles);

    if (HPU_MAX(memory, machine->alu_cycles) + machine->query_cycles >= HPU_IDLE_CYCLES)
        hpu_warn("queries take %d silent cycles for idle, so they may find IOps incomplete on so "
                 "slow a machine; 'hputrace-tune whatif' does not",
                 HPU_IDLE_CYCLES);
}

/* A board with nothing of its own is the common machine, whose threshold is chosen once. */
static void settle_cluster(struct hpu_mockup_options *options, const struct hpu_params *overrides)
{
    const struct hpu_hardware_options *hardware = &options->hardware;
    struct hpu_cluster_config *cluster = &options->cluster;
    struct hpu_error err;
    unsigned special = 0;

    cluster->run = options->model;
    for (unsigned id = 0; id < HPU_BOARD_LIMIT; id++)
        cluster->machines[id] = options->model.machine;
    for (const struct hpu_setting *next = hardware->settings;
         next < hardware->settings + hardware->count; next++) {
        if (hpu_setting_needs_cluster(*next))
            hpu_cluster_set(cluster, next, 1);
        special |= next->boards;
    }
    if (hpu_cluster_config_check(cluster, &err) < 0)
        hpu_cli_refuse("%s", err.message);
    for (unsigned id = 0; id < HPU_BOARD_LIMIT; id++) {
        if (special >> id & 1) {
            cluster->machines[id].params.threshold = overrides->threshold;
            choose_threshold(options, &cluster->machines[id]);
            warn_of_silences(&cluster->machines[id]);
        }
    }
}

static void settle(const struct hpu_cli *cli, struct hpu_mockup_options *options,
                   const struct hpu_params *overrides)
{
    struct hpu_model_config *model = &options->model;
    struct hpu_error err;

    if (hpu_params_check(overrides, &err) < 0)
        hpu_cli_refuse("%s", err.message);
    options->hardware.for_cluster = options->clusters.size > 0;
    hpu_hardware_options_apply(&options->hardware, model);
    hpu_params_apply(&model->machine.params, overrides);
    if (hpu_hardware_check(&model->machine, &err) < 0)
        hpu_cli_refuse("%s", err.message);
    choose_threshold(options, &model->machine);
    warn_of_silences(&model->machine);
    if (options->clusters.size)
        settle_cluster(options, overrides);

    /* An application takes some milliseconds between its calls. */
    if (!hpu_cli_given(cli, "gap") && strcmp(options->workload, "transfers") == 0)
        model->gap = 2000000;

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
    struct hpu_option table[] = {
        HPU_OPTION("stream", "NAME", hpu_parse_text, &options->stream,
                   "send to this stream (default: mockup)"),
        HPU_OPTION("socket", "PATH", hpu_parse_text, &options->socket, HPU_SOCKET_HELP),
        HPU_OPTION("output", "FILE", hpu_parse_text, &options->output,
                   "write a trace file instead; - is standard output"),
        HPU_OPTION("ring", "FILE", hpu_parse_text, &options->ring,
                   "write a ring as a board does instead"),
        HPU_OPTION("output-format", "NAME", hpu_parse_encoding, &options->encoding,
                   "b16 (default), p21, p28; for --output also w32, hex, h0, h1, h2, m"),
        HPU_OPTION("ring-size", "SIZE", hpu_parse_size, &options->ring_size,
                   "of --ring (default 2MiB)"),
        HPU_OPTION("workload", "NAME", hpu_parse_text, &options->workload,
                   "add, cmp, mul, div, mix (default), varied or transfers"),
        HPU_OPTION("width", "BITS", hpu_parse_positive, &options->width,
                   "of the workload's integers (default 16; several for mix; 64 for transfers)"),
        HPU_OPTION("program", "FILE", parse_program, &options->programs,
                   "run an .asm or .hex file instead; several run in turn"),
        HPU_OPTION("cluster", "BASE", parse_program, &options->clusters,
                   "run BASE_v0.asm, BASE_v1.asm... on a board each; several run in turn"),
        HPU_OPTION("skew", "CYCLES", hpu_parse_count, &options->cluster.skew,
                   "give each board each IOp late by 0 to this many (default 0)"),
        HPU_OPTION("threads", "N", hpu_parse_positive, &options->cluster.threads,
                   "of a cluster's host, which send their iids in any order (default 1)"),
        HPU_OPTION("tick", "CYCLES", hpu_parse_count, &options->cluster.tick,
                   "a cluster's boards sleep this long between polls (default 0; a V80: 40000)"),
        HPU_OPTION("buffer", NULL, hpu_parse_flag, &options->cluster.buffers,
                   "they gather 256 words before the scheduler gets any"),
        HPU_OPTION("sources", "NAME", parse_sources, options->cluster.sources,
                   "ready (default), or written by the IOp before: local or previous"),
        HPU_OPTION("remote-results", NULL, hpu_parse_flag, &options->cluster.remote_results,
                   "an inner SYNC with flag 0 follows each store to TD"),
        HPU_HEX_VERSION_OPTION(&options->hex_version),
        HPU_OPTION("no-flush", NULL, hpu_parse_flag, &options->no_flush,
                   "clear the programs' flush bits"),
        HPU_OPTION("add-flush", "N,N...", parse_indexes, &options->flushes,
                   "then set those of these instructions, counted from 0"),
        HPU_OPTION("save-program", "FILE", hpu_parse_text, &options->save_program,
                   "write the first IOp's program (assembly for .asm, else hex), and run nothing"),
        HPU_OPTION("iops", "N", hpu_parse_count, &model->iops,
                   "how many (default: until interrupted)"),
        HPU_OPTION("queued", NULL, hpu_parse_flag, &model->queued, "let IOps overlap"),
        HPU_OPTION("gap", "CYCLES", hpu_parse_count, &model->gap,
                   "between IOps that are not queued (default 100000; 2000000 for transfers)"),
        HPU_OPTION("stall-after-iops", "N", hpu_parse_count, &model->stall_after_iops,
                   "hang part-way through the next IOp"),
        HPU_OPTION("seed", "N", hpu_parse_count, &model->seed,
                   "of the workload, the jitter and a cluster's counters (default 0)"),
        HPU_OPTION("jitter", "CYCLES", hpu_parse_count, &model->jitter,
                   "delay each timestamp by 0 to this many (default 0)"),
        HPU_OPTION("first-cycle", "CYCLE", hpu_parse_count, &model->first_cycle,
                   "the first event's time (default 0)"),
        HPU_OPTION("rate", "RATE", hpu_parse_rate, &options->pace,
                   "max, realtime or events a second (default realtime; max for a file that ends)"),
        HPU_HARDWARE_OPTIONS(&options->hardware, "[N:]KEY=VALUE",
                             "change one parameter (N: of that board alone); may be repeated"),
        HPU_PARAMS_OPTIONS(&overrides),
        HPU_OPTION("ground-truth", NULL, hpu_parse_flag, &model->ground_truth,
                   "add BatchStart and the timer's events"),
        {.name = NULL},
    };
    struct hpu_cli cli = {"[OPTION]...", about, table};

    *options = (struct hpu_mockup_options){.stream = "mockup",
                                           .ring_size = 2 * HPU_MIB,
                                           .workload = "mix",
                                           .model = hpu_model_defaults()};
    options->cluster = hpu_cluster_config_of(model);
    if (hpu_cli_parse(&cli, argc, argv) > 0)
        hpu_cli_refuse("unexpected '%s'; each program needs a --program of its own", argv[0]);
    refuse_conflicts(&cli, options);
    settle(&cli, options, &overrides);
}

void hpu_mockup_options_fini(struct hpu_mockup_options *options)
{
    hpu_buf_fini(&options->programs);
    hpu_buf_fini(&options->flushes);
    hpu_buf_fini(&options->clusters);
}

static int spare(const char *input, const char *path, struct hpu_error *err)
{
    return hpu_outfile_spare_inputs(path, &(struct hpu_list){.items = {input}, .count = 1}, err);
}

int hpu_mockup_spare_inputs(const struct hpu_mockup_options *options, const char *path,
                            struct hpu_error *err)
{
    const char *const *programs = (const char *const *)options->programs.data;
    const char *const *bases = (const char *const *)options->clusters.data;
    const char *params = options->hardware.base.name;
    int status = params && hpu_params_is_file(params) ? spare(params, path, err) : 0;

    for (size_t i = 0; status == 0 && i < options->programs.size / sizeof *programs; i++)
        status = spare(programs[i], path, err);
    for (size_t i = 0; status == 0 && i < options->clusters.size / sizeof *bases; i++)
        for (unsigned id = 0; status == 0 && id < HPU_BOARD_LIMIT; id++) {
            char *input = hpu_cluster_file_path(bases[i], id);

            status = spare(input, path, err);
            hpu_free(input);
        }
    return status;
}

void hpu_mockup_tell_if_endless(const struct hpu_mockup_options *options)
{
    if (options->model.iops == HPU_NONE && isatty(STDERR_FILENO))
        hpu_log("running until interrupted; --iops N sets an end");
}
