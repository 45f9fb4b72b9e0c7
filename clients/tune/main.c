/* hputrace-tune: works on programs, from a file or from one IOp of a trace. */
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/socket.h"
#include "clients/common/program_file.h"
#include "clients/tune/tune.h"
#include "hpu/optimize/optimize.h"
#include "proto/params.h"

#define MOST_OPTIONS 64
#define PLAN_EFFORT 0.05 /* It optimises dozens of programs. */

static const struct hpu_tune_command *const commands[] = {
    &hpu_tune_optimize, &hpu_tune_check, &hpu_tune_run,     &hpu_tune_whatif,
    &hpu_tune_fuse,     &hpu_tune_plan,  &hpu_tune_convert,
};

static int parse_effort(const char *text, void *target, struct hpu_error *err)
{
    char *end;
    const double effort = strtod(text, &end);

    if (end == text || *end || !(effort >= 0 && effort <= HPU_EFFORT_LIMIT))
        return hpu_fail(err, "'%s' is not a number from 0 to %d", text, HPU_EFFORT_LIMIT);
    *(double *)target = effort;
    return 0;
}

static int parse_operands(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_tune *tune = target;

    tune->operands.sources.count = 0;
    tune->restore = strcmp(text, "auto") == 0 ? HPU_RESTORE_AUTO : HPU_RESTORE_NONE;
    return tune->restore == HPU_RESTORE_AUTO || strcmp(text, "none") == 0
               ? 0
               : hpu_parse_operands(text, &tune->operands, err);
}

static bool takes(const struct hpu_tune_command *command, const char *option)
{
    for (size_t i = 0; i < HPU_COUNT(command->options) && command->options[i]; i++)
        if (strcmp(command->options[i], option) == 0)
            return true;
    return false;
}

static bool is_about_one_program(const char *option)
{
    return strcmp(option, "iop") == 0 || strcmp(option, "operands") == 0 ||
           strcmp(option, "hex-version") == 0;
}

/* Fills a zeroed table with the command's options, or with all if there is no command. */
static void list_options(struct hpu_tune *tune, struct hpu_option *table)
{
    const struct hpu_option particular[] = {
        {.name = "output",
         .argument = "OUT",
         .parse = hpu_parse_text,
         .target = &tune->output,
         .help = "a name.asm, a name.hex, or - to print assembly",
         .letter = 'o'},
        HPU_OPTION("cluster", "BASE", hpu_parse_text, &tune->cluster,
                   "take BASE_v0.asm, BASE_v1.asm... as one IOp on several boards; -o and SECOND "
                   "are bases too"),
        HPU_OPTION("optimize", NULL, hpu_parse_flag, &tune->optimize,
                   "whatif optimises the program for each machine first"),
        HPU_OPTION("keep-registers", NULL, hpu_parse_flag, &tune->keep_registers,
                   "optimise only by reordering and placing flushes"),
        HPU_OPTION("effort", "X", parse_effort, &tune->effort,
                   "search X times as long; from 0 to 1000 (default 1; for plan, 0.05)"),
        HPU_OPTION("in-place", NULL, hpu_parse_flag, &tune->in_place,
                   "no effect: check always fails if a call in place would differ"),
        HPU_OPTION("in", "A,B...", hpu_parse_text, &tune->in,
                   "run it on these integers, one for each source"),
        HPU_OPTION("scalar", "N", hpu_parse_text, &tune->scalar,
                   "and on this scalar, or on several with commas between"),
        HPU_OPTION("copies", "N", hpu_parse_positive, &tune->copies,
                   "fuse joins N copies of its inputs (default 1)"),
        HPU_OPTION(
            "bind", "P.TS[N]=Q.TD[M]", hpu_parse_binding, &tune->bindings,
            "feed a source of part P from a result of the earlier part Q; parts count from 0"),
        HPU_OPTION("drop", "P.TD[N]", hpu_parse_drop, &tune->drops,
                   "leave out this result of part P"),
        HPU_OPTION("since", "WHEN", hpu_parse_moment, &tune->since,
                   "plan replays from 03:00, yesterday, a date, an age (10m) or @CYCLES"),
        HPU_OPTION("until", "WHEN", hpu_parse_moment, &tune->until, "and up to such a moment"),
        HPU_OPTION("fuse", "N,N...", hpu_parse_text, &tune->fuse,
                   "plan tries joining up to so many IOps (default 2,4,12)"),
        HPU_OPTION("boards", "N,N...", hpu_parse_text, &tune->boards,
                   "plan tries so many boards (default 2,8)"),
    };
    const struct hpu_option shared[] = {
        HPU_HARDWARE_OPTIONS(&tune->hardware, "KEY=VALUE",
                             "change one parameter; whatif tries each of KEY=V1,V2,..."),
        HPU_OPTION("file", "TRACE", hpu_parse_text, &tune->file,
                   "take the input from this trace; needs no daemon"),
        HPU_OPTION("stream", "NAME", hpu_parse_text, &tune->stream, "take it from this stream"),
        HPU_OPTION("iop", "N", hpu_parse_count, &tune->iop,
                   "which, counted from 0 (default: the slowest)"),
        HPU_OPTION("operands", "REQUEST", parse_operands, tune,
                   "restore TS, TD and TH; as in '<I8@0x8> <I8@0x0 I8@0x4>', auto or none"),
        HPU_OPTION("last-slot", "N", hpu_parse_count, &tune->last_slot,
                   "where TH.0 lies; the parameter heap_last (default 32767)"),
        HPU_HEX_VERSION_OPTION(&tune->hex_version),
        HPU_OPTION("socket", "PATH", hpu_parse_text, &tune->socket, HPU_SOCKET_HELP),
        HPU_OPTION("input-format", "NAME", hpu_parse_text, &tune->reading.input_format,
                   "the trace's format (default: told by its content)"),
        HPU_OPTION("seam", "auto|none|N", hpu_parse_text, &tune->reading.seam,
                   "where a dump of a ring that has wrapped starts"),
        HPU_OPTION("sync-format", "1.7|v2|auto", hpu_parse_text, &tune->reading.sync_format,
                   "the trace's SYNC words: tfhe-rs 1.7's, or later ones"),
        HPU_PARAMS_OPTIONS(&tune->traced),
        HPU_PBS_MODE_ROW(HPU_PARAMS_OPTION, &tune->traced),
        HPU_STYLE_OPTIONS(&tune->style),
        HPU_OPTION("section", "NAME", hpu_parse_text, &tune->style.section,
                   "show only this table of the answer"),
        HPU_OPTION("sort", "COLUMN", hpu_parse_text, &tune->sort,
                   "order by it: numbers descending, text ascending"),
        HPU_OPTION("reverse", NULL, hpu_parse_flag, &tune->reverse, "turn the order round"),
        HPU_OPTION("limit", "N", hpu_parse_count, &tune->limit, "show at most N rows"),
    };

    for (size_t i = 0; i < HPU_COUNT(particular); i++)
        if (!tune->command || takes(tune->command, particular[i].name))
            *table++ = particular[i];
    for (size_t i = 0; i < HPU_COUNT(shared); i++)
        if (!tune->command || !tune->command->replays || !is_about_one_program(shared[i].name))
            *table++ = shared[i];
}

static const struct hpu_tune_command *command_named(const char *name)
{
    for (size_t i = 0; i < HPU_COUNT(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static void describe(const struct hpu_tune_command *command, struct hpu_buf *synopsis,
                     struct hpu_buf *about)
{
    if (command) {
        hpu_buf_printf(synopsis, "%s [OPTION]... %s", command->name, command->operands);
        hpu_buf_printf(about, "%c%s.\n", toupper((unsigned char)*command->help), command->help + 1);
    } else {
        hpu_buf_puts(synopsis, "COMMAND [OPTION]... INPUT");
        hpu_buf_puts(about, "Works on the HPU's programs.\n");
    }
    hpu_buf_puts(about,
                 command && command->replays
                     ? "It replays the IOps of a --file or a --stream on the model."
                     : "An input is an .asm or .hex file, or one IOp of a --file or a --stream.");
    for (size_t i = 0; !command && i < HPU_COUNT(commands); i++)
        hpu_buf_printf(about, "%s\n  %-14s%s", i ? "" : "\n\nCommands:", commands[i]->name,
                       commands[i]->help);
}

static void refuse_conflicts(const struct hpu_cli *cli, const struct hpu_tune *tune)
{
    static const char *const needs[][2] = {
        {"input-format", "file"}, {"seam", "file"}, {"sync-format", "file"}, {"scalar", "in"}};
    static const char *const of_a_trace[] = {"freq-mhz", "threshold", "batch-capacity",
                                             "batch-timeout", "pbs-mode"};
    const struct hpu_tune_command *command = tune->command;
    const bool captured = tune->file || tune->stream;

    if (command->replays && (!captured || tune->path_count > 0))
        hpu_cli_refuse("%s takes --file TRACE or --stream NAME, and no program", command->name);
    for (size_t i = 0; i < HPU_COUNT(needs); i++)
        if (hpu_cli_given(cli, needs[i][0]) && !hpu_cli_given(cli, needs[i][1]))
            hpu_cli_refuse("--%s needs --%s", needs[i][0], needs[i][1]);
    for (size_t i = 0; i < HPU_COUNT(of_a_trace); i++)
        if (hpu_cli_given(cli, of_a_trace[i]) && !captured)
            hpu_cli_refuse("--%s says how a --file or a --stream ran; --set changes the model",
                           of_a_trace[i]);
    if (hpu_cli_given(cli, "last-slot") && !hpu_cli_given(cli, "operands") && !captured)
        hpu_cli_refuse("--last-slot needs --operands");
    if (command->sweeps && !tune->optimize &&
        (tune->keep_registers || hpu_cli_given(cli, "effort")))
        hpu_cli_refuse("--keep-registers and --effort need --optimize");
    if (hpu_cli_given(cli, "last-slot") && hpu_hardware_options_set(&tune->hardware, "heap_last"))
        hpu_cli_refuse("--last-slot and --set heap_last exclude each other");
    if (tune->file && tune->stream)
        hpu_cli_refuse("--file and --stream exclude each other");
    if (hpu_cli_given(cli, "iop") && !captured)
        hpu_cli_refuse("--iop needs --file or --stream");
    if (tune->last_slot > hpu_field_max(HPU_FIELD_SLOT))
        hpu_cli_refuse("--last-slot is at most %u", hpu_field_max(HPU_FIELD_SLOT));
    if (tune->cluster &&
        (captured || hpu_cli_given(cli, "operands") || hpu_cli_given(cli, "hex-version")))
        hpu_cli_refuse("--cluster takes no --file, --stream, --operands or --hex-version");
    if (tune->cluster && tune->path_count + 1 != command->inputs)
        hpu_cli_refuse(command->inputs == 1 ? "--cluster is the only input"
                                            : "give two sets, as in --cluster FIRST SECOND");
    if (tune->cluster && command->writes && !tune->output)
        hpu_cli_refuse("%s needs -o OUT, and writes OUT_v0.asm, OUT_v1.asm...", command->name);
    if (command->takes_more && tune->path_count + captured > HPU_MOST_PARTS / tune->copies)
        hpu_cli_refuse("%s joins at most %d parts", command->name, HPU_MOST_PARTS);
    if (!tune->cluster && tune->path_count + captured != command->inputs &&
        !(command->takes_more && tune->path_count + captured > command->inputs))
        hpu_cli_refuse(
            "%s takes %zu input%s, not %zu: a program's file, --file TRACE or --stream NAME",
            command->name, command->inputs, command->inputs == 1 ? "" : "s",
            tune->path_count + captured);
    if (command->writes && !tune->output)
        hpu_cli_refuse("%s needs -o: a name.asm, a name.hex, or - to print assembly",
                       command->name);
}

static void settle_machine(const struct hpu_cli *cli, struct hpu_tune *tune)
{
    struct hpu_heap *heap = &tune->model.machine.heap;
    struct hpu_error err;

    tune->model = hpu_model_defaults();
    tune->hardware.for_cluster = tune->cluster;
    if (tune->command->sweeps)
        hpu_hardware_options_apply_base(&tune->hardware, &tune->model);
    else
        hpu_hardware_options_apply(&tune->hardware, &tune->model);
    if (hpu_cli_given(cli, "last-slot"))
        *heap = (struct hpu_heap){tune->last_slot, HPU_MIN(heap->size, tune->last_slot + 1)};
    tune->last_slot = heap->last;
    if (hpu_hardware_check(&tune->model.machine, &err) < 0)
        hpu_cli_refuse("%s", err.message);
}

/* Exits on wrong usage. */
static const struct hpu_tune_command *parse(struct hpu_tune *tune, int argc, char **argv)
{
    static struct hpu_buf synopsis, about; /* Static, since a refusal exits while they are held. */
    struct hpu_option table[MOST_OPTIONS] = {0};

    for (int i = 1; !tune->command && i < argc; i++)
        tune->command = command_named(argv[i]);
    if (!tune->command && argc > 1 && *argv[1] != '-')
        hpu_cli_refuse("unknown command '%s'", argv[1]);
    list_options(tune, table);
    describe(tune->command, &synopsis, &about);

    const struct hpu_cli cli = {hpu_buf_text(&synopsis), hpu_buf_text(&about), table};
    const size_t count = hpu_cli_parse(&cli, argc, argv);
    if (!tune->command || count == 0 || command_named(argv[0]) != tune->command)
        hpu_cli_refuse("name a command first, such as 'optimize'");
    tune->paths = argv + 1;
    tune->path_count = count - 1;
    refuse_conflicts(&cli, tune);
    if (tune->command->replays && !hpu_cli_given(&cli, "effort"))
        tune->effort = PLAN_EFFORT;
    settle_machine(&cli, tune);
    return tune->command;
}

int main(int argc, char **argv)
{
    static struct hpu_tune tune = {
        .iop = HPU_NONE, .effort = 1, .copies = 1, .style.unit = HPU_IN_US, .limit = HPU_NONE};
    struct hpu_error err;

    tune.since = tune.until = HPU_OPEN_END;

    const struct hpu_tune_command *command = parse(&tune, argc, argv);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) /* Or the output file would take its place. */
            open("/dev/null", O_RDONLY);
    signal(SIGPIPE, SIG_IGN);
    tune.style.terminal = hpu_terminal_detect();

    int status = tune.output && !tune.cluster ? hpu_tune_check_output(&tune, &err) : 0;
    if (status == 0)
        status = (tune.cluster ? command->run_cluster : command->run)(&tune, &err);
    if (status < 0 || hpu_tune_show(&tune, &err) < 0)
        status = hpu_cli_report(&err);
    hpu_result_fini(&tune.answer);
    return status;
}
