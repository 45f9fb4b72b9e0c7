#include "daemon/server/close_reason.h"

#include <sys/socket.h>

#include "proto/message.h"

void hpu_send_close_reason(int fd, const struct hpu_buf *messages, size_t sent,
                           const struct hpu_error *reason)
{
    struct hpu_buf last = {0};
    size_t end = 0;
    int room = 0;

    for (uint32_t length; end < sent; end += HPU_MESSAGE_PREFIX + length)
        memcpy(&length, messages->data + end, sizeof length);
    if (end > sent)
        hpu_buf_append(&last, messages->data + sent, end - sent);
    hpu_message_error(&last, reason);

    /* Linux doubles the size that is set. With its defaults that makes room for 200 KiB more, and
     * a message of rows has about 64. */
    getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &room, &(socklen_t){sizeof room});
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    send(fd, last.data, last.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    hpu_buf_fini(&last);
}
