/* The daemon as systemd runs it: activation, notification and the configuration file. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/socket.h"
#include "tests/support/answer.h"

SUITE(service);

static int bound_socket(int type, const char *path)
{
    struct sockaddr_un address;
    struct hpu_error err;
    int fd = socket(AF_UNIX, type, 0);

    cr_assert_eq(hpu_socket_address(path, &address, &err), 0);
    cr_assert_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static int listen_as_manager(void)
{
    setenv("NOTIFY_SOCKET", scratch("notify"), 1);
    setenv("STATE_DIRECTORY", scratch("state"), 1);
    return bound_socket(SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, scratch("notify"));
}

static bool told(int manager, const char *state)
{
    char message[256] = "";

    return recv(manager, message, sizeof message - 1, 0) > 0 && strstr(message, state);
}

Test(service, starts_on_the_first_client_says_that_it_is_ready_and_feeds_the_watchdog)
{
    require_program("systemd-socket-activate");

    const int manager = listen_as_manager();
    struct process *daemon =
        start(ARGS("systemd-socket-activate", "-l", scratch("socket"), "-E", "NOTIFY_SOCKET", "-E",
                   "STATE_DIRECTORY", "-E", "WATCHDOG_USEC=400000", "-E",
                   text("HPUTRACE_SOCKET=%s", scratch("unused")), program("hputraced"), "--config",
                   "systemd/hputraced.conf"));

    EVENTUALLY(strstr(read_file(daemon->err_path, NULL), "Listening on"));
    cr_assert_not(told(manager, "READY=1"));
    assert_same(scalar_text(member(member(QUERY("status"), "totals"), "data_dir")),
                scratch("state"));
    EVENTUALLY(told(manager, "READY=1"));
    for (int beat = 0; beat < 3; beat++)
        EVENTUALLY(told(manager, "WATCHDOG=1"));
    kill(daemon->pid, SIGTERM);
    EVENTUALLY(told(manager, "STOPPING=1"));
    succeeded(finish(daemon));
    cr_assert_eq(access(scratch("socket"), F_OK), 0, "the daemon removed systemd's socket");
    cr_assert_neq(access(scratch("unused"), F_OK), 0);
}

/* Hands over a socket that the test goes on holding, as systemd does. */
static struct process *activate(int listener)
{
    return start(ARGS("bash", "-c", "LISTEN_PID=$$ LISTEN_FDS=1 exec \"$0\" 3<&\"$1\"",
                      program("hputraced"), text("%d", listener)));
}

Test(service, an_activated_socket_keeps_its_clients_across_restarts)
{
    const int manager = listen_as_manager(),
              listener = bound_socket(SOCK_STREAM, scratch("socket"));
    const int endings[] = {SIGTERM, SIGKILL, SIGTERM};

    cr_assert_eq(listen(listener, 8), 0);
    for (size_t round = 0; round < HPU_COUNT(endings); round++) {
        struct process *early = start(ARGS("hputrace-mockup", "--iops", "2"));
        struct process *daemon = activate(listener);

        EVENTUALLY(told(manager, "READY=1"));
        succeeded(finish(early));
        cr_assert_eq(cell_int(QUERY("streams"), 0, "iops"), 2 * ((int64_t)round + 1));
        stop(daemon, endings[round]);
    }
}

static const char *configuration(const char *content)
{
    return write_file("settings.conf", content, strlen(content));
}

Test(service, a_bad_setting_is_refused_with_its_line)
{
    const char *const cases[][2] = {
        {"retain-sise = 1GiB", "there is no setting 'retain-sise'"},
        {"retain-size = lots", "retain-size: 'lots' is not a size"},
        {"max-streams = 0", "max-streams: "},
        {"private = yes", "there is no setting 'private'"},
        {"no-record", "expected 'setting = value'"},
        {text("data-dir = /%0300d", 0), "longer than 199 bytes"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const char *path = configuration(text("# Ours\nstall-after = 1s\n%s\n", cases[i][0]));
        const struct process *daemon =
            RUN("hputraced", "--data-dir", scratch("data"), "--config", path);

        cr_assert_eq(daemon->status, 1);
        assert_contains(daemon->err, text("%s:3: %s", path, cases[i][1]));
    }
}

Test(service, settings_apply_however_the_file_was_saved_and_the_command_line_wins)
{
    DAEMON("--retain-time", "2s", "--config",
           configuration("\xef\xbb\xbf# Ours\r\n[hputraced]\r\n"
                         "\tRetain_Size=\"3 MiB\" # Small\r\n  retain-time = 1h"));

    yajl_val status = QUERY("status", "--unit", "ns");
    cr_assert_eq(total_int(status, "retain_size"), 3 << 20);
    cr_assert_eq(total_int(status, "retain_time"), 2000000000);
}

static const char *limits_under(const char *path)
{
    struct process *daemon = DAEMON("--config", path);
    yajl_val totals = member(QUERY("status"), "totals");

    succeeded(stop(daemon, SIGTERM));
    return text("%s %s %s", scalar_text(member(totals, "retain_size")),
                scalar_text(member(totals, "retain_time")),
                scalar_text(member(totals, "recording")));
}

Test(service, the_sample_configuration_shows_the_defaults)
{
    const char *uncommented =
        RUN_OK("sed", "-E", "/^#(socket|data-dir)/d; s/^#([a-z])/\\1/", "systemd/hputraced.conf")
            ->out;

    assert_contains(uncommented, "\nretain-size = ");
    assert_same(limits_under(configuration(uncommented)), "10737418240 null true");
    assert_same(limits_under("systemd/hputraced.conf"), "10737418240 null true");
}
