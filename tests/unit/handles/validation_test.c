/* What cell version 2 brought to requests: which version each use needs, and what is malformed. */
#include "tests/unit/handles/fixture.h"

#include "common/api/methods.h"

SUITE(validation);

Test(validation, whatever_is_new_needs_version_2_in_either_branch)
{
    struct text path = TEXT("/a");
    acl_entry_array list = ENTRIES({1, TEXT("world"), TEXT("anyone")});
    struct operation operations[] = {
        {PAWL_DO_CHECK, path},
        {PAWL_DO_SET_ACL_LIST, path},
        {PAWL_DO_STAT, path},
        {PAWL_DO_SET, path, PAWL_WITH_STAT},
        {PAWL_DO_DELETE, path, PAWL_IF_GENERATION},
        {PAWL_DO_CREATE, path, 0, PAWL_CONTAINER},
        {PAWL_DO_GET, path, .generation = 1},
        {PAWL_DO_GET, path, .ttl_ms = 1},
        {PAWL_DO_CREATE, path, .acl_list = list},
    };
    const struct request requests[] = {
        {METHOD_OPEN, .handle = 1, .path = path, .flags = PAWL_SEQUENTIAL | PAWL_TEN_DIGITS},
        {METHOD_CREATE, .path = path, .flags = PAWL_NULL_CONTENTS},
        {METHOD_CREATE, .path = path, .lifetime = PAWL_CONTAINER},
        {METHOD_CREATE, .path = path, .create.ttl_ms = 1},
        {METHOD_CREATE, .path = path, .create.acl_list = list},
        {METHOD_SET, .path = path, .flags = PAWL_WITH_STAT},
        {METHOD_SET, .path = path, .generation = 1},
        {METHOD_DELETE, .path = path, .flags = PAWL_IF_GENERATION},
        {METHOD_LIST, .path = path, .flags = PAWL_WITH_STAT},
        {METHOD_WATCH, .path = path, .flags = PAWL_IN_ORDER},
    };
    fixture_set_version(cell, CELL_VERSION_1);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        cr_assert_eq(request_least_version(&requests[i]), CELL_VERSION_2, "request %zu", i);
        cr_assert_eq(ask(cell, ALICE, requests[i]), PAWL_INVALID, "request %zu", i);
    }
    for (size_t i = 0; i < 2 * COUNT_OF(operations); i++) {
        struct request request = {METHOD_TRANSACT};
        *(i % 2 == 0 ? &request.transact.then : &request.transact.otherwise) =
            (operation_array){&operations[i / 2], 1};
        cr_assert_eq(request_least_version(&request), CELL_VERSION_2, "operation %zu", i / 2);
        cr_assert_eq(ask(cell, ALICE, request), PAWL_INVALID, "operation %zu", i / 2);
    }
    struct request old = {DOING({PAWL_DO_CREATE, path, PAWL_SEQUENTIAL, PAWL_WITH_SESSION})};
    cr_assert_eq(request_least_version(&old), CELL_VERSION_1);
}

Test(validation, a_field_that_would_be_ignored_or_is_out_of_range_is_refused)
{
    struct text path = TEXT("/a");
    const struct request requests[] = {
        {METHOD_CREATE, .path = path, .flags = PAWL_TEN_DIGITS},
        {METHOD_CREATE, .path = path, .flags = PAWL_NULL_CONTENTS, .contents = BYTES("x")},
        {METHOD_CREATE, .path = path, .lifetime = PAWL_WITH_TTL},
        {METHOD_CREATE, .path = path, .lifetime = PAWL_WITH_TTL, .create.ttl_ms = MAX_TTL_MS + 1},
        {METHOD_CREATE, .path = path, .lifetime = PAWL_CONTAINER, .create.ttl_ms = 1},
        {METHOD_OPEN, .handle = 1, .path = path, .flags = PAWL_CREATE, .lifetime = PAWL_CONTAINER},
        {METHOD_DELETE, .path = path, .generation = 1},
        {DOING({PAWL_DO_SET, path, PAWL_CREATE, PAWL_CONTAINER})},
        {DOING({PAWL_DO_SET, path, PAWL_CREATE, .acl_list = ENTRIES({1, TEXT("auth")})})},
        {DOING({PAWL_DO_COUNT, path})},
        {READING({PAWL_DO_DELETE, path})},
        {READING({PAWL_DO_GET, path, PAWL_WITH_STAT})},
        {READING({PAWL_DO_GET, TEXT("a")})},
        {METHOD_IDENTIFY, .identify.credentials = CREDENTIALS({TEXT("world"), TEXT("anyone")})},
        {METHOD_SET_COUNTERS, .path = TEXT("/"), .set_counters.least_revision = (uint64_t)1 << 62},
        {METHOD_SET_COUNTERS, .path = TEXT("/"),
         .set_counters.counters.created_ms = (uint64_t)1 << 47},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        cr_assert_eq(ask(cell, ADMIN, requests[i]), PAWL_INVALID, "request %zu", i);
}
