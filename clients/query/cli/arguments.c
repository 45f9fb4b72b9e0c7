/* The command line. Options may come before the command and differ from one command to the next, so
 * it is read twice: with every option there is, to find the command, then with that command's. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/socket.h"
#include "clients/common/range_end.h"
#include "clients/query/cli/commands.h"
#include "clients/query/cli/help.h"

struct table {
    struct hpu_option *options; /* Ends with an empty row. */
    size_t count;
};

/* What needs more work before it goes into the session. */
struct draft {
    struct hpu_range_end since, until, split;
    const char *min_avg;
    bool by_batch_size;
};

static int parse_name(const char *text, void *target, struct hpu_error *err)
{
    return hpu_parse_text(text, &text, err) < 0 ? -1 : hpu_parse_list(text, target, err);
}

static int parse_batch_size(const char *text, void *target, struct hpu_error *err)
{
    *(uint64_t *)target = HPU_NONE;
    return text ? hpu_parse_positive(text, target, err) : 0;
}

static int parse_top(const char *text, void *target, struct hpu_error *err)
{
    uint64_t *limit = target;

    if (hpu_parse_count(text, limit, err) < 0)
        return -1;
    if (*limit == 0)
        *limit = HPU_NONE;
    return 0;
}

/* Returns what follows a number of 0 or more, or NULL. */
static const char *after_number(const char *text, double *number)
{
    char *end;

    *number = strtod(text, &end);
    return isdigit((unsigned char)*text) && isfinite(*number) ? end + strspn(end, " ") : NULL;
}

static int parse_fail_above(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_request *request = target;
    double percent;
    const char *rest = after_number(text, &percent);

    if (!rest || (strcmp(rest, "%") != 0 && (*rest || percent != 0)))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is not a percentage such as 2%%", text);
    request->fail_above = percent / 100;
    request->gate = true;
    return 0;
}

/* Sets one of `ns` and `cycles`, from the number at the start of `text`. */
static int set_time(const char *text, const char *unit, uint64_t *ns, uint64_t *cycles,
                    struct hpu_error *err)
{
    const bool in_cycles = strcmp(unit, "cycles") == 0;
    char *time =
        hpu_format("%.*s%s", (int)strspn(text, "0123456789.eE+-"), text,
                   in_cycles ? "ns" : unit); /* Either way, a count of the smallest unit. */

    *ns = *cycles = HPU_NONE;

    const int result = hpu_parse_duration(time, in_cycles ? cycles : ns, err);
    hpu_free(time);
    return result;
}

static int parse_min_change(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_request *request = target;
    double number;
    const char *unit = after_number(text, &number);

    if (!unit || (!*unit && number != 0) ||
        set_time(text, *unit ? unit : "ns", &request->min_change_ns, &request->min_change_cycles,
                 err) < 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is not a time such as 10us or 500cycles",
                           text);
    return 0;
}

/* A bare number is in the unit of the output: --unit, or the table's own if it has no clock. */
static void settle_min_avg(struct hpu_session *session, const char *text)
{
    struct hpu_request *request = &session->request;
    struct hpu_error err;
    double number;
    const char *unit = after_number(text, &number);

    if (!unit || set_time(text, *unit ? unit : hpu_time_unit_names[session->style.unit],
                          &request->min_avg_ns, &request->min_avg_cycles, &err) < 0)
        hpu_cli_refuse("--min-avg: '%s' is not a time such as 3.3us or 500cycles, or a number",
                       text);
    request->min_avg_bare = *unit ? 0 : number;
}

static void add(struct table *table, struct hpu_option option)
{
    table->options = hpu_realloc(table->options, table->count + 2, sizeof option);
    table->options[table->count++] = option;
    table->options[table->count] = (struct hpu_option){0};
}

static void add_own(struct table *table, const struct hpu_command_spec *command)
{
    for (const struct hpu_option *own = hpu_subcommand_of(command).options; own && own->name; own++)
        add(table, *own);
}

static struct hpu_option *find(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->options[i].name, name) == 0)
            return &table->options[i];
    return NULL;
}

/* An option as its key describes it. A few are read into something else than their key's field. */
static struct hpu_option option_for(const struct hpu_key *key, struct hpu_session *session,
                                    struct draft *draft)
{
    void *field = (char *)&session->request + key->offset;
    struct hpu_option special[] = {
        {.name = "stream", .parse = parse_name, .target = field},
        {"batch-size", NULL, parse_batch_size, field, .optional = true},
        {.name = "since", .parse = hpu_parse_moment, .target = &draft->since},
        {.name = "until", .parse = hpu_parse_moment, .target = &draft->until},
        {.name = "split", .parse = hpu_parse_moment, .target = &draft->split},
        {.name = "min-change", .parse = parse_min_change, .target = &session->request},
        {.name = "min-avg", .parse = hpu_parse_text, .target = &draft->min_avg},
        {.name = "fail-above", .parse = parse_fail_above, .target = &session->request},
    };
    const struct hpu_option *found =
        find(&(struct table){special, HPU_COUNT(special)}, key->option);
    struct hpu_option option = found ? *found
                                     : (struct hpu_option){.name = key->option,
                                                           .parse = hpu_key_parser(key),
                                                           .target = field};

    option.argument = key->argument;
    option.help = key->help;
    return option;
}

/* The options of one command; with NULL, all the shared ones. */
static struct table options_of(const struct hpu_command_spec *command, struct hpu_session *session,
                               struct draft *draft)
{
    const struct hpu_option keyless[] = {
        HPU_OPTION("socket", "PATH", hpu_parse_text, &session->socket, HPU_SOCKET_HELP),
        HPU_OPTION("file", "PATH", parse_name, &session->files,
                   "read a file, a directory or - instead of a stream; needs no daemon"),
        HPU_OPTION("input-format", "NAME", hpu_parse_text, &session->reading.input_format,
                   "the file's format (default: told by its content)"),
        HPU_OPTION("seam", "auto|none|N", hpu_parse_text, &session->reading.seam,
                   "where a dump of a ring that has wrapped starts"),
        HPU_OPTION("sync-format", "1.7|v2|auto", hpu_parse_text, &session->reading.sync_format,
                   "the SYNC words of tfhe-rs 1.7, or of later releases"),
        HPU_OPTION("type-from", "ARG", hpu_parse_text, &session->reading.type_from,
                   "take a span's type from this argument or column of the file"),
        HPU_OPTION("programs", "DIR", parse_name, &session->programs,
                   "name IOps after the .asm and .hex files there (repeatable)"),
        HPU_OPTION("pattern", "TEXT", hpu_parse_text, &session->pattern,
                   "name each file by what follows TEXT in its path"),
        HPU_OPTION("cluster", NULL, hpu_parse_flag, &session->cluster,
                   "the streams or files are the boards of one machine, not runs to compare"),
        HPU_STYLE_OPTIONS(&session->style),
        HPU_OPTION("top", "N", parse_top, &session->request.limit,
                   "show the first N rows; 0 for all", .letter = 'k'),
    };
    static char by_help[160];
    struct table table = {0};

    if (command)
        add_own(&table, command);
    for (size_t i = 0; i < HPU_COUNT(keyless); i++)
        if (i == 0 || !command || hpu_command_has_option(command, keyless[i].name))
            add(&table, keyless[i]);
    for (const struct hpu_key *key = hpu_keys; key->name; key++)
        if (key->option && !find(&table, key->option) &&
            (!command || hpu_command_has_option(command, key->option)))
            add(&table, option_for(key, session, draft));
    if (command && command->groupings) {
        snprintf(by_help, sizeof by_help, "what to group by: %s", command->groupings);
        find(&table, "by")->help = by_help;
    }
    return table;
}

static int ignore(const char *text, void *target, struct hpu_error *err)
{
    (void)text, (void)target, (void)err;
    return 0;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Returns the first operand, or NULL, and marks in `all` the options that were given. */
static const char *find_command_name(struct table *all, int argc, char **argv)
{
    static char blank[] = "";
    char **words = hpu_alloc((size_t)argc, sizeof *words);
    const char *name = NULL;

    for (const struct hpu_command_spec *command = hpu_commands; command->name; command++)
        add_own(all, command);
    for (size_t i = 0; i < all->count; i++)
        all->options[i].parse = ignore;
    for (int i = 0; i < argc; i++)
        words[i] = asks_for_help(argv[i]) ? blank : argv[i];

    const size_t count = hpu_cli_parse(&(struct hpu_cli){.options = all->options}, argc, words);
    for (size_t i = 0; !name && i < count; i++)
        name = words[i] == blank ? NULL : words[i];
    hpu_free(words);
    return name;
}

static noreturn void help_or_refuse(int argc, char **argv)
{
    static struct hpu_buf about;

    hpu_help_describe_commands(&about);

    const struct hpu_cli cli = {.synopsis = "COMMAND [OPTION]...",
                                .about = hpu_buf_text(&about),
                                .options = &(struct hpu_option){0}};
    for (int i = 1; i < argc; i++)
        if (asks_for_help(argv[i]))
            hpu_cli_parse(&cli, 2, (char *[]){argv[0], argv[i]});
    hpu_cli_refuse("name a command, such as 'streams' or 'latency'");
}

/* Operands are files beside a --file and streams beside a --stream. Alone, they are files if one of
 * them exists. */
static bool operands_are_files(const struct hpu_session *session)
{
    if (session->files.count > 0 || session->request.streams.count > 0)
        return session->files.count > 0;
    for (size_t i = 0; i < session->operand_count; i++)
        if (strcmp(session->operands[i], "-") == 0 || access(session->operands[i], F_OK) == 0)
            return true;
    return false;
}

static void take_operands(const struct hpu_command_spec *command, struct hpu_session *session)
{
    const bool many = hpu_command_scope(command, &session->request) == HPU_SOME_STREAMS;
    struct hpu_list *list =
        many && operands_are_files(session) ? &session->files : &session->request.streams;
    struct hpu_error err;

    if (command->operands || session->operand_count == 0)
        return;
    if (!many && command->scope != HPU_NAMED_STREAM)
        hpu_cli_refuse("unexpected '%s'; a file goes after --file, and a stream after --stream",
                       session->operands[0]);
    for (size_t i = 0; i < session->operand_count; i++)
        if (parse_name(session->operands[i], list, &err) < 0)
            hpu_cli_refuse("a stream or file: %s", err.message);
    session->operand_count = 0;
}

static void settle_subject(const struct hpu_command_spec *command, struct hpu_session *session)
{
    const struct hpu_private_reading *reading = &session->reading;
    struct hpu_list *streams = &session->request.streams;

    take_operands(command, session);
    if (command->scope == HPU_NAMED_STREAM && streams->count != 1)
        hpu_cli_refuse("%s needs the name of one stream", command->name);
    if (session->files.count == 0 &&
        (reading->input_format || reading->seam || reading->sync_format || reading->type_from ||
         session->pattern))
        hpu_cli_refuse(
            "--input-format, --seam, --sync-format, --type-from and --pattern apply only to files");
    if (session->files.count == 0 && session->programs.count > 0 &&
        hpu_command_has_option(command, "file"))
        hpu_cli_refuse("--programs applies only to files; 'name --programs' names a daemon's IOps");
    if (session->request.board ||
        (command->scope != HPU_ONE_STREAM && command->scope != HPU_ONE_HPU_STREAM))
        return;
    if (session->files.count > 1 && streams->count == 0)
        hpu_cli_refuse("%s reads one file; 'compare' takes several", command->name);
    if (streams->count > 1) {
        streams->items[0] = streams->items[streams->count - 1];
        streams->count = 1;
    }
}

static void settle_request(const struct hpu_command_spec *command, struct hpu_request *request,
                           const struct draft *draft)
{
    struct hpu_error err;

    request->since_wall_ns = draft->since.wall_ns;
    request->since_time = draft->since.time;
    request->until_wall_ns = draft->until.wall_ns;
    request->until_time = draft->until.time;
    request->split_wall_ns = draft->split.wall_ns;
    request->split_time = draft->split.time;
    if (draft->by_batch_size && request->by && strcmp(request->by, "batch-size") != 0)
        hpu_cli_refuse("--batch-size does not go with --by %s", request->by);
    if (draft->by_batch_size) /* Where it is no grouping, it only filters. */
        request->by =
            command->groupings && strstr(command->groupings, "batch-size") ? "batch-size" : NULL;
    if (draft->by_batch_size && !request->by && request->batch_size == HPU_NONE)
        hpu_cli_refuse("%s needs a size after --batch-size; 'latency --batch-size' groups by size",
                       command->name);
    if (hpu_params_check(&request->params, &err) < 0)
        hpu_cli_refuse("%s", err.message);
}

static const char *operands_of(const struct hpu_command_spec *command)
{
    if (command->operands)
        return command->operands;
    return command->scope == HPU_SOME_STREAMS   ? "[STREAM... | FILE...]"
           : command->scope == HPU_NAMED_STREAM ? "STREAM"
                                                : "";
}

const struct hpu_command_spec *hpu_subcommand_parse(struct hpu_session *session, int argc,
                                                    char **argv)
{
    static struct table all, own; /* Static, like all that is still held when a refusal exits. */
    struct draft draft = {.since = HPU_OPEN_END, .until = HPU_OPEN_END, .split = HPU_OPEN_END};
    char synopsis[128], about[128];

    all = options_of(NULL, session, &draft);
    const char *name = find_command_name(&all, argc, argv);
    if (!name)
        help_or_refuse(argc, argv);

    const struct hpu_command_spec *command = hpu_command_named(name);
    if (!command || command->socket_only)
        hpu_cli_refuse("unknown command '%s'", name);
    own = options_of(command, session, &draft);
    for (size_t i = 0; i < all.count; i++)
        if (all.options[i].given && !find(&own, all.options[i].name))
            hpu_cli_refuse("--%s does not apply to %s", all.options[i].name, name);

    snprintf(synopsis, sizeof synopsis, "%s [OPTION]... %s", name, operands_of(command));
    snprintf(about, sizeof about, "%c%s.", toupper((unsigned char)*command->help),
             command->help + 1);
    const struct hpu_cli cli = {synopsis, about, own.options};
    session->operand_count = hpu_cli_parse(&cli, argc, argv) - 1;
    session->operands = argv + 1;
    session->unit_given = hpu_cli_given(&cli, "unit");
    session->style.section = session->request.section;
    session->request.command = command->name;
    session->request.retime = session->style.unit != HPU_IN_CYCLES;
    draft.by_batch_size = hpu_cli_given(&cli, "batch-size");
    hpu_range_settle(&draft.since, &draft.until);
    settle_request(command, &session->request, &draft);
    if (draft.min_avg)
        settle_min_avg(session, draft.min_avg);
    settle_subject(command, session);
    if (session->files.count > 0 &&
        (draft.since.wall_ns & draft.until.wall_ns & draft.split.wall_ns) != HPU_NONE) {
        session->request.loaded = true;
        session->request.since_age_ns = draft.since.age_ns;
        session->request.until_age_ns = draft.until.age_ns;
        session->request.split_age_ns = draft.split.age_ns;
    }
    session->request.loaded |= session->files.count > 0 && strstr(command->options, " since");
    hpu_free(all.options);
    hpu_free(own.options);
    return command;
}
