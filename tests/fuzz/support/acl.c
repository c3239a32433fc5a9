#include "tests/fuzz/support/acl.h"

#include "handles/access/acl.h"

void fuzz_acl(struct text text)
{
    struct refusal refusal;
    acl_check_file(TEXT(ACL_DIRECTORY "/team"), text_bytes(text), &refusal);
}
