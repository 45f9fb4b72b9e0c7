#include "tests/support/exported.h"

#include <dirent.h>
#include <yajl/yajl_gen.h>

#include "clients/lib/hputrace.h"
#include "tests/support/feeding.h"

const char *const hostile_names[HOSTILE_NAMES] = {
    "</script><b id=injected>",
    "=1+1",
    "'; DROP TABLE spans; --",
    "say \"hi\", \\ | `x`",
    "two\nlines 7",
    "\033[31mred\033]0;title\a",
    "<!--<script><img src=x onerror=alert(1)>",
    "\"DATA\" /* SCRIPT */ \342\200\256é",
};

static const char *as_json(const char *string)
{
    yajl_gen generator = yajl_gen_alloc(NULL);
    const unsigned char *bytes;
    size_t size;

    yajl_gen_string(generator, (const unsigned char *)string, strlen(string));
    yajl_gen_get_buf(generator, &bytes, &size);

    const char *json = text("%s", bytes);
    yajl_gen_free(generator);
    return json;
}

const char *hostile_profile(void)
{
    const char *json = text("[{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":1,\"tid\":1,"
                            "\"args\":{\"name\":%s}}",
                            as_json(hostile_names[5]));

    for (int i = 0; i < HOSTILE_NAMES; i++)
        json = text("%s,\n{\"ph\":\"X\",\"pid\":1,\"tid\":1,\"ts\":%d,\"dur\":%d,\"name\":%s,"
                    "\"cat\":%s}",
                    json, 100 * i, i + 1, as_json(hostile_names[i]),
                    as_json(hostile_names[(i + 1) % HOSTILE_NAMES]));
    return write_file("<b id=injected>'.json", text("%s]", json), strlen(json) + 1);
}

void send_hostile_iops(const char *stream)
{
    const struct events events = few_events();
    struct hputrace *trace = hputrace_new(stream);

    cr_assert_eq(hputrace_open(trace), 0, "%s", hputrace_error(trace));
    for (size_t i = 0; i < HOSTILE_NAMES; i++) {
        hputrace_break(trace);
        hputrace_label(trace, hostile_names[i]);
        hputrace_events(trace, (const struct hputrace_event *)events.at, events.count);
    }
    cr_assert_eq(hputrace_close(trace), 0, "%s", hputrace_error(trace));
    hputrace_free(trace);
}

const char *mockup_trace(const char *name, const char *const *options)
{
    const char *arguments[24] = {"hputrace-mockup", "--output", scratch(name)};

    for (size_t i = 0; options[i]; i++)
        arguments[3 + i] = options[i];
    succeeded(finish(start(arguments)));
    return arguments[2];
}

const char *export_file(const char *path, const char *format)
{
    const char *output = scratch(text("export.%s", format));

    RUN_OK("hputrace-query", "export", "--file", path, "--to", format, "-o", output);
    return output;
}

const char *ask_sqlite(const char *path, const char *statement)
{
    require_program("sqlite3");
    return RUN_OK("sqlite3", "-init", "/dev/null", "-readonly", path, statement)->out;
}

const char *names_in(const char *directory)
{
    struct dirent **entries;
    const int count = scandir(directory, &entries, NULL, alphasort);
    const char *names = "";

    cr_assert_geq(count, 0, "cannot list %s", directory);
    for (int i = 0; i < count; i++) {
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            names = text("%s%s ", names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}
