#include "clients/common/http.h"

#include <netdb.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"

static int resolve(const char *address, struct addrinfo **found, struct hpu_error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    const char *colon = strrchr(address, ':');
    uint64_t port;

    if (!colon || hpu_parse_count(colon + 1, &port, err) < 0 || port > UINT16_MAX)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--listen: '%s' is not HOST:PORT", address);

    const int brackets = *address == '[' && colon[-1] == ']';
    char *host = hpu_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    const int code = getaddrinfo(*host ? host : NULL, colon + 1, &hints, found);
    hpu_free(host);
    return code ? hpu_fail(err, "cannot listen on %s: %s", address, gai_strerror(code)) : 0;
}

bool hpu_http_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return address->sa_family == AF_INET &&
           ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

int hpu_http_listen(const char *address, enum hpu_http_reach reach, struct hpu_error *err)
{
    struct addrinfo *found;
    int fd = -1;

    if (resolve(address, &found, err) < 0)
        return -1;
    for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next) {
        if (reach == HPU_HTTP_LOOPBACK && !hpu_http_is_loopback(at->ai_addr)) {
            hpu_error_set(err, HPU_FAULT_USAGE,
                          "--listen: '%s' is not a loopback address such as 127.0.0.1:8080; from "
                          "another machine, use ssh -L",
                          address);
            continue;
        }
        fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
            break;
        hpu_error_set_errno(err, "cannot listen on %s", address);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

char *hpu_http_origin(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return hpu_format(strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

sigset_t hpu_http_block_endings(void)
{
    sigset_t endings;

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return endings;
}
