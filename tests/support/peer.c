#include "tests/support/peer.h"

#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "tests/support/scripted.h"

static void close_kept(void *fd)
{
    close(*(int *)fd);
    free(fd);
}

int peer_connect(void)
{
    struct hpu_error err;
    int *fd = keep(hpu_alloc(1, sizeof *fd), close_kept);

    *fd = hpu_socket_connect(scratch("socket"), &err);
    cr_assert_geq(*fd, 0, "%s", err.message);
    return *fd;
}

int peer_greeted(void)
{
    int fd = peer_connect();

    peer_send(fd, "{`type`: `hello`, `protocol`: 1}");
    assert_contains(peer_receive(fd), "hello");
    return fd;
}

void peer_send(int fd, const char *json)
{
    struct hpu_buf bytes = {0};

    script_pack(&bytes, json);
    hpu_socket_send(fd, bytes.data, bytes.size);
    hpu_buf_fini(&bytes);
}

const char *peer_receive(int fd)
{
    msgpack_unpacked unpacked = {0};
    uint32_t length;

    if (recv(fd, &length, sizeof length, MSG_WAITALL) != sizeof length)
        return "";

    char *body = keep(hpu_alloc(length, 1), free);
    char *printed = keep(hpu_alloc(length + 16, 8), free);
    cr_assert_eq(recv(fd, body, length, MSG_WAITALL), length);
    cr_assert_eq(msgpack_unpack_next(&unpacked, body, length, NULL), MSGPACK_UNPACK_SUCCESS);
    msgpack_object_print_buffer(printed, 8 * ((size_t)length + 16), unpacked.data);
    msgpack_unpacked_destroy(&unpacked);
    return printed;
}

static void free_writer(void *writer)
{
    hputrace_free(writer);
}

struct hputrace *open_writer(const char *stream)
{
    struct hputrace *writer = keep(hputrace_new(stream), free_writer);

    cr_assert_eq(hputrace_open(writer), 0, "%s", hputrace_error(writer));
    return writer;
}

int send_small_iop(struct hputrace *writer, uint64_t number, const char *label)
{
    const uint64_t start = 1000 * number;
    const struct hputrace_event events[] = {
        {.time = start, .kind = HPUTRACE_REFILL, .flags = HPUTRACE_STALE},
        {.time = start + 10, .word = 0x80000000, .kind = HPUTRACE_ISSUE},
        {.time = start + 490, .word = 0x80000000, .kind = HPUTRACE_RETIRE},
        {.time = start + 500, .word = 0x40000000, .kind = HPUTRACE_ISSUE},
    };

    return label && hputrace_label(writer, label) < 0 ? -1 : hputrace_events(writer, events, 4);
}

const char *stream_cell(const char *command, const char *stream, const char *column)
{
    yajl_val answer = QUERY(command);

    for (size_t row = 0; row < row_count(answer); row++)
        if (strcmp(scalar_text(cell(answer, row, "name")), stream) == 0)
            return scalar_text(cell(answer, row, column));
    return "";
}

int64_t stream_count(const char *stream, const char *column)
{
    return strtoll(stream_cell("streams", stream, column), NULL, 10);
}

bool stream_is(const char *stream, const char *state)
{
    return strcmp(stream_cell("streams", stream, "state"), state) == 0;
}

const char *stream_tables(const char *stream)
{
    static const char *const commands[][2] = {
        {"latency", NULL}, {"latency", "--batch-size"}, {"batches", NULL}, {"iops", NULL}};
    const char *all = "";

    for (size_t i = 0; i < HPU_COUNT(commands); i++) {
        const struct process *asked =
            RUN_OK("hputrace-query", "--stream", stream, "--format", "csv", "--unit", "cycles",
                   commands[i][0], commands[i][1]);

        all = text("%s%s%s", all, asked->out, asked->err);
    }
    return all;
}

void use_faulty_disk(void)
{
    setenv("HPUTRACE_TEST_DAEMON", keep(hpu_file_sibling("hputraced-faulty"), free), 1);
}

off_t size_of(const char *path)
{
    struct stat status;

    cr_assert_eq(stat(path, &status), 0, "%s", path);
    return status.st_size;
}

static void free_glob(void *found)
{
    globfree(found);
    free(found);
}

char **segment_paths(void)
{
    static char *none[] = {NULL};
    glob_t *found = keep(hpu_alloc(1, sizeof *found), free_glob);

    return glob(scratch("data/streams/*/*.hpuc"), 0, NULL, found) == 0 ? found->gl_pathv : none;
}

int64_t process_status(const struct process *process, const char *field)
{
    const char *line = strstr(read_file(text("/proc/%d/status", (int)process->pid), NULL), field);

    cr_assert_not_null(line);
    return strtoll(strchr(line, ':') + 1, NULL, 10);
}

struct process *as_user(const char *id, const char *const *arguments)
{
    const char *all[16] = {
        "setpriv", "--reuid", id, "--regid", "0", "--clear-groups", scratch(arguments[0])};

    for (size_t i = 1; arguments[i]; i++)
        all[6 + i] = arguments[i];
    return finish(start(all));
}
