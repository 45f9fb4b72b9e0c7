#include "tests/support/crowd.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/random.h"
#include "base/socket.h"
#include "tests/support/scripted.h"

static void misbehave(struct hpu_buf *bytes, size_t manner, uint64_t *seed)
{
    if (manner > 1)
        hpu_message_hello(bytes);
    for (int i = 0; manner == 1 && i < 64; i++)
        hpu_buf_append(bytes, &(uint64_t){hpu_random(seed)}, sizeof(uint64_t));
    if (manner == 2)
        hpu_buf_append(bytes, "\x05\0\0\0\xdd\xff\xff\xff\xff", 9);
    if (manner == 3)
        hpu_buf_append(bytes, "\xff\xff\x01\0\x81", 5);
    if (manner == 4)
        script_pack(bytes, "{`type`: `query`, `command`: `events`}");
    if (manner == 5)
        script_pack(bytes, "{`type`: `query`, `command`: `histogram`, `repeat`: 2000}");
}

int *gather_rabble(size_t count, uint64_t seed)
{
    int *rabble = hpu_alloc(count, sizeof *rabble);
    struct hpu_error err;

    for (size_t i = 0; i < count; i++) {
        struct hpu_buf bytes = {0};

        rabble[i] = hpu_socket_connect(scratch("socket"), &err);
        cr_assert_geq(rabble[i], 0, "%s", err.message);
        misbehave(&bytes, i % 6, &seed);
        if (bytes.size > 0)
            send(rabble[i], bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        hpu_buf_fini(&bytes);
    }
    return rabble;
}

void disperse(int *rabble, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(rabble[i]);
    free(rabble);
}
