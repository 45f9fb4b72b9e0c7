/* Which keys of a query each command takes. */
#include "tests/support/peer.h"

SUITE(keys);

/* Every message of the answer. `keys` is JSON that follows a comma. */
static const char *ask(const char *command, const char *keys)
{
    const int fd = peer_greeted();
    const char *all = "", *message;

    peer_send(fd, text("{`type`: `query`, `command`: `%s`, %s}", command, keys));
    do {
        message = peer_receive(fd);
        all = text("%s%s\n", all, message);
    } while (*message && !strstr(message, "=>\"done\"") && !strstr(message, "=>\"error\""));
    return all;
}

Test(keys, one_that_the_command_would_ignore_is_refused)
{
    static const char *const cases[][3] = {
        {"latency", "types", "[`PBS`]"},  {"latency", "stage", "`issue`"},
        {"iops", "batch_size", "2"},      {"events", "by", "`unit`"},
        {"inflight", "iop", "0"},         {"inflight", "threshold", "9"},
        {"streams", "since_time", "5"},   {"summary", "gate", "true"},
        {"explain", "fail_above", "0.5"}, {"capture", "limit", "1"},
        {"delete", "names", "[`LD`]"},    {"prune", "tracks", "[`LD`]"},
    };

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "1");
    for (size_t i = 0; i < HPU_COUNT(cases); i++)
        assert_contains(
            ask(cases[i][0], text("`streams`: [`s`], `%s`: %s", cases[i][1], cases[i][2])),
            text("'%s' does not take '%s'", cases[i][0], cases[i][1]));
    cr_assert_eq(row_count(QUERY("iops", "--stream", "s")), 1);
}

Test(keys, an_unknown_one_or_a_neutral_value_asks_for_nothing)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "1");

    const char *plain = ask("latency", "`streams`: [`s`]");
    assert_contains(plain, "\"PBS\"");
    assert_same(ask("latency", "`colour`: 3, `types`: [], `stage`: ``, `details`: false, "
                               "`gate`: null, `fail_above`: 0"),
                plain);
    assert_contains(ask("inflight", "`threshold`: 0"), "\"done\"");
}

Test(keys, the_daemon_lists_them)
{
    start_daemon(NULL);

    const char *all = ask("keys", "`limit`: null");
    assert_contains(all, "[\"summary\", \"types\", \"list\", \"type\", ");
    assert_contains(all, "[\"latency\", \"distribution\", \"flag\", nil, ");
    cr_assert_null(strstr(all, "[\"latency\", \"types\""));
    cr_assert_null(strstr(all, "[\"watch\""));
}
