#include "daemon/spans/lexicon.h"

#include "proto/mark.h"

/* What a text costs besides its bytes. */
#define OVERHEAD 16

void hpu_lexicon_define(struct hpu_lexicon *lexicon, uint64_t id, struct hpu_text text)
{
    char valid[HPU_NAME_SIZE];

    if (id == 0 || id >= HPU_SPAN_ID_LIMIT)
        return;
    if (id >= lexicon->count) {
        lexicon->terms =
            hpu_grow(lexicon->terms, &lexicon->capacity, id + 1, sizeof *lexicon->terms);
        while (lexicon->count <= id)
            lexicon->terms[lexicon->count++] = (struct hpu_term){0};
    }

    struct hpu_term *term = &lexicon->terms[id];
    size_t cost = hpu_text_copy(valid, sizeof valid, text) + OVERHEAD;

    lexicon->bytes -= term->text ? strlen(term->text) + OVERHEAD : 0;
    free(term->text);
    *term = (struct hpu_term){0};
    if (lexicon->bytes + cost <= lexicon->limit_bytes) {
        term->text = hpu_strdup(valid);
        lexicon->bytes += cost;
    }
}

void hpu_lexicon_fini(struct hpu_lexicon *lexicon)
{
    for (size_t id = 0; id < lexicon->count; id++)
        free(lexicon->terms[id].text);
    free(lexicon->terms);
    *lexicon = (struct hpu_lexicon){.limit_bytes = lexicon->limit_bytes};
}
