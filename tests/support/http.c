#include "tests/support/http.h"

#include <arpa/inet.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/socket.h"

int http_send(unsigned port, const char *request)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    cr_assert(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
              hpu_socket_send(fd, request, strlen(request)) == 0);
    return fd;
}

const char *http_read(int fd)
{
    struct hpu_buf reply = {0};

    for (ssize_t got; (got = read(fd, hpu_buf_reserve(&reply, 65536), 65536)) > 0;)
        reply.size += (size_t)got;
    close(fd);
    hpu_buf_text(&reply);
    return keep(reply.data, free);
}
