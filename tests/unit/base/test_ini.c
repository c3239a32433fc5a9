#include "common/base/ini.h"
#include "common/base/memory.h"
#include "tests/unit/scratch.h"

#include <sys/stat.h>

static struct settings {
    char *name;
    char *data;
    struct ini_list replicas;
    uint64_t count;
    uint64_t lease_ms;
    uint64_t size_bytes;
} settings;

static const char *refuse_x(const char *value)
{
    return strcmp(value, "x") == 0 ? "anything but that" : NULL;
}

static const struct ini_key keys[] = {
    {"name", INI_TEXT, offsetof(struct settings, name), .required = true, .check = refuse_x},
    {"data", INI_PATH, offsetof(struct settings, data)},
    {"replica", INI_LIST, offsetof(struct settings, replicas)},
    {"count", INI_NUMBER, offsetof(struct settings, count), .maximum = 7},
    {"max_lease", INI_DURATION, offsetof(struct settings, lease_ms), .minimum = 1000},
    {"size", INI_SIZE, offsetof(struct settings, size_bytes)},
};

static char *read_file(const char *path)
{
    ini_release(keys, COUNT_OF(keys), &settings);
    settings = (struct settings){.count = 5};
    return ini_read(path, keys, COUNT_OF(keys), &settings);
}

static char *read_text(const char *contents)
{
    mkdir("etc", 0700);
    scratch_write("etc/a.conf", contents);
    return read_file("etc/a.conf");
}

TestSuite(ini, .timeout = 120, .init = scratch_enter, .fini = scratch_leave);

Test(ini, a_file_means_the_same_however_it_was_saved)
{
    const char *variants[] = {
        "name = a b\nreplica = h:1\nreplica = [::1]:2\nmax_lease = 2s\nsize = 1KiB\n",
        "\xef\xbb\xbfname = a b\r\nreplica = h:1\r\nreplica=[::1]:2\r\nmax_lease=2\r\nsize=1024",
        "name\xc2\xa0= a b\rreplica =\xc2\xa0h:1\rreplica = [::1]:2\rmax_lease = 2s\rsize = 1KiB\r",
        "  NAME\t=\ta b  \n\n  Replica = h:1\n\treplica: [::1]:2\n Max-Lease = 2 S\nsize = 1k\n",
        ("# one\n[cell]\nname = \"a b\" # two\nreplica = h:1 ; three\n  ; four\n"
         "replica = '[::1]:2'\nmax_lease = 2s #five\nsize = 1KiB\n"),
    };
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        expect_no_message(read_text(variants[i]));
        cr_assert_str_eq(settings.name, "a b");
        cr_assert_eq(settings.replicas.count, 2);
        cr_assert_str_eq(settings.replicas.items[0], "h:1");
        cr_assert_str_eq(settings.replicas.items[1], "[::1]:2");
        cr_assert(settings.lease_ms == 2000 && settings.size_bytes == 1024 && settings.count == 5);
    }
}

Test(ini, a_relative_path_starts_from_the_file)
{
    expect_no_message(read_text("name = a\ndata = sub/a#1\n"));
    cr_assert_str_eq(settings.data, "etc/sub/a#1");
    expect_no_message(read_text("name = a\ndata = /sub\n"));
    cr_assert_str_eq(settings.data, "/sub");
}

Test(ini, quotes_protect_a_comment_character)
{
    expect_no_message(read_text("name = \"a ; b # c\" ; d\n"));
    cr_assert_str_eq(settings.name, "a ; b # c");
}

Test(ini, long_lines_are_read_whole)
{
    char *contents = memory_format("# %03000d\nname = %03000d\ncount = 3\n", 1, 2);
    expect_no_message(read_text(contents));
    cr_assert(strlen(settings.name) == 3000 && settings.count == 3);
    free(contents);
}

Test(ini, each_mistake_is_named_with_its_file_and_line)
{
    expect_message(read_text("name = a\r\n\r\ncolour = red\r\n"),
                   "etc/a.conf:3: unknown key 'colour'; the keys are name, data,");
    expect_message(read_text("name = a\nNAME = b\n"), ":2: name is already set on line 1");
    expect_message(read_text("name = a\n  more\nbad = 1\n"), ":2: expected a line like");
    expect_message(read_text("[name = a\n"), ":1: expected a line like");
    expect_message(read_text("name =\n"), ":1: name has no value");
    expect_message(read_text("name = x\n"), ":1: name is 'x': anything but that");
    expect_message(read_text("count = 8\n"), ":1: count is '8'; it must be at most 7");
    expect_message(read_text("max_lease = 5ms\n"), "it must be at least 1s");
    expect_message(read_text("size = big\n"), "expected a size such as");
    expect_message(read_text(""), "etc/a.conf: name is missing");
}

Test(ini, a_message_is_safe_to_print)
{
    expect_message(read_text("\x1b[2J = 1\n"), "unknown key '\\x1b[2J'");
}

Test(ini, what_is_not_a_config_file_is_refused_with_the_cause)
{
    cr_assert_eq(file_write("wide", text_bytes(TEXT("\xff\xfen\0=\0")), 0600), 0);
    expect_message(read_file("wide"), "save it as UTF-8");
    expect_message(read_file("absent"), "absent: No such file");
    expect_message(read_file("/dev/zero"), "over 1 MiB");
}
