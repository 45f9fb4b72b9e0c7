/* Stands between the daemon and the disk, through the linker's --wrap.
 *
 *   FAULT_AT=N, FAULT_FIRED=PATH   the Nth call fails with EIO, a write half-way; PATH is created.
 *   FAULT_READ_ONLY=PATH           while PATH exists, nothing can be renamed or unlinked.
 *   FAULT_SLOW=PATH                a sync takes a millisecond for each byte of PATH, or until it
 * goes. FAULT_CLOCK=PATH               the wall clock is behind by a second for each byte of PATH.
 *
 * It also notes what would survive a loss of power: SEGMENT.synced is as long as the segment was at
 * its last sync, and SEGMENT.linked exists once its directory has been synced. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/util.h"

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);

static void leave_mark(const char *path, const char *suffix, off_t size)
{
    char *mark = hpu_format("%s%s", path, suffix);

    close(__real_open(mark, O_WRONLY | O_CREAT, 0644));
    if (truncate(mark, size) < 0)
        abort();
    free(mark);
}

static bool fails(void)
{
    static atomic_long calls;
    const char *at = getenv("FAULT_AT");

    if (!at || ++calls != strtol(at, NULL, 10))
        return false;
    leave_mark(getenv("FAULT_FIRED"), "", 0);
    errno = EIO;
    return true;
}

/* -1 if the variable is not set, or its file does not exist. */
static off_t size_of_switch(const char *variable)
{
    const char *path = getenv(variable);
    struct stat status;

    return path && stat(path, &status) == 0 ? status.st_size : -1;
}

static bool is_read_only(void)
{
    if (size_of_switch("FAULT_READ_ONLY") < 0)
        return false;
    errno = EROFS;
    return true;
}

WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
    off_t behind = clock == CLOCK_REALTIME ? size_of_switch("FAULT_CLOCK") : 0;
    int result = __real_clock_gettime(clock, now);

    now->tv_sec -= HPU_MAX(behind, 0);
    return result;
}

static const char *path_of(int fd, char path[PATH_MAX])
{
    char *link = hpu_format("/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);

    path[length < 0 ? 0 : length] = '\0';
    free(link);
    return path;
}

int __wrap_open(const char *path, int flags, ...)
{
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return fails() ? -1 : __real_open(path, flags, mode);
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t size)
{
    if (!fails())
        return __real_write(fd, bytes, size);
    __real_write(fd, bytes, size / 2);
    errno = EIO;
    return -1;
}

static void be_slow(void)
{
    for (off_t waited = 0; waited < size_of_switch("FAULT_SLOW"); waited++)
        usleep(1000);
}

/* Nothing here needs the real disk to be synced, and that is slow. */
WRAP(int, fdatasync, int fd)
{
    char path[PATH_MAX];
    struct stat status;

    be_slow();
    if (fails() || fstat(fd, &status) < 0)
        return -1;
    leave_mark(path_of(fd, path), ".synced", status.st_size);
    return 0;
}

WRAP(int, fsync, int fd)
{
    char path[PATH_MAX];
    glob_t segments;

    be_slow();
    if (fails())
        return -1;

    char *pattern = hpu_format("%s/*.hpuc", path_of(fd, path));
    if (glob(pattern, 0, NULL, &segments) == 0)
        for (size_t i = 0; i < segments.gl_pathc; i++)
            leave_mark(segments.gl_pathv[i], ".linked", 0);
    globfree(&segments);
    free(pattern);
    return 0;
}

WRAP(int, ftruncate, int fd, off_t size)
{
    return fails() ? -1 : __real_ftruncate(fd, size);
}

WRAP(int, unlink, const char *path)
{
    return fails() || is_read_only() ? -1 : __real_unlink(path);
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    return fails() ? -1 : __real_mkdir(path, mode);
}

WRAP(int, rename, const char *from, const char *to)
{
    return fails() || is_read_only() ? -1 : __real_rename(from, to);
}
