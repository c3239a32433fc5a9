/* A master of the first release, in its own words. */
#include "tests/unit/client/rig.h"

TestSuite(older_cell, .init = rig_start, .fini = rig_stop, .timeout = 120);

#define UNREAD ((struct failure){PAWL_INVALID, TEXT("the parameters do not fit the method")})
#define WITH_TTL                                                                                   \
    ((struct request){METHOD_CREATE, .path = TEXT("/a"), .lifetime = PAWL_WITH_TTL,                \
                      .create.ttl_ms = 5})

static struct told told;

Test(older_cell, a_change_that_it_cannot_read_has_its_number_used_up)
{
    submit(NULL, WITH_TTL, ticket(&told));
    fail_with(take(METHOD_CREATE), UNREAD);
    struct asked *stand_in = take(METHOD_CLOSE);
    cr_assert(stand_in->request.number == 1 && stand_in->request.handle == 0);
    fail_with(stand_in, (struct failure){PAWL_HANDLE_CLOSED});
    assert_ended(told, PAWL_UNSUPPORTED);

    submit(NULL, SET, ticket(&told));
    cr_assert_eq(take(METHOD_SET)->request.number, 2);
}

Test(older_cell, a_flag_that_it_lacks_is_unsupported_and_other_refusals_stand)
{
    struct request request = {METHOD_SET, .path = TEXT("/a"), PAWL_WITH_STAT};
    submit(NULL, request, ticket(&told));
    fail_with(take(METHOD_SET),
              (struct failure){PAWL_INVALID, TEXT("flags 0x80000 do not apply to this call")});
    assert_ended(told, PAWL_UNSUPPORTED);

    submit(NULL, request, ticket(&told));
    fail_with(take(METHOD_SET), (struct failure){PAWL_INVALID, TEXT("/a is not an ACL")});
    assert_ended(told, PAWL_INVALID);
}

Test(older_cell, a_secret_is_unsupported)
{
    rig.holds_renewals = true;
    struct session_settings settings = {.secret = text_bytes(TEXT("0123456789abcdef"))};
    client_session_open(rig.client, &settings, ticket(&told), rig.now_ms);
    fail_with(take(METHOD_CREATE_SESSION), UNREAD);
    assert_ended(told, PAWL_UNSUPPORTED);
}
