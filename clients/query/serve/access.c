#include "clients/query/serve/access.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "clients/common/http.h"

int hpu_secret_make(struct hpu_secret *secret, struct hpu_error *err)
{
    uint8_t bytes[HPU_SECRET_DIGITS / 2];

    if (getentropy(bytes, sizeof bytes) < 0)
        return hpu_fail_errno(err, "cannot make a random token");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(secret->text + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

const char *hpu_access_path(const struct hpu_secret *token, const char *path)
{
    volatile unsigned difference = 0; /* The time must not tell how much of a guess is right. */

    if (*path++ != '/' || strcspn(path, "/") != HPU_SECRET_DIGITS)
        return NULL;
    for (size_t i = 0; i < HPU_SECRET_DIGITS; i++)
        difference |= (unsigned char)(path[i] ^ token->text[i]);
    return difference ? NULL : path + HPU_SECRET_DIGITS;
}

static bool is_port_or_nothing(const char *text)
{
    return !*text || (*text == ':' && !text[1 + strspn(text + 1, "0123456789")]);
}

bool hpu_access_host(const char *host)
{
    const bool bracketed = *host == '[';
    const char *end = strchrnul(host, bracketed ? ']' : ':');
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    char name[INET6_ADDRSTRLEN];

    if ((size_t)(end - host) >= sizeof name || (bracketed && !*end) ||
        !is_port_or_nothing(end + bracketed))
        return false;
    snprintf(name, sizeof name, "%.*s", (int)(end - host) - bracketed, host + bracketed);
    if (bracketed)
        return inet_pton(AF_INET6, name, &six.sin6_addr) == 1 &&
               hpu_http_is_loopback((struct sockaddr *)&six);
    return strcasecmp(name, "localhost") == 0 || (inet_pton(AF_INET, name, &four.sin_addr) == 1 &&
                                                  hpu_http_is_loopback((struct sockaddr *)&four));
}
