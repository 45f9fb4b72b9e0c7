/* Runs the real programs on real sockets. Whatever these calls return or start belongs to the
 * test, and is freed, killed or removed when it ends. Tests run from the repository's root. */
#pragma once

#include <criterion/criterion.h>
#include <sys/types.h>

#include "base/util.h"
#include "tests/support/model_run.h"

/* Every suite has the same timeout: Criterion mixes up different ones. */
#define SUITE(name) TestSuite(name, .timeout = 600, .fini = harness_fini)
void harness_fini(void);

/* For tests that expect the figures of upstream's simulator. */
#define SIMULATOR "--params=tuniform_64b_pfail128_psi64"

/* A NULL-terminated argument list. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Frees `memory`, with `release`, when the test ends. Returns it. */
void *keep(void *memory, void (*release)(void *));
HPU_PRINTF(1, 2) const char *text(const char *format, ...);

/* A path in the test's own temporary directory. */
const char *scratch(const char *name);
/* Says so, and ends the test. */
void skip_test(const char *reason);
/* A path under ../shared/traces, or $HPUTRACE_SAMPLES. Skips the test if that is absent. */
const char *sample(const char *name);
/* Skips the test unless the program is on PATH. */
void require_program(const char *name);
/* Skips a test that compares the AVX2 code with its plain twin, if only that can run here. */
void require_vectors(void);
/* Skips the test if there is none. */
const char *python_with(const char *modules);

const char *write_file(const char *name, const void *bytes, size_t size); /* In scratch. */
const char *read_file(const char *path, size_t *size); /* Terminated; `size` may be NULL. */

struct process {
    pid_t pid; /* 0 once it has been waited for. */
    const char *out_path, *err_path;
    int status;            /* The exit status, or 128 plus the signal; */
    const char *out, *err; /* these three are set by `finish`. */
};

/* A name that starts with "hputrace" is the program of this build. $HPUTRACE_SOCKET is a path in
 * scratch, so no test can reach a daemon that is not its own. $HPUTRACE_TEST_DAEMON, if set, stands
 * in for hputraced. */
const char *program(const char *name);
struct process *start(const char *const *arguments);
struct process *finish(struct process *process);
struct process *stop(struct process *process, int signal);
#define RUN(...) finish(start(ARGS(__VA_ARGS__)))
#define RUN_OK(...) succeeded(RUN(__VA_ARGS__))
struct process *succeeded(struct process *process);

/* Starts hputraced on $HPUTRACE_SOCKET with its data in scratch("data"), and waits until it
 * answers. A daemon still running at the end must exit 0 on SIGTERM. */
struct process *start_daemon(const char *const *options);
#define DAEMON(...) start_daemon(ARGS(__VA_ARGS__))

#define assert_contains(haystack, needle) assert_contains_at(haystack, needle, __FILE__, __LINE__)
void assert_contains_at(const char *haystack, const char *needle, const char *file, int line);

/* Retries until `condition` holds; fails after half a minute. */
#define EVENTUALLY(condition)                             \
    for (unsigned attempt_ = 0; !(condition); attempt_++) \
    pause_before_retry(attempt_, #condition)
void pause_before_retry(unsigned attempt, const char *condition);
