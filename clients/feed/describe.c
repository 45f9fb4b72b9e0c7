/* Tells users what they have passed in place of a trace. */
#include "clients/feed/events/program.h"
#include "clients/feed/json/json.h"
#include "clients/feed/reader.h"

#define MAGIC(bytes)             \
    {                            \
        bytes, sizeof(bytes) - 1 \
    }

static const struct {
    struct hpu_text magic;
    size_t offset;
    const char *description;
} signatures[] = {
    {MAGIC("Report for IOp"), 0, "a report of the mockup; the trace is the .json file beside it"},
    {MAGIC("version https://git-lfs"), 0, "a Git LFS pointer; `git lfs pull` fetches the file"},
    {MAGIC("\177ELF"), 0, "a program (ELF)"},
    {MAGIC("#!"), 0, "a script"},
    {MAGIC("\x89PNG"), 0, "a PNG image"},
    {MAGIC("\xff\xd8\xff"), 0, "a JPEG image"},
    {MAGIC("GIF8"), 0, "a GIF image"},
    {MAGIC("%PDF"), 0, "a PDF document"},
    {MAGIC("PK\3\4"), 0, "a ZIP archive or a spreadsheet; unpack or export it first"},
    {MAGIC("ustar"), 257, "a tar archive; unpack it first"},
    {MAGIC("7z\xbc\xaf"), 0, "a 7-Zip archive; unpack it first"},
    {MAGIC("\3757zXZ"), 0, "xz data; pipe it through `xz -dc`"},
    {MAGIC("BZh"), 0, "bzip2 data; pipe it through `bzip2 -dc`"},
    {MAGIC("\4\"M\x18"), 0, "LZ4 data; pipe it through `lz4 -dc`"},
    {MAGIC("SQLite format 3"), 0, "an SQLite database"},
    {MAGIC("PAR1"), 0, "a Parquet file"},
    {MAGIC("```"), 0, "Markdown; if a trace is inside, remove the ``` lines around it"},
    {MAGIC("//"), 0, "text that opens with a comment, which JSON does not allow"},
    {MAGIC("/*"), 0, "text that opens with a comment, which JSON does not allow"},
    {MAGIC("# "), 0, "Markdown, or text that opens with a comment, which JSON does not allow"},
    {MAGIC("<"), 0, "HTML or XML"},
};

static bool is_text(struct hpu_text text)
{
    for (size_t i = 0; i < text.size; i++)
        if ((uint8_t)text.data[i] < ' ' && !hpu_json_is_space(text.data[i]))
            return false;
    return true;
}

static const char *describe_text(const char *text)
{
    text += strspn(text, " \t\r\n");
    if (!*text)
        return "blank text";
    if (*text == '[' || *text == '{')
        return "JSON, but with neither HPU events nor a profile in it";
    if (strcspn(text, ",;\t") < strcspn(text, "\n"))
        return "text or CSV, with no columns that a profile has";
    return "plain text";
}

const char *hpu_describe_content(const struct hpu_source *head)
{
    if (head->size == 0)
        return "an empty file";
    for (size_t i = 0; i < HPU_COUNT(signatures); i++) {
        struct hpu_text magic = signatures[i].magic;

        if (head->size >= signatures[i].offset + magic.size &&
            memcmp(head->data + signatures[i].offset, magic.data, magic.size) == 0)
            return signatures[i].description;
    }
    if (hpu_looks_like_program(head))
        return "a DOp program, which is run only if it is given alone or among other programs";
    if (is_text(hpu_source_text(head)))
        return describe_text((const char *)head->data);
    return "binary data that fits none of the layouts P21, P28, B16 and W32";
}
