#include "tests/unit/scratch.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

TestSuite(file, .timeout = 120, .init = scratch_enter, .fini = scratch_leave);

Test(file, a_write_replaces_the_contents_and_sets_the_exact_mode)
{
    scratch_write("a", "a longer first version");
    umask(0077);
    cr_assert_eq(file_write("a", text_bytes(TEXT("new")), 0640), 0);

    struct buffer contents = {0};
    struct stat status;
    cr_assert_eq(file_read("a", 3, &contents), 0);
    cr_assert_str_eq((char *)contents.data, "new");
    cr_assert(stat("a", &status) == 0 && (status.st_mode & 0777) == 0640);
    buffer_free(&contents);
}

Test(file, a_failed_write_leaves_nothing_behind)
{
    cr_assert_eq(mkdir("folder", 0700), 0);
    cr_assert_eq(file_write("folder", text_bytes(TEXT("x")), 0600), EISDIR);
    cr_assert_eq(file_write("absent/a", text_bytes(TEXT("x")), 0600), ENOENT);
    glob_t drafts;
    cr_assert_eq(glob(".pawl*", 0, NULL, &drafts), GLOB_NOMATCH);
}

Test(file, a_read_stops_at_its_limit_even_when_the_file_never_does)
{
    struct buffer contents = {0};
    scratch_write("a", "four");
    cr_assert_eq(file_read("a", 3, &contents), EFBIG);
    cr_assert_eq(file_read("/dev/zero", 100000, &contents), EFBIG);
    cr_assert_eq(file_read(".", 100, &contents), EISDIR);
    buffer_free(&contents);
}
