#include "daemon/spans/writer_texts.h"

#include <strings.h>

#include "proto/mark.h"

/* What a text costs besides its bytes. */
#define OVERHEAD 16
#define RECEIVE_PREFIX "hcom_receive"

void hpu_writer_texts_define(struct hpu_writer_texts *writer_texts, uint64_t id,
                             struct hpu_text text)
{
    char valid[HPU_NAME_SIZE];

    if (id == 0 || id >= HPU_SPAN_ID_LIMIT)
        return;
    if (id >= writer_texts->count) {
        writer_texts->by_id = hpu_grow(writer_texts->by_id, &writer_texts->capacity, id + 1,
                                       sizeof *writer_texts->by_id);
        while (writer_texts->count <= id)
            writer_texts->by_id[writer_texts->count++] = (struct hpu_writer_text){0};
    }

    struct hpu_writer_text *known = &writer_texts->by_id[id];
    size_t cost = hpu_text_copy(valid, sizeof valid, text) + OVERHEAD;

    writer_texts->bytes -= known->text ? strlen(known->text) + OVERHEAD : 0;
    hpu_free(known->text);
    *known = (struct hpu_writer_text){
        .receives = strncasecmp(valid, RECEIVE_PREFIX, strlen(RECEIVE_PREFIX)) == 0};
    if (writer_texts->bytes + cost <= writer_texts->limit_bytes) {
        known->text = hpu_strdup(valid);
        writer_texts->bytes += cost;
    }
}

void hpu_writer_texts_place(struct hpu_writer_texts *writer_texts, uint64_t id,
                            struct hpu_site site)
{
    if (id > 0 && id < writer_texts->count)
        writer_texts->by_id[id].site = site;
}

void hpu_writer_texts_fini(struct hpu_writer_texts *writer_texts)
{
    for (size_t id = 0; id < writer_texts->count; id++)
        hpu_free(writer_texts->by_id[id].text);
    hpu_free(writer_texts->by_id);
    *writer_texts = (struct hpu_writer_texts){.limit_bytes = writer_texts->limit_bytes};
}
