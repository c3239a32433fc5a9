#include "tests/unit/net/fixture.h"

#include <sys/stat.h>

TestSuite(certificates, .timeout = 120, .init = fixture_set_up, .fini = fixture_tear_down);

static struct end *const client = &fixture.client;
static struct end *const server = &fixture.server;

/* Dials with the files as they now are, sending at once as a real client does. */
static void expect_refusal(enum net_cause cause, const char *words)
{
    expect_no_message(tls_reload(fixture.client_tls));
    start_dial(fixture.client_tls, 60000);
    RUN_UNTIL(client->stream != NULL || client->has_failed);
    if (client->stream != NULL) stream_send(client->stream, text_bytes(TEXT("hello")));
    RUN_UNTIL(client->has_failed && server->has_failed);
    cr_assert(server->stream == NULL && server->received.size == 0);
    cr_assert_eq(client->failure.cause, cause, "%s", client->failure.message);
    cr_assert_not_null(strstr(client->failure.message, words), "%s", client->failure.message);
}

Test(certificates, a_certificate_tells_who_and_when_and_its_key_is_private)
{
    uint64_t before_us = clock_wall_us();
    struct identity given = {.name = "zo\xc3\xab/OU=replica", .expires_s = in_days(36500)};
    expect_no_message(certificate_issue(FILES("ca"), &given, FILES("zoe")));

    struct identity read;
    expect_no_message(certificate_read_identity("zoe.crt", &read));
    cr_assert(!read.is_replica && read.expires_s == given.expires_s);
    cr_assert_str_eq(read.name, given.name);
    cr_assert(before_us <= read.issued_us && read.issued_us <= clock_wall_us());
    struct stat status;
    cr_assert(stat("zoe.key", &status) == 0 && (status.st_mode & 0777) == 0600);
    cr_assert(stat("ca.key", &status) == 0 && (status.st_mode & 0777) == 0600);
}

Test(certificates, issuing_refuses_a_bad_name_or_a_bad_authority_and_writes_nothing)
{
    struct identity forger = {.name = "a\nb"};
    struct identity bob = {.name = "bob"};
    expect_message(certificate_issue(FILES("ca"), &forger, FILES("new")), "printable");
    expect_message(certificate_issue(FILES("alice"), &bob, FILES("new")), "not the key of a CA");
    expect_message(certificate_issue(FILES("absent"), &bob, FILES("new")), "absent.key");
    cr_assert_neq(access("new.key", F_OK), 0);
}

Test(certificates, an_expired_client_is_told_so_and_gets_in_once_renewed)
{
    issue_client(FILES("ca"), FILES("alice"), clock_wall_ms() / 1000 - 60);
    expect_refusal(NET_REJECTED, "has expired");
    expect_no_message(certificate_renew(FILES("ca"), "alice.crt", in_days(1)));
    expect_no_message(tls_reload(fixture.client_tls));
    connect_ends();
}

Test(certificates, another_cells_certificate_is_refused_by_either_end)
{
    expect_no_message(certificate_make_authority(FILES("other"), in_days(1)));
    issue_client(FILES("other"), FILES("alice"), in_days(1));
    expect_message(certificate_verify("ca.crt", "alice.crt"), "another cell");
    expect_refusal(NET_REJECTED, "another cell");
    cr_assert_eq(rename("other.crt", "ca.crt"), 0);
    expect_refusal(NET_UNTRUSTED, "another cell");
}

Test(certificates, a_client_cannot_pose_as_a_replica)
{
    struct identity impostor = {.name = "replica-3", .expires_s = in_days(1)};
    expect_no_message(certificate_issue(FILES("ca"), &impostor, FILES("alice")));
    expect_no_message(tls_reload(fixture.client_tls));
    connect_ends();
    cr_assert_not(stream_identity(server->stream)->is_replica);

    struct tls *genuine = fixture.replica_tls;
    fixture.replica_tls = open_tls("ca.crt", FILES("alice"));
    listen_with(16, 60000);
    tls_close(genuine);
    expect_refusal(NET_UNTRUSTED, "not issued for this role");
}

Test(certificates, a_bad_reload_names_the_file_and_keeps_the_working_set)
{
    struct identity other = {true, 4, CELL, .expires_s = in_days(1)};
    expect_no_message(certificate_issue(FILES("ca"), &other, FILES("replica")));
    expect_message(tls_reload(fixture.replica_tls), "replica.crt now belongs to another replica");
    issue_client(FILES("ca"), FILES("replica"), in_days(1));
    expect_message(tls_reload(fixture.replica_tls), "replica.crt is a client's certificate");
    cr_assert_eq(rename("alice.key", "replica.key"), 0);
    expect_message(tls_reload(fixture.replica_tls), "replica.key does not go with");
    scratch_write("replica.key", "");
    expect_message(tls_reload(fixture.replica_tls), "replica.key holds no unencrypted");
    scratch_write("cut", "-----BEGIN CERTIFICATE-----\nMIIB\n");
    concatenate("ca.crt", "ca.crt", "cut");
    expect_message(tls_reload(fixture.replica_tls), "ca.crt holds a damaged certificate");
    connect_ends();
}

Test(certificates, a_pasted_ca_file_with_a_mark_indentation_and_crlf_works)
{
    struct buffer clean = {0};
    struct buffer pasted = {0};
    cr_assert_eq(file_read("ca.crt", 9999, &clean), 0);
    buffer_format(&pasted, "\xef\xbb\xbf  ");
    for (size_t i = 0; i < clean.size; i++)
        buffer_format(&pasted, clean.data[i] == '\n' ? "\r%c  " : "%c", clean.data[i]);
    scratch_write("ca.crt", (char *)pasted.data);
    expect_no_message(certificate_verify("ca.crt", "alice.crt"));
    buffer_free(&clean);
    buffer_free(&pasted);
}

Test(certificates, a_stream_verifies_until_its_ca_is_rotated_out)
{
    connect_ends();
    expect_no_message(certificate_make_authority(FILES("next"), in_days(30)));
    concatenate("ca.crt", "ca.crt", "next.crt");
    struct certificate_files next = {"ca.crt", "next.key"};
    expect_no_message(certificate_renew(&next, "replica.crt", in_days(5)));
    expect_no_message(tls_reload(fixture.replica_tls));
    cr_assert_null(stream_verify_again(server->stream, fixture.replica_tls));
    cr_assert_lt(in_days(29), tls_authority_expires_s(fixture.replica_tls));

    cr_assert_eq(rename("next.crt", "ca.crt"), 0);
    expect_no_message(tls_reload(fixture.replica_tls));
    cr_assert_not_null(stream_verify_again(server->stream, fixture.replica_tls));
    expect_refusal(NET_REJECTED, "another cell");
}
