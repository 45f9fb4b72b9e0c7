/* How long hputrace-query waits for a daemon, and what it says meanwhile. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/socket.h"
#include "proto/message.h"
#include "tests/support/answer.h"

SUITE(patience);

#define WAITING "waiting for the daemon at"

static struct process *start_status(const char *timeout)
{
    return start(
        ARGS("env", text("HPUTRACE_TIMEOUT=%s", timeout), program("hputrace-query"), "status"));
}

static void assert_gave_up(struct process *query)
{
    cr_assert_eq(finish(query)->status, 1, "%s", query->err);
    assert_contains(query->err, WAITING);
    assert_contains(query->err, "has not answered");
}

Test(patience, a_stopped_daemon_is_waited_for_aloud_and_not_for_ever)
{
    const struct process *daemon = DAEMON(NULL);

    kill(daemon->pid, SIGSTOP);

    struct process *patient = start_status(""), *hasty = start_status("200ms");
    EVENTUALLY(strstr(read_file(patient->err_path, NULL), WAITING) &&
               strstr(read_file(hasty->err_path, NULL), "has not answered"));
    kill(daemon->pid, SIGCONT);
    assert_gave_up(hasty);
    assert_contains(succeeded(finish(patient))->out, "version");
    assert_contains(finish(start_status("soon"))->err, "HPUTRACE_TIMEOUT");
}

static void greet_next(int listener)
{
    struct hpu_buf hello = {0};

    cr_assert_eq(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 30000), 1,
                 "the client has gone");
    hpu_message_hello(&hello);
    hpu_socket_send(accept(listener, NULL, NULL), hello.data, hello.size);
    hpu_buf_fini(&hello);
}

Test(patience, a_slow_answer_is_waited_for_as_long_as_the_daemon_greets_others)
{
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    struct hpu_error err;

    cr_assert(hpu_socket_address(scratch("socket"), &address, &err) == 0 &&
              bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 16) == 0);

    struct process *query = start_status("2s");
    for (int i = 0; i < 6; i++) /* The query itself, and one check each half second. */
        greet_next(listener);
    assert_gave_up(query);
    close(listener);
}
