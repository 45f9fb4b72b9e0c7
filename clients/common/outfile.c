#include "clients/common/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define WRITE_SIZE (256 * HPU_KIB)
#define MOST_OPEN 32
#define MEASURE_EVERY_NS (10 * HPU_MS)

/* The temporary names in use, for the signal handler, which may run on any thread. */
static _Atomic(char *) unfinished[MOST_OPEN];
static atomic_bool dying;

static void remove_unfinished(int number)
{
    dying = true;
    for (size_t i = 0; i < MOST_OPEN; i++) {
        const char *path = atomic_exchange(&unfinished[i], NULL);

        if (path)
            unlink(path);
    }
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_signals(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action = {.sa_handler = remove_unfinished}, before;

    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < HPU_COUNT(fatal); i++)
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(fatal[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size is then a failed write like any other. */
}

static void replace_unfinished(char *old, char *new)
{
    for (size_t i = 0; i < MOST_OPEN; i++)
        if (atomic_compare_exchange_strong(&unfinished[i], &(char *){old}, new))
            break;
    while (dying) /* The handler may be reading `old`, or have passed `new` by. */
        pause();
}

static int open_temporary(struct hpu_outfile *file, mode_t mode)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_uint serial;
    const char *slash = strrchr(file->path, '/');

    pthread_once(&once, catch_signals);
    file->temporary =
        hpu_format("%.*s.hputrace-%d-%u-%x.tmp", slash ? (int)(slash + 1 - file->path) : 0,
                   file->path, (int)getpid(), serial++, (unsigned)hpu_wall_ns());
    replace_unfinished(NULL, file->temporary);
    return open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

int hpu_outfile_open(struct hpu_outfile *file, const char *path, struct hpu_error *err)
{
    struct stat old;
    const bool standard = strcmp(path, "-") == 0, exists = !standard && stat(path, &old) == 0;
    char *behind_links = exists && S_ISREG(old.st_mode) ? realpath(path, NULL) : NULL;

    *file = (struct hpu_outfile){
        .path = behind_links ? behind_links : hpu_strdup(standard ? "standard output" : path)};
    if (standard)
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (exists && !behind_links)
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
    else
        file->fd = open_temporary(file, 0666);
    if (file->fd < 0)
        return hpu_fail_errno(err, "cannot write %s", file->path);
    if (behind_links)
        fchmod(file->fd, old.st_mode & 0777);
    return 0;
}

int hpu_outfile_open_scratch(struct hpu_outfile *file, struct hpu_error *err)
{
    *file = (struct hpu_outfile){.path = hpu_format("%s/", hpu_file_temporary_directory())};
    file->fd = open_temporary(file, 0600);
    return file->fd < 0 ? hpu_fail_errno(err, "cannot write in %s", file->path) : 0;
}

static int flush(struct hpu_outfile *file, struct hpu_error *err)
{
    if (hpu_file_write_all(file->fd, file->out.data, file->out.size) < 0) {
        file->abandoned = errno == EPIPE;
        return hpu_fail_errno(err, "cannot write %s", file->path);
    }
    file->out.size = 0;
    return 0;
}

/* It asks the file, since a database is written there by its library. */
static int check_size(struct hpu_outfile *file, struct hpu_error *err)
{
    struct stat status;

    file->measured_ns = hpu_now_ns();
    file->too_large = fstat(file->fd, &status) == 0 && (uint64_t)status.st_size > file->limit;
    return file->too_large ? hpu_fail(err, "%s grows too large", file->path) : 0;
}

int hpu_outfile_drain(struct hpu_outfile *file, struct hpu_error *err)
{
    if (file->limit && hpu_now_ns() - file->measured_ns >= MEASURE_EVERY_NS &&
        check_size(file, err) < 0)
        return -1;
    return file->out.size >= WRITE_SIZE ? flush(file, err) : 0;
}

int hpu_outfile_commit(struct hpu_outfile *file, struct hpu_error *err)
{
    if (flush(file, err) < 0 || (file->limit && check_size(file, err) < 0))
        return -1;
    if (file->temporary && (fdatasync(file->fd) < 0 || rename(file->temporary, file->path) < 0))
        return hpu_fail_errno(err, "cannot write %s", file->path);
    return 0;
}

void hpu_outfile_close(struct hpu_outfile *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->temporary) {
        unlink(file->temporary);
        replace_unfinished(file->temporary, NULL);
    }
    hpu_free(file->temporary);
    hpu_free(file->path);
    hpu_buf_fini(&file->out);
    *file = (struct hpu_outfile){.fd = -1};
}

static bool is_input(const struct stat *file, const struct hpu_list *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path = inputs->items[i];
        struct stat input;

        if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(path, &input)) == 0 &&
            input.st_dev == file->st_dev && input.st_ino == file->st_ino)
            return S_ISREG(input.st_mode) || S_ISDIR(input.st_mode);
    }
    return false;
}

/* The true name of the path, or of as much of it as exists. */
static char *resolve(const char *path)
{
    char *part = hpu_format("%s%s", *path == '/' ? "" : "./", path), *place;

    for (char *slash; !(place = realpath(part, NULL)) && (slash = strrchr(part, '/'));)
        *slash = '\0';
    hpu_free(part);
    return place;
}

int hpu_outfile_spare_inputs(const char *path, const struct hpu_list *inputs, struct hpu_error *err)
{
    char *place = resolve(strcmp(path, "-") == 0 ? "/dev/stdout" : path);
    bool found = false;

    for (char *end = place ? strchr(place, '\0') : NULL; end && !found; end = strrchr(place, '/')) {
        struct stat file;

        *end = '\0';
        found = stat(place, &file) == 0 && is_input(&file, inputs);
    }
    hpu_free(place);
    return found ? hpu_fail_as(err, HPU_FAULT_USAGE,
                               "%s would change the input; write somewhere else", path)
                 : 0;
}
