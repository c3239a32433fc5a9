#include "common/base/memory.h"
#include "common/net/address.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

TestSuite(address, .timeout = 120);

Test(address, each_address_has_one_spelling)
{
    const char *examples[][2] = {
        {"10.0.0.1:7400", "10.0.0.1:7400"},
        {"Pawl-1.Example.ORG:0080", "pawl-1.example.org:80"},
        {"[::1]:65535", "[::1]:65535"},
        {"[FE80::1%eth0]:1", "[fe80::1%eth0]:1"},
        {"[fe80::1%enP2s0]:1", "[fe80::1%enP2s0]:1"},
        {"[fe80::1%25eth0]:1", "[fe80::1%eth0]:1"},
        {"[0:0::0001]:1", "[::1]:1"},
        {" pawl-1 : 7400\r\n", "pawl-1:7400"},
        {"pawl-1.example.org.:7400", "pawl-1.example.org.:7400"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct address address;
        cr_assert_null(address_parse(examples[i][0], &address), "%s", examples[i][0]);
        struct address_text spelled = address_format(&address);
        cr_expect_str_eq(spelled.text, examples[i][1]);
    }
}

Test(address, a_bad_address_is_refused_with_its_flaw)
{
    const char *examples[][2] = {
        {"", "port is missing"},
        {"host", "port is missing"},
        {"host:", "port is missing"},
        {"[::1]", "port is missing"},
        {":80", "host is missing"},
        {"::1:80", "brackets"},
        {"[host]:80", "not an IPv6"},
        {"host:0", "1 to 65535"},
        {"host:65536", "1 to 65535"},
        {"host:http", "1 to 65535"},
        {"a b:80", "only letters"},
        {"http://a:80", "no scheme"},
        {"10.1:80", "four numbers"},
        {"1.2.3.256:80", "four numbers"},
        {"https://a", "no scheme"},
        {"a:80/metrics", "no scheme or path"},
        {"7400", "host is missing"},
        {"*:80", "host is missing"},
        {"fe80::1%eth0", "brackets"},
        {"::1", "brackets"},
        {"[::1:80", "closing bracket"},
        {"[fe80::1%]:80", "interface"},
        {"a:1,b:2", "not a list"},
        {"a:1 b:2", "not a list"},
        {"[::1]:1, [::2]:1", "not a list"},
        {"me@a:1", "no user name"},
        {"a..b:1", "dot too many"},
        {"\"a:1\"", "no quotes"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const char *flaw = address_check(examples[i][0]);
        cr_expect(flaw != NULL && strstr(flaw, examples[i][1]) != NULL, "%s", examples[i][0]);
    }
}

Test(address, a_list_has_any_mix_of_separators)
{
    const char typed[] = " A:1,b:2 , c : 3;[::1]:4\td: 5,";
    cr_assert_null(address_list_check(typed));
    struct ini_list list = {memory_allocate(sizeof(char *)), 1};
    list.items[0] = memory_format("%s", typed);
    address_lists_expand(&list);
    const char *expected[] = {"a:1", "b:2", "c:3", "[::1]:4", "d:5"};
    cr_assert_eq(list.count, COUNT_OF(expected));
    for (size_t i = 0; i < list.count; i++) {
        cr_expect_str_eq(list.items[i], expected[i]);
        free(list.items[i]);
    }
    free(list.items);
    cr_expect_not_null(strstr(address_list_check("a,b:1"), "port is missing"));
    cr_expect_not_null(address_list_check(", ,"));
}

Test(address, an_address_to_listen_on_that_lacks_its_port_gets_no_replica_for_an_example)
{
    const char *examples[] = {"127.0.0.1", "localhost:", ":", "[::1]"};
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++)
        cr_expect_str_eq(address_check_local(examples[i]),
                         "the port is missing; expected HOST:PORT, or :PORT for every address");
}

Test(address, a_port_with_no_host_is_listened_on_everywhere)
{
    const char *examples[][2] = {{":80", "[::]:80"}, {"*:80", "[::]:80"}, {"a:80", "a:80"}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct address address;
        cr_assert_null(address_parse_local(examples[i][0], &address));
        struct address_text spelling = address_format(&address);
        cr_expect_str_eq(spelling.text, examples[i][1]);
    }
}
