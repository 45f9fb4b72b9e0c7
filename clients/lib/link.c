#include "clients/lib/link.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"

#define RETRY_NS (20 * HPU_MS)
#define HEARTBEAT_NS (200 * HPU_MS)
#define NAMES_LIMIT (32 * HPU_MIB)
#define READ_SIZE 4096
/* More than the unnumbered messages take at one time, apart from the texts of names. */
#define CONTROL_BYTES 1024

/* Every append here follows this, since a buffer that grew by itself could abort our host. */
static int reserve(struct hpu_buf *buf, size_t extra, struct hpu_error *err)
{
    if (buf->capacity - buf->size >= extra)
        return 0;

    const size_t capacity = HPU_MAX(buf->size + extra, 2 * buf->capacity);
    uint8_t *data = realloc(buf->data, capacity);
    if (!data)
        return hpu_fail_as(err, HPU_FAULT_BUSY, "out of memory");
    buf->data = data;
    buf->capacity = capacity;
    return 0;
}

void hpu_link_hang_up(struct hpu_link *link)
{
    if (link->state == HPU_LINK_OPENING || link->state == HPU_LINK_OPEN) {
        shutdown(link->fd, SHUT_RDWR); /* A forked child may hold it too. */
        close(link->fd);
        link->state = HPU_LINK_DOWN;
    }
    link->control.size = link->input.size = 0;
    link->flush_asked = 0;
    link->retry_ns = hpu_now_ns() + RETRY_NS;
}

void hpu_link_fini(struct hpu_link *link)
{
    hpu_link_hang_up(link);
    hpu_outbox_fini(&link->outbox);
    hpu_buf_fini(&link->control);
    hpu_buf_fini(&link->input);
    hpu_buf_fini(&link->names);
    hpu_buf_fini(&link->opened);
    hpu_message_fini(&link->message);
    hpu_free(link->socket_path);
}

static void pack_unnumbered(struct hpu_buf *buf, const struct hpu_mark *mark)
{
    struct hpu_map message = hpu_message_begin(buf, hpu_mark_type(mark->kind));

    hpu_mark_pack(message, mark);
    hpu_message_end(message);
}

int hpu_link_remember(struct hpu_link *link, const struct hpu_mark *mark, struct hpu_error *err)
{
    if (mark->kind == HPU_MARK_PARAMS)
        hpu_params_apply(&link->params, &mark->params);
    if (mark->kind != HPU_MARK_NAME || link->names.size >= NAMES_LIMIT)
        return 0;
    if (reserve(&link->names, CONTROL_BYTES + HPU_NAME_SIZE, err) < 0)
        return -1;
    pack_unnumbered(&link->names, mark);
    return 0;
}

static void dial(struct hpu_link *link)
{
    char room[PATH_MAX];
    const char *path = hpu_socket_choose(link->socket_path, HPU_SOCKET_CLIENT, room);

    if (reserve(&link->control, CONTROL_BYTES, &link->error) < 0 ||
        (link->fd = hpu_socket_connect(path, &link->error)) < 0) {
        hpu_link_hang_up(link);
        return;
    }
    /* Lets the daemon read one block while the next is written. The kernel may grant less. */
    setsockopt(link->fd, SOL_SOCKET, SO_SNDBUF, &(int){4 * HPU_OUTBOX_BLOCK}, sizeof(int));
    link->state = HPU_LINK_OPENING;
    hpu_message_hello(&link->control);

    struct hpu_map open = hpu_message_begin(&link->control, "open");
    hpu_map_text(open, "stream", link->stream);
    hpu_map_text(open, "record", hpu_record_name(link->outbox.type));
    hpu_map_uint(open, "writer", link->writer_id);
    if (link->source)
        hpu_map_uint(open, "source", link->source);
    if (link->resumes)
        hpu_map_bool(open, "resume", true);
    if (link->resumes && link->ever_open)
        hpu_map_uint(open, "position", link->position);
    hpu_message_end(open);
}

/* `known` is the newest of our messages that the daemon has. If it has some but not all that were
 * settled, as when its last frame is corrupt, what follows must not be joined to them. */
static int resume(struct hpu_link *link, uint64_t known)
{
    uint64_t gone = link->unrecorded - link->unrecorded_at_ack, unrecorded = 0;

    if (hpu_get_uint(link->message.body, "unrecorded", &unrecorded, &link->error) < 0 ||
        (known < link->outbox.settled &&
         reserve(&link->control, CONTROL_BYTES + link->names.size, &link->error) < 0))
        return -1;
    if (link->keeps_opened && !link->ever_open) {
        if (hpu_get_uint(link->message.body, "position", &link->position, &link->error) < 0)
            return -1;
        hpu_buf_append(&link->opened, link->input.data, link->message.size);
    }
    if (unrecorded < link->unrecorded) /* The daemon's count has started again. */
        link->unrecorded = link->unrecorded_at_ack = 0;
    if (known < link->outbox.settled) {
        if (gone > 0 || known > 0)
            pack_unnumbered(&link->control,
                            &(struct hpu_mark){.kind = HPU_MARK_LOSS, .count = gone});
        pack_unnumbered(&link->control,
                        &(struct hpu_mark){.kind = HPU_MARK_PARAMS, .params = link->params});
        hpu_buf_append(&link->control, link->names.data, link->names.size);
    }
    hpu_outbox_rewind(&link->outbox);
    link->state = HPU_LINK_OPEN;
    link->ever_open = true;
    link->progress_ns = hpu_now_ns();
    return 0;
}

static int settle(struct hpu_link *link, uint64_t sequence, bool on_disk)
{
    const msgpack_object *body = link->message.body;
    uint64_t unrecorded = 0;

    if (hpu_get_uint(body, "unrecorded", &unrecorded, &link->error) < 0 ||
        hpu_get_string(body, "message", link->disk_problem, sizeof link->disk_problem,
                       &link->error) < 0)
        return -1;
    link->not_on_disk |= !on_disk || unrecorded > link->unrecorded;
    link->unrecorded = unrecorded;
    if (on_disk)
        link->unrecorded_at_ack = unrecorded;
    hpu_outbox_settle(&link->outbox, sequence);
    link->progress_ns = hpu_now_ns();
    return 0;
}

static int handle(struct hpu_link *link)
{
    const struct hpu_message *message = &link->message;
    uint64_t sequence = 0;

    if (hpu_message_check(message, &link->error) < 0 ||
        hpu_get_uint(message->body, "seq", &sequence, &link->error) < 0)
        return -1;
    if (hpu_text_is(message->type, "opened"))
        return resume(link, sequence);
    if (hpu_text_is(message->type, "ack") || hpu_text_is(message->type, "unrecorded"))
        return settle(link, sequence, hpu_text_is(message->type, "ack"));
    return 0;
}

static int receive(struct hpu_link *link)
{
    struct hpu_buf *input = &link->input;

    for (;;) {
        int found;

        if (reserve(input, READ_SIZE, &link->error) < 0)
            return -1;

        ssize_t got = recv(link->fd, input->data + input->size, READ_SIZE, MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return 0;
        if (got <= 0)
            return hpu_fail_as(&link->error, HPU_FAULT_NO_DAEMON, "the daemon went away");
        input->size += (size_t)got;
        while ((found = hpu_message_next(&link->message, input->data, input->size,
                                         HPU_MESSAGE_LIMIT, &link->error)) > 0) {
            if (handle(link) < 0)
                return -1;
            hpu_buf_consume(input, link->message.size);
        }
        if (found < 0)
            return -1;
    }
}

static struct hpu_text unsent(struct hpu_link *link)
{
    if (link->control.size > 0 || link->state != HPU_LINK_OPEN)
        return (struct hpu_text){(const char *)link->control.data, link->control.size};
    return hpu_outbox_unsent(&link->outbox);
}

/* A broken connection is left for `receive` to find, along with any reason that the daemon gave. */
static void transmit(struct hpu_link *link)
{
    for (struct hpu_text bytes; (bytes = unsent(link)).size > 0;) {
        ssize_t sent = send(link->fd, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (sent <= 0)
            return;
        if (link->control.size > 0)
            hpu_buf_consume(&link->control, (size_t)sent);
        else
            link->outbox.sent += (size_t)sent;
        link->spoke_ns = hpu_now_ns();
    }
}

void hpu_link_pump(struct hpu_link *link)
{
    if (link->state == HPU_LINK_DOWN && hpu_now_ns() >= link->retry_ns)
        dial(link);
    if (link->state != HPU_LINK_OPENING && link->state != HPU_LINK_OPEN)
        return;
    if (receive(link) == 0) {
        transmit(link);
        return;
    }

    enum hpu_fault fault = link->error.fault;
    hpu_link_hang_up(link);
    if (fault != HPU_FAULT_NO_DAEMON && fault != HPU_FAULT_BUSY)
        link->state = HPU_LINK_REFUSED;
}

struct pollfd hpu_link_interest(struct hpu_link *link)
{
    if (link->state != HPU_LINK_OPENING && link->state != HPU_LINK_OPEN)
        return (struct pollfd){.fd = -1};
    return (struct pollfd){.fd = link->fd,
                           .events = unsent(link).size > 0 ? POLLIN | POLLOUT : POLLIN};
}

bool hpu_link_drained(struct hpu_link *link)
{
    return link->state == HPU_LINK_OPEN && unsent(link).size == 0;
}

/* `control` is empty, and has the room that `dial` made. */
static void say(struct hpu_link *link, const char *type)
{
    hpu_message_end(hpu_message_begin(&link->control, type));
    transmit(link);
}

void hpu_link_heartbeat(struct hpu_link *link)
{
    if (hpu_link_drained(link) && hpu_now_ns() - link->spoke_ns >= HEARTBEAT_NS)
        say(link, "heartbeat");
}

void hpu_link_ask_flush(struct hpu_link *link)
{
    if (hpu_link_drained(link) && link->flush_asked != link->outbox.sequence) {
        link->flush_asked = link->outbox.sequence;
        say(link, "flush");
    }
}
