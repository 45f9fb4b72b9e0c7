#include "daemon/server/slots.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/socket.h"
#include "proto/message.h"

#define SLOT_COUNT 4
#define SLOT_BYTES (128 * HPU_KIB)
#define MEMORY_BYTES (SLOT_COUNT * SLOT_BYTES)
#define MOST_WRITERS 64

static size_t writers; /* That have slots. Only the loop comes here. */

static bool send_offer(int fd, int memory_fd)
{
    struct hpu_buf bytes = {0};
    struct hpu_map offer = hpu_message_begin(&bytes, "slots");

    hpu_map_uint(offer, "count", SLOT_COUNT);
    hpu_map_uint(offer, "size", SLOT_BYTES);
    hpu_message_end(offer);

    /* So short a message goes whole or not at all. */
    const bool sent = hpu_socket_send_descriptor(fd, bytes.data, bytes.size, memory_fd) > 0;
    hpu_buf_fini(&bytes);
    return sent;
}

void hpu_writer_slots_offer(struct hpu_writer_slots *slots, int fd)
{
    const int memory_fd =
        writers < MOST_WRITERS ? memfd_create("hputrace", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    void *memory = MAP_FAILED;

    if (memory_fd < 0)
        return;
    if (ftruncate(memory_fd, MEMORY_BYTES) == 0 &&
        fcntl(memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        memory = mmap(NULL, MEMORY_BYTES, PROT_READ, MAP_SHARED, memory_fd, 0);
    if (memory != MAP_FAILED) {
        slots->memory = memory;
        writers++;
        if (!send_offer(fd, memory_fd))
            hpu_writer_slots_fini(slots);
    }
    close(memory_fd);
}

void hpu_writer_slots_fini(struct hpu_writer_slots *slots)
{
    if (slots->memory) {
        munmap((void *)slots->memory, MEMORY_BYTES);
        writers--;
    }
    *slots = (struct hpu_writer_slots){0};
}

int hpu_writer_slots_take(struct hpu_writer_slots *slots, uint64_t size, struct hpu_buf *copy,
                          struct hpu_error *err)
{
    if (!slots->memory)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "this connection was offered no slots");
    if (size > SLOT_BYTES)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "a slot holds %zu bytes at most", SLOT_BYTES);
    copy->size = 0;
    hpu_buf_append(copy, slots->memory + slots->taken++ % SLOT_COUNT * SLOT_BYTES, size);
    return 0;
}

void hpu_writer_slots_report(struct hpu_writer_slots *slots, struct hpu_buf *out)
{
    /* Waking the writer costs more than a slot's wait. */
    if (slots->taken - slots->reported < SLOT_COUNT / 2)
        return;

    struct hpu_map freed = hpu_message_begin(out, "freed");
    hpu_map_uint(freed, "count", slots->reported = slots->taken);
    hpu_message_end(freed);
}
