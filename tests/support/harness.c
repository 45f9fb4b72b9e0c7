#include "tests/support/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/vectors.h"
#include "clients/common/client.h"

/* Criterion runs each test in a process of its own. */
static struct kept {
    struct kept *next;
    void *memory;
    void (*release)(void *);
} * kept;
static const char *directory;
static unsigned process_count;

void *keep(void *memory, void (*release)(void *))
{
    struct kept *entry = hpu_alloc(1, sizeof *entry);

    *entry = (struct kept){kept, memory, release};
    kept = entry;
    return memory;
}

void harness_fini(void)
{
    while (kept) {
        struct kept *entry = kept;

        kept = entry->next;
        entry->release(entry->memory);
        free(entry);
    }
}

const char *text(const char *format, ...)
{
    char *result;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&result, format, arguments);
    va_end(arguments);
    cr_assert_geq(length, 0);
    return keep(result, free);
}

static void remove_directory(void *path)
{
    hpu_file_remove_tree(path);
    free(path);
}

const char *scratch(const char *name)
{
    if (!directory) {
        char *path = hpu_strdup("/tmp/hputrace-test-XXXXXX");

        cr_assert_not_null(mkdtemp(path));
        directory = keep(path, remove_directory);
        setenv("HPUTRACE_SOCKET", text("%s/socket", directory), 1);
    }
    return text("%s/%s", directory, name);
}

/* Not cr_log_warn: any warning makes Criterion exit 1. */
void skip_test(const char *reason)
{
    fprintf(stderr, "[SKIP] %s::%s: %s\n", criterion_current_suite->name,
            criterion_current_test->name, reason);
    cr_skip_test();
}

void require_vectors(void)
{
    if (!hpu_vectors)
        skip_test("this processor lacks AVX2, or HPUTRACE_VECTORS is no");
}

const char *sample(const char *name)
{
    const char *root = getenv("HPUTRACE_SAMPLES");

    root = root ? root : "../shared/traces";
    if (access(root, R_OK) != 0)
        skip_test(text("no sample traces at %s", root));
    return text("%s/%s", root, name);
}

void require_program(const char *name)
{
    if (RUN("sh", "-c", "command -v \"$0\"", name)->status != 0)
        skip_test(text("%s is not installed", name));
}

const char *python_with(const char *modules)
{
    for (const char *const *python = ARGS("python3", "/usr/bin/python3"); *python; python++)
        if (RUN("env", *python, "-c", text("import %s", modules))->status == 0)
            return *python;
    skip_test(text("no python3 has %s", modules));
    return NULL;
}

const char *write_file(const char *name, const void *bytes, size_t size)
{
    const char *path = scratch(name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    cr_assert(fd >= 0 && hpu_file_write_all(fd, bytes, size) == 0, "cannot write %s", path);
    close(fd);
    return path;
}

const char *read_file(const char *path, size_t *size)
{
    struct hpu_buf content = {0};
    struct hpu_error err;
    int result = hpu_file_read(path, SIZE_MAX, &content, &err);

    hpu_buf_text(&content);
    keep(content.data, free);
    cr_assert_eq(result, 0, "%s", err.message);
    if (size)
        *size = content.size;
    return (const char *)content.data;
}

const char *program(const char *name)
{
    if (strncmp(name, "hputrace", strlen("hputrace")) != 0)
        return name;
    if (strcmp(name, "hputraced") == 0 && getenv("HPUTRACE_TEST_DAEMON"))
        return getenv("HPUTRACE_TEST_DAEMON");
    return keep(hpu_file_sibling(text("../bin/%s", name)), free);
}

static void redirect(int fd, const char *path, int flags)
{
    int opened = open(path, flags | O_CLOEXEC, 0644);

    if (opened < 0 || dup2(opened, fd) < 0)
        _exit(126);
}

static void release_process(void *memory)
{
    struct process *process = memory;

    if (process->pid > 0) {
        kill(process->pid, SIGKILL);
        waitpid(process->pid, NULL, 0);
    }
    free(process);
}

struct process *start(const char *const *arguments)
{
    const char *path = program(arguments[0]);
    const char *out_path = scratch(text("%u.out", ++process_count));
    const char *err_path = scratch(text("%u.err", process_count));
    struct process *process = keep(hpu_alloc(1, sizeof *process), release_process);

    write_file(strrchr(out_path, '/') + 1, "", 0);
    write_file(strrchr(err_path, '/') + 1, "", 0);
    *process = (struct process){.pid = fork(), .out_path = out_path, .err_path = err_path};
    if (process->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* A suite that was started with & or nohup would pass these on as ignored. */
        signal(SIGINT, SIG_DFL);
        signal(SIGHUP, SIG_DFL);
        redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
        redirect(STDOUT_FILENO, out_path, O_WRONLY);
        redirect(STDERR_FILENO, err_path, O_WRONLY);
        execvp(path, (char *const *)arguments);
        perror(path);
        _exit(127);
    }
    cr_assert_gt(process->pid, 0);
    return process;
}

struct process *finish(struct process *process)
{
    int status;

    cr_assert(process->pid > 0 && waitpid(process->pid, &status, 0) == process->pid);
    process->pid = 0;
    process->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    process->out = read_file(process->out_path, NULL);
    process->err = read_file(process->err_path, NULL);
    return process;
}

struct process *stop(struct process *process, int signal)
{
    cr_assert(process->pid > 0 && kill(process->pid, signal) == 0);
    return finish(process);
}

struct process *succeeded(struct process *process)
{
    cr_assert_eq(process->status, 0, "exit status %d: %s", process->status, process->err);
    return process;
}

/* An assertion would come too late to fail the test, and this is where a sanitizer reports. */
static void stop_daemon_cleanly(void *memory)
{
    struct process *daemon = memory;

    if (daemon->pid > 0 && stop(daemon, SIGTERM)->status != 0) {
        fprintf(stderr, "the daemon ended with status %d:\n%s", daemon->status, daemon->err);
        abort();
    }
}

static bool daemon_answers(const struct process *daemon)
{
    struct hpu_client client;
    struct hpu_error err;
    siginfo_t ended = {0};

    waitid(P_PID, (id_t)daemon->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    cr_assert_eq(ended.si_pid, 0, "the daemon ended: %s", read_file(daemon->err_path, NULL));
    if (hpu_client_open(&client, scratch("socket"), 0, &err) < 0)
        return false;
    hpu_client_close(&client);
    return true;
}

struct process *start_daemon(const char *const *options)
{
    const char *arguments[32] = {"hputraced", "--data-dir", scratch("data")};

    for (size_t i = 0; options && options[i]; i++)
        arguments[3 + i] = options[i];

    struct process *daemon = keep(start(arguments), stop_daemon_cleanly);
    EVENTUALLY(daemon_answers(daemon));
    return daemon;
}

void assert_contains_at(const char *haystack, const char *needle, const char *file, int line)
{
    cr_assert(haystack && strstr(haystack, needle), "%s:%d: no \"%s\" in: %.2000s", file, line,
              needle, haystack ? haystack : "(null)");
}

void pause_before_retry(unsigned attempt, const char *condition)
{
    cr_assert_lt(attempt, 1500, "never happened: %s", condition);
    hpu_sleep_ns(HPU_MIN(attempt + 1, 20) * HPU_MS);
}
