/* Any bytes on the socket. Five ff bytes split them into connections, so that one can ask about
 * what another wrote. */
#include "tests/fuzz/daemon.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char separator[] = "\xff\xff\xff\xff\xff";

    for (int connections = 0; connections < 4; connections++) {
        const uint8_t *end = size ? memmem(data, size, separator, strlen(separator)) : NULL;
        size_t length = end ? (size_t)(end - data) : size;

        converse(&(struct hpu_buf){.data = (uint8_t *)data, .size = length});
        if (!end)
            break;
        data += length + strlen(separator);
        size -= length + strlen(separator);
    }
    delete_all_streams();
    return 0;
}
