#include "tests/support/scripted.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/socket.h"
#include "proto/chunk.h"
#include "proto/message.h"

static pid_t server;

static void pack_json(struct hpu_buf *out, yajl_val value)
{
    if (YAJL_IS_OBJECT(value)) {
        struct hpu_map map = hpu_pack_map(out);

        for (size_t i = 0; i < value->u.object.len; i++)
            pack_json(hpu_map_key(map, value->u.object.keys[i]), value->u.object.values[i]);
    } else if (YAJL_IS_ARRAY(value)) {
        hpu_pack_array(out, value->u.array.len);
        for (size_t i = 0; i < value->u.array.len; i++)
            pack_json(out, value->u.array.values[i]);
    } else if (YAJL_IS_STRING(value)) {
        hpu_pack_text(out, hpu_text_of(value->u.string));
    } else if (YAJL_IS_NULL(value)) {
        hpu_pack_nil(out);
    } else if (!YAJL_IS_NUMBER(value)) {
        hpu_pack_bool(out, YAJL_IS_TRUE(value));
    } else if (strpbrk(value->u.number.r, ".e")) {
        hpu_pack_double(out, value->u.number.d);
    } else if (*value->u.number.r == '-') {
        hpu_pack_int(out, value->u.number.i);
    } else {
        hpu_pack_uint(out, strtoull(value->u.number.r, NULL, 10));
    }
}

/* Our clients ask for chunks, but rows are easier to write down. */
static void pack_as_chunk(struct hpu_buf *out, yajl_val rows)
{
    struct hpu_value cells[HPU_COLUMN_LIMIT];
    msgpack_unpacked unpacked = {0};
    struct hpu_buf packed = {0};
    struct hpu_chunk chunk;

    pack_json(&packed, rows);
    cr_assert_eq(hpu_unpack(&unpacked, packed.data, packed.size, &(struct hpu_error){0}), 0);

    const msgpack_object_array all = unpacked.data.via.array;
    hpu_chunk_init(&chunk, all.ptr->via.array.size);
    for (size_t row = 0; row < all.size; row++) {
        for (size_t i = 0; i < chunk.column_count; i++)
            cells[i] = hpu_value_unpack(&all.ptr[row].via.array.ptr[i]);
        cr_assert_not(hpu_chunk_is_full(&chunk));
        hpu_chunk_add(&chunk, cells);
    }
    hpu_chunk_pack(out, &chunk);
    hpu_chunk_fini(&chunk);
    msgpack_unpacked_destroy(&unpacked);
    hpu_buf_fini(&packed);
}

bool script_pack(struct hpu_buf *out, const char *script)
{
    char *json = keep(hpu_strdup(script), free);

    for (char *quote = json; (quote = strchr(quote, '`'));)
        *quote = '"';

    yajl_val tree = parse_json(json);
    yajl_val repeat = yajl_tree_get(tree, (const char *[]){"repeat", NULL}, yajl_t_number);
    const char *type = scalar_text(member(tree, "type"));
    for (long long i = 0; i < (repeat ? repeat->u.number.i : 1); i++) {
        if (strcmp(type, "rows") == 0) {
            pack_as_chunk(out, member(tree, "rows"));
            continue;
        }

        struct hpu_map message = hpu_message_begin(out, type);
        for (size_t k = 1; k < tree->u.object.len; k++)
            pack_json(hpu_map_key(message, tree->u.object.keys[k]), tree->u.object.values[k]);
        hpu_message_end(message);
    }
    return strcmp(type, "done") == 0 || strcmp(type, "error") == 0;
}

static bool record_message(int fd, const char *path)
{
    static uint8_t bytes[HPU_MESSAGE_LIMIT];
    static msgpack_unpacked unpacked;
    uint32_t size;
    FILE *file;

    if (recv(fd, &size, sizeof size, MSG_WAITALL) != sizeof size ||
        recv(fd, bytes, size, MSG_WAITALL) != size ||
        hpu_unpack(&unpacked, bytes, size, &(struct hpu_error){0}) < 0 ||
        !(file = fopen(path, "w")))
        return false;
    msgpack_object_print(file, unpacked.data);
    return fclose(file) == 0;
}

static void serve(int listener, const struct hpu_buf *answer, bool whole)
{
    const char *path = scratch("query");
    struct hpu_buf hello = {0};

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    hpu_message_hello(&hello);
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        record_message(fd, path);
        hpu_socket_send(fd, hello.data, hello.size);
        while (record_message(fd, path) && hpu_socket_send(fd, answer->data, answer->size) == 0 &&
               whole)
            continue;
    }
    _exit(1);
}

static void stop_server(void *unused)
{
    (void)unused;
    if (server > 0 && kill(server, SIGKILL) == 0)
        waitpid(server, NULL, 0);
    server = 0;
}

void script_answer(const char *const *messages)
{
    const char *path = scratch("socket");
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    struct hpu_buf answer = {0};
    bool whole = false;

    stop_server(keep(NULL, stop_server));
    for (; *messages; messages++)
        whole = script_pack(&answer, *messages);
    unlink(path);
    cr_assert(hpu_socket_address(path, &address, &(struct hpu_error){0}) == 0 &&
              bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 8) == 0);
    server = fork();
    if (server == 0)
        serve(listener, &answer, whole);
    close(listener);
    hpu_buf_fini(&answer);
}

const char *scripted_query(void)
{
    return read_file(scratch("query"), NULL);
}
