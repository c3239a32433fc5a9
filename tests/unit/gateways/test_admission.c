#include "gateways/zookeeper/core/session/admission.h"

#include <criterion/criterion.h>

static struct zk_context context;
static struct zk_admission admission;

static void start(void)
{
    zk_context_init(&context, &(struct zk_settings){.root = TEXT("/zk")});
    zk_admission_init(&admission, &context);
}

static void stop(void)
{
    zk_admission_free(&admission);
    zk_context_free(&context);
}

/* Connects, makes a session if it may, and goes. */
static bool visit(const char *name, bool closes)
{
    struct zk_address *address = zk_admission_begin(&admission, text_of(name));
    bool may = zk_address_may_make_session(address);
    zk_admission_end(&admission, address, may && !closes);
    return may;
}

static int count_sessions(const char *name, bool closes)
{
    int made = 0;
    for (int i = 0; i < 2 * ZK_MAX_LEFT_SESSIONS; i++) made += visit(name, closes);
    return made;
}

TestSuite(admission, .init = start, .fini = stop, .timeout = 120);

Test(admission, an_address_that_leaves_sessions_behind_waits_for_them_and_stops_nobody_else)
{
    cr_assert_eq(count_sessions("10.0.0.1", false), ZK_MAX_LEFT_SESSIONS);
    cr_assert(visit("10.0.0.2", false));
    context.now_ms += PAWL_MAX_LEASE_MS - 1;
    cr_assert_not(visit("10.0.0.1", false));
    context.now_ms++;
    cr_assert(visit("10.0.0.1", false));
}

Test(admission, sessions_that_are_closed_are_not_limited)
{
    cr_assert_eq(count_sessions("10.0.0.1", true), 2 * ZK_MAX_LEFT_SESSIONS);
}
