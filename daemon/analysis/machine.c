#include "daemon/analysis/machine.h"

uint64_t hpu_iop_latest(const struct hpu_iop *iop)
{
    uint64_t latest = iop->start;

    for (unsigned kind = HPU_REFILL; kind <= HPU_RETIRE; kind++)
        latest = HPU_MAX(latest, iop->latest[kind]);
    return latest;
}

const char *hpu_cause_name(enum hpu_cause cause)
{
    return (const char *[]){"full", "flush", "timeout"}[cause];
}

uint64_t hpu_machine_in_flight(const struct hpu_machine *machine)
{
    uint64_t count = 0;

    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        count += hpu_queue_length(&machine->queues[unit]);
    return count;
}

void hpu_machine_init(struct hpu_machine *machine, uint64_t iops_begun)
{
    memset(machine, 0, sizeof *machine);
    machine->iops_begun = iops_begun;
    machine->batch_deadline = HPU_NONE;
    machine->idle = machine->cold = true;
}

void hpu_machine_pack(struct hpu_buf *buf, const struct hpu_machine *machine)
{
    struct hpu_machine *copy = memcpy(hpu_alloc(1, sizeof *copy), machine, sizeof *copy);

    /* What has retired would be most of the packed size. */
    for (struct hpu_queue *queue = copy->queues; queue < copy->queues + HPU_UNITS; queue++)
        for (uint32_t at = queue->tail; at != queue->head + HPU_QUEUE_SIZE; at++)
            memset(&queue->flights[at % HPU_QUEUE_SIZE], 0, sizeof *queue->flights);
    hpu_pack_array(buf, 2);
    hpu_pack_uint(buf, HPU_MACHINE_VERSION);
    hpu_pack_bin(buf, copy, sizeof *copy);
    free(copy);
}

/* The frame's checksum vouches for the content. */
bool hpu_machine_unpack(const msgpack_object *packed, struct hpu_machine *machine)
{
    uint64_t version;

    if (!hpu_unpack_uints(packed, &version, 1) || version != HPU_MACHINE_VERSION ||
        packed->via.array.size != 2)
        return false;

    const msgpack_object *image = &packed->via.array.ptr[1];
    if (image->type != MSGPACK_OBJECT_BIN || image->via.bin.size != sizeof *machine)
        return false;
    memcpy(machine, image->via.bin.ptr, sizeof *machine);
    return true;
}
