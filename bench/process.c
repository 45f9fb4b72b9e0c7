#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "bench/bench.h"

#define FAMILY_LIMIT 64

struct member {
    long pid;
    double peak_mib;
};

struct hpu_bench_process hpu_bench_fork(const char *name)
{
    const pid_t parent = getpid();
    struct hpu_bench_process process = {.name = name, .start_ns = hpu_now_ns()};

    process.pid = fork();
    if (process.pid < 0)
        hpu_bench_fail("cannot start %s: %s", name, strerror(errno));
    if (process.pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(1);
    return process;
}

static const char *log_of(pid_t pid)
{
    return hpu_format("%d.log", pid);
}

static bool redirect(int fd, const char *path, int flags)
{
    return dup2(open(path, flags | O_CLOEXEC, 0644), fd) >= 0;
}

bool hpu_bench_release_uses_avx512;

/* In the release this setting turns off AVX-512 alone, and leaves it its AVX2 code. */
static bool limit_release(const char *path)
{
    const char *release = getenv("HPUTRACE_RELEASE");

    if (hpu_bench_release_uses_avx512 || !release || !*release || strstr(path, release) != path)
        return true;
    return setenv("HPUTRACE_VECTORS", "no", 1) == 0;
}

struct hpu_bench_process hpu_bench_start(const char *const *arguments, const char *output)
{
    const char *name = arguments[0];
    const char *path = strstr(name, "hputrace") == name ? hpu_file_sibling(name) : name;
    const struct hpu_bench_process process = hpu_bench_fork(name);
    const int create = O_WRONLY | O_CREAT | O_TRUNC;

    if (process.pid > 0)
        return process;
    if (limit_release(path) && redirect(STDERR_FILENO, log_of(getpid()), create) &&
        redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        redirect(STDOUT_FILENO, output ? output : "/dev/null", create))
        execvp(path, (char *const *)arguments);
    hpu_bench_fail("cannot run %s: %s", path, strerror(errno));
}

bool hpu_bench_running(const struct hpu_bench_process *process)
{
    siginfo_t ended = {0};

    return waitid(P_PID, (id_t)process->pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           ended.si_pid == 0;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static struct hpu_bench_cost reap(const struct hpu_bench_process *process, int allowed_signal)
{
    struct rusage usage;
    int status;

    if (wait4(process->pid, &status, 0, &usage) < 0)
        hpu_bench_fail("cannot wait for %s: %s", process->name, strerror(errno));

    const struct hpu_bench_cost cost = {hpu_bench_seconds_since(process->start_ns),
                                        seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
                                        (double)usage.ru_maxrss / 1024};
    if (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == allowed_signal))
        return cost;
    if (access(log_of(process->pid), R_OK) == 0)
        fputs(hpu_bench_file_text(log_of(process->pid)), stderr);
    if (WIFSIGNALED(status))
        hpu_bench_fail("%s: %s", process->name, strsignal(WTERMSIG(status)));
    hpu_bench_fail("%s ended with status %d", process->name, WEXITSTATUS(status));
}

struct hpu_bench_cost hpu_bench_wait(const struct hpu_bench_process *process)
{
    return reap(process, 0);
}

struct hpu_bench_cost hpu_bench_stop(const struct hpu_bench_process *process, int signal)
{
    kill(process->pid, signal);
    return reap(process, signal);
}

struct hpu_bench_cost hpu_bench_run(const char *const *arguments, const char *output)
{
    const struct hpu_bench_process process = hpu_bench_start(arguments, output);

    return hpu_bench_wait(&process);
}

/* Empty if the process has gone. */
static const char *read_proc(long pid, const char *name, struct hpu_buf *text)
{
    char path[80];
    struct hpu_error err;

    snprintf(path, sizeof path, "/proc/%ld/task/%ld/%s", pid, pid, name);
    text->size = 0;
    return hpu_file_read(path, HPU_MIB, text, &err) < 0 ? "" : hpu_buf_text(text);
}

static size_t find_children(struct member *family, size_t count, struct hpu_buf *text)
{
    char *rest;

    for (long pid = strtol(read_proc(family->pid, "children", text), &rest, 10); pid > 0;
         pid = strtol(rest, &rest, 10)) {
        size_t at = 0;

        while (at < count && family[at].pid != pid)
            at++;
        if (at == count && count < FAMILY_LIMIT)
            family[count++].pid = pid;
    }
    return count;
}

double hpu_bench_total_peak_mib(const char *const *arguments)
{
    if (access("/proc/thread-self/children", R_OK) < 0)
        hpu_bench_fail("this kernel does not list a process's children in /proc");

    const struct hpu_bench_process process = hpu_bench_start(arguments, NULL);
    struct member family[FAMILY_LIMIT] = {{.pid = process.pid}};
    struct hpu_buf text = {0};
    double total = 0, largest = 0;

    for (size_t count = 1; hpu_bench_running(&process); hpu_sleep_ns(200 * HPU_US)) {
        count = find_children(family, count, &text);
        for (size_t i = 0; i < count; i++) {
            const char *peak = strstr(read_proc(family[i].pid, "status", &text), "VmHWM:");

            if (peak)
                family[i].peak_mib = strtod(peak + strlen("VmHWM:"), NULL) / 1024;
        }
    }
    for (size_t i = 0; i < FAMILY_LIMIT; i++) {
        total += family[i].peak_mib;
        largest = HPU_MAX(largest, family[i].peak_mib);
    }
    /* The kernel knows the largest peak exactly, even if it came after the last look. */
    const double exact = hpu_bench_wait(&process).peak_mib;
    return total - largest + HPU_MAX(largest, exact);
}

bool hpu_bench_has_duckdb(const struct hpu_bench *bench)
{
    if (!bench->duckdb)
        hpu_bench_note("skipped the comparison: no duckdb on PATH or in $DUCKDB");
    return bench->duckdb != NULL;
}

struct hpu_bench_cost hpu_bench_duckdb(const struct hpu_bench *bench, const char *sql,
                                       const char *output)
{
    return hpu_bench_run(
        HPU_ARGS(bench->duckdb, "-init", "/dev/null", "-csv", "-noheader", "-c", sql), output);
}
