#include "clients/common/private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "base/log.h"

/* With the names below it, the socket's path still fits in a sockaddr_un. */
#define LONGEST_PARENT 64

static int make_directory(struct hpu_private *daemon, struct hpu_error *err)
{
    const char *parent = hpu_file_temporary_directory();

    if (strlen(parent) > LONGEST_PARENT)
        parent = "/tmp";

    char *directory = hpu_format("%s/hputrace-XXXXXX", parent);
    if (!mkdtemp(directory)) {
        hpu_error_set_errno(err, "cannot make a directory in %s", parent);
        hpu_free(directory);
        return -1;
    }
    daemon->directory = directory;
    daemon->socket = hpu_format("%s/socket", directory);
    return 0;
}

/* What a terminal or a supervisor sends to our whole process group. */
static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static void mask_fatal_signals(int how, sigset_t *before)
{
    sigset_t fatal;

    sigemptyset(&fatal);
    for (size_t i = 0; i < HPU_COUNT(fatal_signals); i++)
        sigaddset(&fatal, fatal_signals[i]);
    sigprocmask(how, &fatal, before);
}

/* The daemon must outlive whatever ends us, to remove the directory. Ignoring a signal discards one
 * that came before it left our group. */
static void outlive(pid_t parent)
{
    (void)parent;
    setsid();
    for (size_t i = 0; i < HPU_COUNT(fatal_signals); i++)
        signal(fatal_signals[i], SIG_IGN);
    mask_fatal_signals(SIG_UNBLOCK, NULL);
}

/* A feed has nothing to save. Asked politely, it would wait for the daemon to come back. */
static void die_with(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(HPU_EXIT_FAILED);
}

/* Runs one of our programs. `fate` settles what becomes of it if we die first. */
static pid_t spawn(const char *const *arguments, void (*fate)(pid_t parent), int input, int output,
                   struct hpu_error *err)
{
    char *path = hpu_file_sibling(arguments[0]);
    const pid_t parent = getpid(), pid = fork();

    if (pid == 0) {
        fate(parent);
        signal(SIGPIPE, SIG_DFL);
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
            execvp(path, (char *const *)arguments);
        hpu_log("cannot run %s: %s", path, strerror(errno));
        _exit(HPU_EXIT_FAILED);
    }
    if (pid < 0)
        hpu_error_set_errno(err, "cannot run %s", path);
    hpu_free(path);
    return pid;
}

static int wait_for(pid_t pid)
{
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static bool read_line(int fd)
{
    char chunk[256];

    for (;;) {
        ssize_t got = read(fd, chunk, sizeof chunk);

        if (got > 0 && memchr(chunk, '\n', (size_t)got))
            return true;
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
    }
}

/* Returns the read end of the daemon's standard output, or -1. */
static int launch(struct hpu_private *daemon, struct hpu_error *err)
{
    int input[2], output[2];

    if (make_directory(daemon, err) < 0)
        return -1;
    if (pipe2(input, O_CLOEXEC) < 0)
        return hpu_fail_errno(err, "cannot make a pipe");
    if (pipe2(output, O_CLOEXEC) < 0) {
        hpu_error_set_errno(err, "cannot make a pipe");
        close(input[0]);
        close(input[1]);
        return -1;
    }
    /* An inherited SIG_IGN would discard the children's exit status. */
    signal(SIGCHLD, SIG_DFL);
    daemon->lifeline = input[1];
    daemon->pid =
        spawn((const char *[]){"hputraced", "--private", "--socket", daemon->socket, "--data-dir",
                               daemon->directory, daemon->no_trials ? "--no-trials" : NULL, NULL},
              outlive, input[0], output[1], err);
    close(input[0]);
    close(output[1]);
    return output[0];
}

int hpu_private_start(struct hpu_private *daemon, struct hpu_error *err)
{
    sigset_t before;

    /* From the directory's making until the daemon runs, nobody would remove it. */
    mask_fatal_signals(SIG_BLOCK, &before);
    const int output = launch(daemon, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (output < 0)
        return -1;

    const bool listening = read_line(output);
    close(output);
    if (daemon->pid < 0)
        return -1;
    return listening ? 0 : hpu_fail(err, "the daemon that reads files did not start");
}

void hpu_private_stop(struct hpu_private *daemon)
{
    if (daemon->pid != 0)
        close(daemon->lifeline);
    if (daemon->pid > 0)
        wait_for(daemon->pid);
    if (daemon->directory)
        hpu_file_remove_tree(daemon->directory); /* Still there if the daemon failed. */
    hpu_free(daemon->directory);
    hpu_free(daemon->socket);
    *daemon = (struct hpu_private){0};
}

int hpu_private_feed(const struct hpu_private *daemon, const char *path, const char *stream,
                     const struct hpu_private_reading *reading, struct hpu_error *err)
{
    const char *const options[][2] = {
        {"--socket", daemon->socket},
        {"--stream", stream},
        {"--input-format", reading->input_format},
        {"--seam", reading->seam},
        {"--sync-format", reading->sync_format},
        {"--type-from", reading->type_from},
    };
    const char *arguments[2 * HPU_COUNT(options) + 5] = {"hputrace-feed", "--quiet"};
    size_t count = 2;

    for (size_t i = 0; i < HPU_COUNT(options); i++) {
        if (options[i][1]) {
            arguments[count++] = options[i][0];
            arguments[count++] = options[i][1];
        }
    }
    arguments[count++] = "--";
    arguments[count] = path;

    pid_t pid = spawn(arguments, die_with, STDIN_FILENO, STDERR_FILENO, err);
    if (pid < 0)
        return -1;

    const int status = wait_for(pid);
    if (WIFSIGNALED(status))
        return hpu_fail(err, "%s: hputrace-feed: %s", path, strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status);
}
