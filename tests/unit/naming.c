#include "clients/query/cli/stream_names.h"

#include "tests/support/answer.h"

SUITE(naming);

static const char *names_of(const char *pattern, const char *const *paths)
{
    struct hpu_list list = {0};
    char *names[HPU_LIST_LIMIT];
    const char *joined = "";

    while (*paths)
        list.items[list.count++] = *paths++;
    hpu_name_files(&list, pattern, names);
    for (size_t i = 0; i < list.count; i++)
        joined = text("%s%s%s", joined, i ? " " : "", (char *)keep(names[i], free));
    return joined;
}

#define NAMES(pattern, ...) names_of(pattern, ARGS(__VA_ARGS__))

Test(naming, one_file_has_its_base_name)
{
    assert_same(NAMES(NULL, "/a/b/trace.json"), "trace.json");
    assert_same(NAMES(NULL, "./profile//"), "profile");
    assert_same(NAMES(NULL, "-"), "stdin");
    assert_same(NAMES(NULL, "a\n\xff"), "a\\n\\xff");
}

Test(naming, several_files_lose_the_whole_words_that_they_share)
{
    assert_same(NAMES(NULL, "x/run_basic/m.qnn.json", "x/run_detailed/m.qnn.json"),
                "basic detailed");
    assert_same(NAMES(NULL, "./before.json", "better.json"), "before better");
    assert_same(NAMES(NULL, "cmp-1.bin", "cmp-10.bin", "cmp-11.bin"), "1 10 11");
    assert_same(NAMES(NULL, "v1.2.json", "v1.3.json"), "v1.2 v1.3");
    assert_same(NAMES(NULL, "a.json", "a.json.zst"), "a.json a.json.zst");
}

Test(naming, a_pattern_marks_where_the_name_starts)
{
    assert_same(NAMES("run_", "x/run_a_int8/m.json", "y/run_b_run_2/m.json"), "a_int8 b__2");
    assert_same(NAMES("exp", "exp1.json", "other.json"), "1 other");
}

Test(naming, repeated_names_are_told_apart)
{
    assert_same(NAMES(NULL, "d/a.json", "d/a.json", "d/a.json"), "a.json a.json#2 a.json#3");
    assert_same(NAMES("run_", "x/run_a/m.json", "y/run_a/m.json"), "a a#2");
}
