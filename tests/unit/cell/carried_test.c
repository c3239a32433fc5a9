/* A session with no connection, whose requests any session of its principal carries. */
#include "common/api/carried.h"
#include "tests/unit/cell/rig.h"

TestSuite(carried, .timeout = 120);

#define SECRET text_bytes(TEXT("0123456789abcdef"))
#define OTHER_SECRET text_bytes(TEXT("fedcba9876543210"))
#define LEASE_MS 1000

static struct rig *rig;
static struct client one, other; /* Two carriers. */

static struct carried begin(struct bytes secret, uint32_t lease_ms)
{
    struct request request = {METHOD_BEGIN, .carried.secret = secret, .begin.lease_ms = lease_ms};
    cr_assert_eq(client_call(&one, request), PAWL_OK);
    return (struct carried){one.result.session, secret};
}

static struct carried start(uint32_t lease_ms)
{
    rig = rig_start(3);
    one = client_with_session(rig);
    other = client_with_session(rig);
    return begin(SECRET, lease_ms);
}

static enum pawl_status lock(struct client *carrier, struct carried session)
{
    return client_call(carrier,
                       (struct request){METHOD_LOCK, .path = TEXT("/lock"), .carried = session});
}

static enum pawl_status unlock(struct client *carrier, struct carried session, uint64_t token,
                               uint64_t ask)
{
    return client_call(carrier, (struct request){METHOD_UNLOCK, .path = TEXT("/lock"),
                                                 .carried = session, .unlock = {token, ask}});
}

/* Through a carrier of its own, since that is then sent notices. */
static struct result claim(struct carried session)
{
    struct client asker = client_with_session(rig);
    struct request request = {METHOD_CLAIM, .path = TEXT("/lock"), .carried = session};
    cr_assert_eq(client_call(&asker, request), PAWL_OK);
    return asker.result;
}

static enum pawl_status append(struct client *carrier, struct carried session, unsigned key)
{
    session.key = bytes_of(&key, sizeof key);
    return client_call(carrier, (struct request){METHOD_CREATE, .path = TEXT("/n"),
                                                 .flags = PAWL_SEQUENTIAL, .carried = session});
}

Test(carried, a_repeated_lock_gives_the_same_grant_and_a_late_unlock_frees_no_other)
{
    struct carried session = start(0);
    cr_assert_eq(lock(&one, session), PAWL_OK);
    uint64_t token = one.result.token;
    cr_assert_eq(lock(&other, session), PAWL_OK);
    cr_assert(token != 0 && other.result.token == token);
    cr_assert_eq(unlock(&one, session, 0, 0), PAWL_OK);
    cr_assert_eq(one.result.token, token, "giving up a wait ended a grant");
    cr_assert_eq(unlock(&other, session, token, 0), PAWL_OK);
    cr_assert_eq(lock(&other, session), PAWL_OK);
    cr_assert_gt(other.result.token, token);
    cr_assert_eq(unlock(&one, session, token, 0), PAWL_NOT_HOLDER);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(carried, a_wait_that_another_carrier_has_taken_up_outlasts_the_first)
{
    cr_assert_eq(lock(&one, start(0)), PAWL_OK);
    struct carried waiter = begin(OTHER_SECRET, 0);
    cr_assert(lock(&one, waiter) == PAWL_OK && one.result.token == 0);
    uint64_t first_ask = one.result.revision;
    cr_assert(lock(&other, waiter) == PAWL_OK && other.result.token == 0);
    uint64_t second_ask = other.result.revision;
    cr_assert_eq(unlock(&one, waiter, 0, first_ask), PAWL_OK);
    cr_assert(claim(waiter).more);
    cr_assert_eq(unlock(&other, waiter, 0, second_ask), PAWL_OK);
    cr_assert_not(claim(waiter).more);
    rig_destroy(rig);
}

Test(carried, only_a_renewal_with_its_secret_keeps_it_alive)
{
    struct carried session = start(LEASE_MS), forged = {session.session, OTHER_SECRET};
    for (int i = 0; i < 4; i++) {
        rig_run(rig, LEASE_MS / 2);
        cr_assert_eq(client_call(&other, (struct request){METHOD_RENEW, .carried = session}),
                     PAWL_OK);
        cr_assert_eq(other.result.lease_ms, LEASE_MS);
    }
    uint64_t renewed_ms = rig->now_ms;
    struct client stranger = client_greet(rig_master(rig), "admin");
    stranger.header.session = session.session;
    for (uint64_t attempt = 1; lock(&one, session) == PAWL_OK; attempt++) {
        cr_assert_lt(rig->now_ms, renewed_ms + LEASE_MS + 50);
        cr_assert_eq(client_call(&one, (struct request){METHOD_RENEW, .carried = forged}),
                     PAWL_SESSION_GONE);
        cr_assert_eq(
            client_call(&stranger, (struct request){METHOD_ATTACH, .attach = {attempt, 0, SECRET}}),
            PAWL_SESSION_EXPIRED);
        cr_assert_eq(
            client_call(&stranger, (struct request){METHOD_RESUME, .resume = {SECRET, attempt}}),
            PAWL_SESSION_EXPIRED);
    }
    cr_assert_eq(one.failure.status, PAWL_SESSION_GONE);
    cr_assert_geq(rig->now_ms, renewed_ms + LEASE_MS - 10);
    rig_destroy(rig);
}

Test(carried, another_principal_cannot_use_it_even_with_its_secret)
{
    struct carried session = start(0);
    struct client mallory = client_greet(rig_master(rig), "mallory");
    cr_assert_eq(client_call(&mallory, (struct request){METHOD_CREATE_SESSION,
                                                        .create_session.nonce = OTHER_SECRET}),
                 PAWL_OK);
    mallory.header.session = mallory.result.session;
    cr_assert_eq(lock(&mallory, session), PAWL_DENIED);
    cr_assert_eq(client_call(&mallory, (struct request){METHOD_END, .carried = session}),
                 PAWL_DENIED);
    rig_destroy(rig);
}

Test(carried, its_newest_keys_outlast_a_restart_and_its_secret_reaches_no_disk)
{
    struct carried session = start(PAWL_MAX_LEASE_MS);
    uint64_t revisions[2];
    for (unsigned key = 0; key <= KEPT_KEYS; key++) {
        cr_assert_eq(append(&one, session, key), PAWL_OK);
        if (key < 2) revisions[key] = one.result.revision;
        if (key % 64 == 0) client_call(&one, (struct request){METHOD_KEEPALIVE});
    }
    for (uint32_t number = 1; number <= 3; number++) node_crash(&rig->nodes[number]);
    for (uint32_t number = 1; number <= 3; number++) {
        const struct buffer *disk = &rig->nodes[number].disk;
        cr_assert_null(memmem(disk->data, disk->size, SECRET.data, SECRET.size));
        cr_assert_null(node_start(&rig->nodes[number]));
    }
    RIG_UNTIL(rig, rig_master(rig) != NULL);
    other = client_with_session(rig);
    cr_assert(append(&other, session, 1) == PAWL_OK && other.result.revision == revisions[1]);
    cr_assert(append(&other, session, 0) == PAWL_OK && other.result.revision > revisions[1]);
    session.key = bytes_of(&(unsigned){0}, sizeof(unsigned));
    cr_assert_eq(lock(&other, session), PAWL_KEY_REUSED);
    rig_verify(rig);
    rig_destroy(rig);
}

Test(carried, a_key_never_brings_back_a_grant_that_has_ended)
{
    struct carried session = start(0), keyed = {session.session, SECRET, SECRET};
    cr_assert_eq(lock(&one, keyed), PAWL_OK);
    cr_assert_eq(unlock(&one, session, one.result.token, 0), PAWL_OK);
    cr_assert_eq(lock(&other, keyed), PAWL_STALE_SEQUENCER);
    cr_assert_eq(claim(session).token, 0);
    rig_destroy(rig);
}
