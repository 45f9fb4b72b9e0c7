#include "daemon/server/config.h"

#include <ctype.h>
#include <ini.h>
#include <strings.h>
#include <uv.h>

#include "base/cli.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"

#define FILE_LIMIT (64 * HPU_KIB)

struct reader {
    const struct hpu_cli *cli;
    const char *rest; /* Of the file's text. */
    int line;
    bool failed;
    struct hpu_error *err;
};

static int parse_path(const char *text, void *target, struct hpu_error *err)
{
    const char *path;

    if (hpu_parse_text(text, &path, err) < 0)
        return -1;
    hpu_free(*(char **)target);
    *(char **)target = hpu_strdup(path);
    return 0;
}

static int parse_query_memory(const char *text, void *target, struct hpu_error *err)
{
    if (hpu_parse_size(text, target, err) < 0)
        return -1;
    if (*(uint64_t *)target < 16 * HPU_MIB)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is less than the least, 16MiB", text);
    return 0;
}

/* inih would cut a long line silently, and take an indented one as going on from the last. */
static char *next_line(char *line, int capacity, void *context)
{
    struct reader *reader = context;
    const char *start = reader->rest + strspn(reader->rest, " \t");
    size_t length = strcspn(start, "\r\n");

    if (reader->failed || !*reader->rest)
        return NULL;
    reader->line++;
    reader->rest = start + length + (start[length] == '\r');
    reader->rest += *reader->rest == '\n';
    if (*start == '#' || *start == ';')
        length = 0;
    if (length >= (size_t)capacity) {
        reader->failed = true;
        hpu_error_set(reader->err, HPU_FAULT_FAILED, "longer than %d bytes", capacity - 1);
        return NULL;
    }
    *(char *)mempcpy(line, start, length) = '\0';
    return line;
}

static const struct hpu_option *find_setting(const struct hpu_cli *cli, const char *key)
{
    for (const struct hpu_option *option = cli->options; strcmp(option->name, "config") != 0;
         option++) {
        size_t at = 0;

        while (key[at] && option->name[at] == (key[at] == '_' ? '-' : tolower((uint8_t)key[at])))
            at++;
        if (!key[at] && !option->name[at])
            return option;
    }
    return NULL;
}

/* Without its quotes, or else without a comment after it. The caller frees it. */
static char *bare_value(const char *value)
{
    const char *quote = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    size_t length = 0;

    if (quote)
        return hpu_format("%.*s", (int)(quote - value - 1), value + 1);
    while (value[length] && !(isblank((uint8_t)value[length]) &&
                              value[length + strspn(value + length, " \t")] == '#'))
        length++;
    return hpu_format("%.*s", (int)length, value);
}

static int apply(struct reader *reader, const char *section, const char *key, const char *value)
{
    const struct hpu_option *option = find_setting(reader->cli, key);
    union {
        char *path;
        uint64_t number;
    } overridden = {0};

    if (*section && strcasecmp(section, "hputraced") != 0)
        return hpu_fail(reader->err, "there is no section [%s], only [hputraced]", section);
    if (!option)
        return hpu_fail(reader->err, "there is no setting '%s'", key);

    char *bare = bare_value(value);
    int result = option->parse(bare, option->given ? &overridden : option->target, reader->err);
    if (option->parse == parse_path)
        hpu_free(overridden.path);
    hpu_free(bare);
    return result < 0 ? hpu_error_wrap(reader->err, "%s", key) : 0;
}

static int on_setting(void *context, const char *section, const char *key, const char *value)
{
    struct reader *reader = context;

    reader->failed = apply(reader, section, key, value) < 0;
    return 1;
}

static int read_file(const struct hpu_cli *cli, const char *path, struct hpu_error *err)
{
    struct hpu_buf text = {0};
    int result = hpu_file_read(path, FILE_LIMIT, &text, err);
    struct reader reader = {.cli = cli, .rest = hpu_buf_text(&text), .err = err};

    if (result == 0 && strlen(reader.rest) < text.size)
        result = hpu_fail(err, "%s: holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
    if (result == 0) {
        int bad_line = ini_parse_stream(next_line, &reader, on_setting, &reader);

        if (bad_line != 0)
            result = hpu_fail(err, "%s:%d: expected 'setting = value'", path, bad_line);
        else if (reader.failed)
            result = hpu_error_wrap(err, "%s:%d", path, reader.line);
    }
    hpu_buf_fini(&text);
    err->fault = HPU_FAULT_FAILED;
    return result;
}

static char *default_data_dir(void)
{
    const char *service = getenv("STATE_DIRECTORY"), *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");

    if (service && *service)
        return hpu_strdup(service);
    if (state && *state)
        return hpu_format("%s/hputrace", state);
    return home && *home ? hpu_format("%s/.local/state/hputrace", home)
                         : hpu_strdup("/var/lib/hputrace");
}

int hpu_config_load(struct hpu_config *config, int argc, char **argv, struct hpu_error *err)
{
    const char *file = NULL;
    bool no_record = false;
    /* Those before "config" are also the file's settings. */
    struct hpu_option options[] = {
        HPU_OPTION("socket", "PATH", parse_path, &config->socket_path, HPU_SOCKET_HELP),
        HPU_OPTION("data-dir", "DIR", parse_path, &config->data_dir,
                   "where captures are kept (default ~/.local/state/hputrace)"),
        HPU_OPTION("no-record", NULL, hpu_parse_flag, &no_record,
                   "keep statistics only, in memory"),
        HPU_OPTION("retain-size", "SIZE", hpu_parse_size, &config->retention.size_bytes,
                   "the most to keep on disk; 0 for no limit (default 10GiB)"),
        HPU_OPTION("retain-time", "TIME", hpu_parse_duration, &config->retention.age_ns,
                   "remove records older than this (default: no limit)"),
        HPU_OPTION("stall-after", "TIME", hpu_parse_duration, &config->stall_ns,
                   "silence with work outstanding that counts as a stall (default 5s)"),
        HPU_OPTION("max-connections", "N", hpu_parse_positive, &config->connection_limit,
                   "default 512"),
        HPU_OPTION("max-streams", "N", hpu_parse_positive, &config->stream_limit, "default 1024"),
        HPU_OPTION("query-memory", "SIZE", parse_query_memory, &config->query_memory_bytes,
                   "the memory that all queries share (default 512MiB)"),
        HPU_OPTION("replay-threads", "N", hpu_parse_positive, &config->replay_threads,
                   "the most that one replay folds with (default: one for each core)"),
        HPU_OPTION("config", "FILE", hpu_parse_text, &file, "read the settings above from a file"),
        HPU_OPTION("private", NULL, hpu_parse_flag, &config->is_private,
                   "serve one hputrace-query --file, and end with standard input"),
        HPU_OPTION("no-trials", NULL, hpu_parse_flag, &config->no_trials,
                   "with --private, name no IOp by what it computes"),
        {0},
    };
    const struct hpu_cli cli = {"[OPTION]...",
                                "Takes in HPU events and spans, analyses and records them, and "
                                "answers hputrace-query.\nRuns in the foreground.",
                                options};

    *config = (struct hpu_config){
        .retention.size_bytes = UINT64_C(10) << 30,
        .stall_ns = 5 * HPU_SECOND,
        .connection_limit = 512,
        .stream_limit = 1024,
        .query_memory_bytes = 512 * HPU_MIB,
        .replay_threads = uv_available_parallelism(),
    };
    if (hpu_cli_parse(&cli, argc, argv) > 0)
        hpu_cli_refuse("unexpected argument '%s'", argv[0]);
    if (config->is_private && !config->data_dir)
        hpu_cli_refuse("--private needs --data-dir");
    if (config->no_trials && !config->is_private)
        hpu_cli_refuse("--no-trials needs --private");
    if (file && read_file(&cli, file, err) < 0)
        return -1;
    if (config->is_private && !hpu_cli_given(&cli, "query-memory"))
        config->query_memory_bytes = UINT64_MAX; /* Its one user has no way to raise it. */
    if (config->is_private)
        config->retention = (struct hpu_retention){0};
    if (!config->socket_path)
        config->socket_path = hpu_socket_path(NULL, HPU_SOCKET_SERVER);
    if (no_record) {
        hpu_free(config->data_dir);
        config->data_dir = NULL;
    } else if (!config->data_dir) {
        config->data_dir = default_data_dir();
    }
    return 0;
}

void hpu_config_fini(struct hpu_config *config)
{
    hpu_free(config->socket_path);
    hpu_free(config->data_dir);
}
