#include "clients/query/serve/calls.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_CALL_S 120
#define SILENCE_NS (10 * HPU_SECOND) /* After which a daemon must show that it is alive. */

static struct hpu_daemon_call *take(struct hpu_daemon_calls *calls, int browser)
{
    struct hpu_daemon_call *found = NULL;

    pthread_mutex_lock(&calls->lock);
    for (size_t i = 0; !found && !calls->ending && i < HPU_DAEMON_CALL_LIMIT; i++)
        found = calls->calls[i].taken ? NULL : &calls->calls[i];
    if (found)
        *found =
            (struct hpu_daemon_call){.taken = true,
                                     .browser = browser,
                                     .daemon = -1,
                                     .deadline_ns = hpu_now_ns() + LONGEST_CALL_S * HPU_SECOND};
    pthread_mutex_unlock(&calls->lock);
    return found;
}

struct hpu_daemon_call *hpu_daemon_call_open(struct hpu_daemon_calls *calls, int browser,
                                             struct hpu_error *err)
{
    struct hpu_daemon_call *call = take(calls, browser);

    if (!call) {
        hpu_error_set(err, HPU_FAULT_BUSY, "%d questions are being answered already",
                      HPU_DAEMON_CALL_LIMIT);
        return NULL;
    }
    if (hpu_client_open(&call->client, calls->socket, SILENCE_NS, err) < 0) {
        err->fault = HPU_FAULT_NO_DAEMON;
        hpu_daemon_call_close(calls, call, -1, err);
        return NULL;
    }
    call->client.patience_ns = SILENCE_NS;
    pthread_mutex_lock(&calls->lock);
    call->daemon = fcntl(call->client.fd, F_DUPFD_CLOEXEC, 0);
    if (calls->ending)
        shutdown(call->daemon, SHUT_RDWR);
    pthread_mutex_unlock(&calls->lock);
    return call;
}

int hpu_daemon_call_close(struct hpu_daemon_calls *calls, struct hpu_daemon_call *call, int status,
                          struct hpu_error *err)
{
    hpu_client_close(&call->client);
    pthread_mutex_lock(&calls->lock);
    if (status < 0 && call->overdue)
        hpu_error_set(err, HPU_FAULT_LIMIT, "the answer takes over %d s; choose a shorter range",
                      LONGEST_CALL_S);
    if (call->daemon >= 0)
        close(call->daemon);
    call->taken = false;
    pthread_mutex_unlock(&calls->lock);
    return status;
}

static bool has_left(int browser)
{
    return poll(&(struct pollfd){.fd = browser, .events = POLLRDHUP}, 1, 0) > 0;
}

void hpu_daemon_calls_tend(struct hpu_daemon_calls *calls, bool ending)
{
    pthread_mutex_lock(&calls->lock);
    calls->ending = ending;
    for (struct hpu_daemon_call *call = calls->calls; call < calls->calls + HPU_DAEMON_CALL_LIMIT;
         call++) {
        if (!call->taken || call->daemon < 0)
            continue;
        call->overdue = hpu_now_ns() > call->deadline_ns;
        if (ending || call->overdue || has_left(call->browser))
            shutdown(call->daemon, SHUT_RDWR);
    }
    pthread_mutex_unlock(&calls->lock);
}
