#include "clients/query/report/gather.h"

#include "clients/query/report/question.h"

#define GZIP_LEVEL 6
#define USUAL_BYTES 100000
#define PLAIN_BYTES 16000 /* A larger answer is compressed. */
#define SHRINKAGE 8       /* What that is first taken to divide its size by. */

static bool is_about(const char *question, const char *command)
{
    return hpu_text_is((struct hpu_text){question, strcspn(question, "?")}, command);
}

void hpu_page_base(const struct hpu_page *page, const char *question, struct hpu_request *base)
{
    const struct hpu_export_source *source = page->job->source;

    *base = source->session->request;
    base->streams.items[0] = source->streams->name;
    base->streams.count = HPU_MAX(base->streams.count, 1);
    if (!is_about(question, "batches") && !strstr(question, "by=batch-size"))
        base->batch_size = HPU_NONE;
    if (is_about(question, "batches")) {
        base->until_wall_ns = source->streams->until_wall_ns;
        base->until_record = source->streams->until_record;
    }
    base->by = NULL;
    if (!strstr(question, "by="))
        return;
    /* The gate judges only the whole. */
    base->brief = is_about(question, "compare");
    base->pair = NULL;
    base->gate = base->strict = base->allow_unjudged = false;
    base->min_change_ns = base->min_change_cycles = HPU_NONE;
    base->fail_above = 0;
}

/* The question borrows from `text`, which this cuts up. */
static int parse(struct hpu_question *question, char *text, const struct hpu_request *base,
                 struct hpu_error *err)
{
    if (hpu_question_begin(question, strsep(&text, "?"), base, err) < 0)
        return -1;
    while (text) {
        const char *option = strsep(&text, "=");

        if (hpu_question_set(question, option, strsep(&text, "&"), err) < 0)
            return -1;
    }
    return hpu_question_end(question, err);
}

static void put_base64(struct hpu_buf *out, const struct hpu_buf *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < bytes->size; at += 3) {
        const size_t count = HPU_MIN(bytes->size - at, 3);
        uint32_t bits = 0;

        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)bytes->data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++)
            hpu_buf_append(out, &digits[bits >> (18 - 6 * i) & 63], 1);
    }
}

/* The JSON itself, or a string with its compressed form. */
static void put_saved(struct hpu_buf *out, const struct hpu_buf *json)
{
    struct hpu_buf compressed = {0};

    if (json->size <= PLAIN_BYTES) {
        hpu_buf_append(out, json->data, json->size);
        return;
    }
    hpu_page_answer_compress(&compressed, json, GZIP_LEVEL);
    hpu_buf_puts(out, "\"");
    put_base64(out, &compressed);
    hpu_buf_puts(out, "\"");
    hpu_buf_fini(&compressed);
}

static struct hpu_buf *place_for(struct hpu_page *page, const char *question)
{
    hpu_json_break(&page->answers_json, 0);
    return hpu_json_put(&page->answers_json, question);
}

void hpu_page_save(struct hpu_page *page, const char *question, const struct hpu_buf *json)
{
    put_saved(place_for(page, question), json);
}

void hpu_page_save_error(struct hpu_page *page, const char *question, const struct hpu_error *error)
{
    hpu_page_answer_put_error(place_for(page, question), error);
}

/* An answer that shrinks less than was hoped is asked for again, with fewer rows. */
static int fetch_within(struct hpu_page *page, const struct hpu_page_question *question,
                        const struct hpu_request *request, struct hpu_page_answer *answer,
                        struct hpu_buf *saved, struct hpu_error *err)
{
    const size_t budget = HPU_MAX(question->bytes ? question->bytes : USUAL_BYTES, PLAIN_BYTES);

    if (hpu_export_connect(page->job, err) < 0)
        return -1;
    answer->bytes = SHRINKAGE * budget;
    do {
        answer->table_bytes = answer->bytes / HPU_MAX(question->parts, 1);
        if (hpu_page_answer_fetch(answer, &page->job->client, request, err) < 0)
            return -1;
        saved->size = 0;
        put_saved(saved, &answer->json);
        answer->bytes = HPU_MIN(answer->bytes, answer->json.size) * budget / saved->size * 9 / 10;
    } while (saved->size > budget && answer->table_bytes > 0);
    return 0;
}

/* The page asks whatever might have an answer, and leaves out what has none. */
static void note_warnings(struct hpu_page *page, const struct hpu_request *request,
                          const struct hpu_result *result)
{
    for (size_t i = 0; i < result->warning_count; i++) {
        const struct hpu_warning *warning = &result->warnings[i];

        if (strcmp(request->command, "top") == 0 ||
            (strcmp(warning->code, "empty") != 0 && strcmp(warning->code, "several-models") != 0))
            hpu_export_note(page->job->source, NULL, warning);
    }
}

int hpu_page_ask(struct hpu_page *page, const struct hpu_page_question *question,
                 struct hpu_result *result, struct hpu_error *err)
{
    struct hpu_page_answer answer = {.keeps_rows = result};
    struct hpu_buf saved = {0};
    struct hpu_request base;
    struct hpu_question parsed;
    char *text = hpu_strdup(question->text);

    hpu_page_base(page, question->text, &base);

    int status = parse(&parsed, text, question->base ? question->base : &base, err);
    if (status == 0)
        status = fetch_within(page, question, &parsed.request, &answer, &saved, err);
    if (status == 0) {
        hpu_buf_append(place_for(page, question->text), saved.data, saved.size);
        if (!question->keeps_warnings)
            note_warnings(page, &parsed.request, &answer.result);
    } else if (err->fault == HPU_FAULT_NO_CAPTURE) {
        /* Lifetime statistics outlive the raw events, and are still worth a page. */
        hpu_page_save_error(page, question->text, err);
        status = 0;
    }
    if (result) {
        *result = answer.result;
        answer.result = (struct hpu_result){0};
    }
    hpu_page_answer_fini(&answer);
    hpu_buf_fini(&saved);
    hpu_free(text);
    return status;
}

int hpu_page_ask_all(struct hpu_page *page, const struct hpu_page_question *questions,
                     struct hpu_error *err)
{
    for (const struct hpu_page_question *question = questions; question->text; question++)
        if (hpu_page_ask(page, question, NULL, err) < 0)
            return -1;
    return 0;
}
