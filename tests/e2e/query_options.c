/* What hputrace-query makes of its command line. */
#include "base/clock.h"
#include "tests/support/scripted.h"

SUITE(query_options);

static void script_clock(const char *mhz)
{
    SCRIPT(text("{`type`: `table`, `freq_mhz`: %s, `columns`: [{`name`: `avg`, `type`: `time`, "
                "`unit`: `cycles`}]}",
                mhz),
           "{`type`: `done`}");
}

/* Every query ends with `chunks`, and one in a unit of time has `retime` before that. */
static const char *without_usual_keys(const char *query)
{
    const char *at = strstr(query, ", \"retime\"=>true,") ?: strstr(query, ", \"chunks\"=>true}");

    return at ? text("%.*s}", (int)(at - query), query) : query;
}

#define ASKED(...) (RUN_OK("hputrace-query", __VA_ARGS__), without_usual_keys(scripted_query()))

Test(query_options, options_go_before_or_after_the_command_and_the_last_wins)
{
    script_clock("400");
    assert_same(ASKED("--stream", "top", "--limit", "1", "--batch-size", "latency", "--stream=b",
                      "--limit", "2"),
                "{\"type\"=>\"query\", \"command\"=>\"latency\", \"streams\"=>[\"b\"], "
                "\"by\"=>\"batch-size\", \"limit\"=>2}");
    assert_contains(ASKED("latency", "--batch-size", "4"), "\"batch_size\"=>4");
    assert_contains(ASKED("batches", "--batch-size", "4"), "\"batches\", \"batch_size\"=>4}");
    assert_contains(ASKED("top", "-k", "3"), "\"limit\"=>3");
    cr_assert_null(strstr(ASKED("top", "-k", "0"), "limit"));
    assert_contains(ASKED("summary", "--type", "a", "--type", "b,c"),
                    "\"types\"=>[\"a\", \"b,c\"]");
    assert_contains(ASKED("batches", "--threshold", "150000"), "\"threshold\"=>150000");
    assert_contains(ASKED("compare", "x", "y", "--fail-above", "2.5%"), "\"fail_above\"=>0.025");
    assert_contains(scripted_query(), "\"streams\"=>[\"x\", \"y\"]");
}

Test(query_options, a_bare_min_avg_is_in_the_unit_of_the_output)
{
    script_clock("400");
    assert_contains(ASKED("summary", "--min-avg", "3.3us"), "\"min_avg_ns\"=>3300}");
    assert_contains(ASKED("summary", "--min-avg", "50cycles"), "\"min_avg_cycles\"=>50}");
    assert_contains(ASKED("summary", "--min-avg", "3.3"),
                    "\"min_avg_ns\"=>3300, \"min_avg_bare\"=>3.3");
    assert_contains(ASKED("summary", "--min-avg", "2", "--unit", "ms"), "\"min_avg_ns\"=>2000000,");
    assert_contains(ASKED("summary", "--min-avg", "7", "--unit", "cycles"),
                    "\"min_avg_cycles\"=>7,");
}

Test(query_options, a_moment_is_a_date_an_age_or_a_counter)
{
    static const char *const dates[][2] = {
        {"2025-03-01T12:00:00Z", "1740830400000000000"},
        {"2025-03-01t13:30:00.123456789+01:30", "1740830400123456789"},
        {"2025-03-01 07:00:00.5-05:00", "1740830400500000000"},
        {"2025-03-01T14:00", "1740830400000000000"},
        {"2024-02-29", "1709157600000000000"},
    };

    script_clock("400");
    setenv("TZ", "EET-2", 1);
    for (size_t i = 0; i < HPU_COUNT(dates); i++)
        assert_contains(ASKED("events", "--until", dates[i][0]),
                        text("\"until_wall_ns\"=>%s}", dates[i][1]));
    assert_contains(ASKED("events", "--since", "1h", "--since", "@42"),
                    "\"events\", \"since_time\"=>42}");

    const uint64_t before_ns = hpu_wall_ns();
    const uint64_t asked_ns =
        strtoull(strrchr(ASKED("events", "--since", "10m"), '>') + 1, NULL, 10);
    cr_assert_geq(asked_ns + 600 * HPU_SECOND, before_ns);
    cr_assert_leq(asked_ns + 600 * HPU_SECOND, hpu_wall_ns());
}

Test(query_options, wrong_usage_exits_2_and_says_why)
{
    static const char *const cases[][7] = {
        {"name a command", "--unit", "us"},
        {"unknown command 'latenzy'", "latenzy"},
        {"unknown option '--fast'", "latency", "--fast"},
        {"--stage does not apply to latency", "--stage", "issue", "latency"},
        {"--interval does not apply to iops", "iops", "--interval", "1s"},
        {"--file does not apply to delete", "delete", "--file", "a"},
        {"not one of table, json, csv, markdown", "latency", "--format", "xml"},
        {"a file goes after --file", "latency", "trace.json"},
        {"does not go with --by lut", "latency", "--batch-size", "--by", "lut"},
        {"needs a size", "batches", "--batch-size"},
        {"reads one file", "latency", "--file", "a", "--file", "b"},
        {"apply only to files", "latency", "--seam", "none"},
        {"prune needs the name of one stream", "prune"},
        {"delete needs the name of one stream", "delete", "a", "b"},
        {"not a percentage", "compare", "--fail-above", "0.02"},
        {"not a date", "events", "--since", "2025-02-30T00:00:00Z"},
        {"not a date", "events", "--since", "2025-02-03T00:00:00+1"},
        {"not a time", "summary", "--min-avg", "3 parsecs"},
        {"the clock must be", "latency", "--freq-mhz", "4e8"},
        {"the shortest is", "watch", "--interval", "0"},
        {"table and json", "watch", "--format", "csv"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const char *const *words = cases[i];
        struct process *run =
            RUN("hputrace-query", words[1], words[2], words[3], words[4], words[5]);

        assert_contains(run->err, words[0]);
        cr_assert_eq(run->status, 2, "%s", run->err);
    }
}

Test(query_options, help_lists_the_commands_or_the_options_of_one)
{
    const char *commands = RUN_OK("hputrace-query", "--help")->out;

    assert_contains(commands, "\nCommands for making a program faster:\n  explain ");
    assert_contains(commands, "\nCommands for any of these:\n  compare ");
    cr_assert_null(strstr(commands, "--sort"));

    const char *help = RUN_OK("hputrace-query", "-h", "watch")->out;
    assert_contains(help, "--interval TIME");
    cr_assert_null(strstr(help, "--sort"));
}

Test(query_options, without_a_daemon_it_says_where_it_looked_and_what_to_do)
{
    for (const char *const *command = ARGS("latency", "watch"); *command; command++) {
        struct process *run = RUN("hputrace-query", *command);

        cr_assert_eq(run->status, 1);
        assert_contains(run->err, scratch("socket"));
        assert_contains(run->err, "--file");
    }
}
