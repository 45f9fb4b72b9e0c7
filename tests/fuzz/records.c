/* Any bytes as records of any type, and then every query about them. */
#include "proto/commands.h"
#include "tests/fuzz/daemon.h"

static void write_stream(const char *name, enum hpu_record_type type, const uint8_t *data,
                         size_t size)
{
    struct hpu_buf bytes = {0};

    hpu_message_hello(&bytes);
    struct hpu_map message = hpu_message_begin(&bytes, "open");
    hpu_map_text(message, "stream", name);
    hpu_map_text(message, "record", hpu_record_name(type));
    hpu_message_end(message);

    message = hpu_message_begin(&bytes, "records");
    hpu_pack_bin(hpu_map_key(message, "data"), data, size - size % hpu_record_size(type));
    hpu_message_end(message);
    converse(&bytes);
    hpu_buf_fini(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const queries[][2] = {
        {"latency", "batch-size"},
        {"histogram", "lut"},
        {"batches", "flush"},
        {"iops"},
        {"iops", "fingerprint"},
        {"instructions"},
        {"events"},
        {"explain"},
        {"calibrate"},
        {"inflight"},
        {"summary"},
        {"top"},
        {"steps"},
        {"steps", "epoch"},
        {"spans"},
        {"capture"},
        {"compare"},
    };
    struct hpu_buf bytes = {0};
    struct hpu_request request;

    if (size == 0)
        return 0;
    enum hpu_record_type type = data[size - 1] % 4 ? data[size - 1] % 4 : HPU_RECORD_EVENT;
    write_stream("half", type, data, size / 2);
    write_stream("whole", type, data, size);

    hpu_message_hello(&bytes);
    for (size_t i = 0; i < HPU_COUNT(queries); i++) {
        hpu_request_init(&request, queries[i][0]);
        request.by = queries[i][1];
        request.details = request.distribution = data[size - 1] & 4;
        request.iop = data[size - 1] & 8 ? 1 : HPU_NONE;
        request.streams = (struct hpu_list){{"whole", "half"}, i + 1 == HPU_COUNT(queries) ? 2 : 1};
        for (const struct hpu_key *key = hpu_keys; key->name; key++)
            if (key->type == HPU_FLAG_KEY)
                *(bool *)((char *)&request + key->offset) &=
                    hpu_command_takes(hpu_command_named(request.command), key);
        hpu_request_pack(&bytes, &request);
    }
    converse(&bytes);
    hpu_buf_fini(&bytes);
    delete_all_streams();
    return 0;
}
