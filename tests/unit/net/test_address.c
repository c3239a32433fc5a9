#include "common/base/memory.h"
#include "common/net/address.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(address, .timeout = 120);

Test(address, each_address_has_one_spelling)
{
    const char *examples[][2] = {
        {"10.0.0.1:7400", "10.0.0.1:7400"},
        {"Pawl-1.Example.ORG:0080", "pawl-1.example.org:80"},
        {"[::1]:65535", "[::1]:65535"},
        {"[FE80::1%eth0]:1", "[fe80::1%eth0]:1"},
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
        {"", "port is missing"},      {"host", "port is missing"},
        {"host:", "port is missing"}, {"[::1]", "port is missing"},
        {":80", "host is missing"},   {"::1:80", "brackets"},
        {"[host]:80", "not an IPv6"}, {"host:0", "1 to 65535"},
        {"host:65536", "1 to 65535"}, {"host:http", "1 to 65535"},
        {"a b:80", "only letters"},   {"http://a:80", "no scheme"},
        {"10.1:80", "four numbers"},  {"1.2.3.256:80", "four numbers"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const char *flaw = address_check(examples[i][0]);
        cr_expect(flaw != NULL && strstr(flaw, examples[i][1]) != NULL, "%s", examples[i][0]);
    }
}
