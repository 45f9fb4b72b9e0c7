#include "clients/query/names/dump.h"

#include <dirent.h>
#include <fnmatch.h>
#include <libgen.h>

#include "base/alloc.h"
#include "clients/common/program_file.h"

void hpu_dump_fini(struct hpu_dump *dump)
{
    hpu_free(dump->directory);
    memset(dump, 0, sizeof *dump);
}

bool hpu_dump_is_call(const char *path)
{
    return fnmatch("*iop/iop_[0-9]*", path, 0) == 0;
}

/* The first word outside comments; "" if the file cannot be read. */
static void read_first_word(const char *path, char word[HPU_LABEL_SIZE])
{
    struct hpu_buf content = {0};
    struct hpu_error ignored;
    const char *at =
        hpu_text_file_load(path, HPU_MIB, &content, &ignored) == 0 ? hpu_buf_text(&content) : "";

    for (at += strspn(at, " \t\r\n"); *at == ';' || *at == '#'; at += strspn(at, " \t\r\n"))
        at += strcspn(at, "\r\n");
    hpu_text_copy(word, HPU_LABEL_SIZE, (struct hpu_text){at, strcspn(at, " \t\r\n<")});
    hpu_buf_fini(&content);
}

static void read_call(struct hpu_dump *dump, const char *directory, const char *file)
{
    char *path = hpu_format("%s/%s", directory, file), *end;
    char header[HPU_LABEL_SIZE], name[HPU_LABEL_SIZE];

    read_first_word(path, header);
    stpcpy(path + strlen(path) - strlen("hex"), "asm");
    read_first_word(path, name);
    hpu_free(path);

    const uint8_t opcode = (uint8_t)(strtoul(header, &end, 16) >> 16);
    if (end == header || *end || !*name)
        return;
    if (*dump->opcodes[opcode].name && strcmp(dump->opcodes[opcode].name, name) != 0)
        dump->opcodes[opcode].disputed = true;
    stpcpy(dump->opcodes[opcode].name, name);
}

static void read_calls(struct hpu_dump *dump, const char *programs)
{
    if (dump->directory && strcmp(dump->directory, programs) == 0)
        return;
    hpu_dump_fini(dump);
    dump->directory = hpu_strdup(programs);

    char *calls = hpu_format("%s/../iop", programs);
    DIR *directory = opendir(calls);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (fnmatch("iop_*.hex", entry->d_name, 0) == 0)
            read_call(dump, calls, entry->d_name);
    if (directory)
        closedir(directory);
    hpu_free(calls);
}

const char *hpu_dump_name(struct hpu_dump *dump, const char *path, const char *stem)
{
    static char plain[sizeof "dop_e5"] = "dop_";

    if (fnmatch("dop_[0-9a-f][0-9a-f]", stem, 0) != 0 &&
        fnmatch("dop_patched_[0-9a-f][0-9a-f]", stem, 0) != 0)
        return stem;

    const char *digits = strrchr(stem, '_') + 1;
    const uint8_t opcode = (uint8_t)strtoul(digits, NULL, 16);
    char *copy = hpu_strdup(path);

    read_calls(dump, dirname(copy));
    hpu_free(copy);
    if (*dump->opcodes[opcode].name && !dump->opcodes[opcode].disputed)
        return dump->opcodes[opcode].name;
    stpcpy(plain + strlen("dop_"), digits);
    return plain;
}
