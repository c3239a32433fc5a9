/* A CA, a listening replica and a client, on one loop, in a scratch folder. The files are NAME.crt
 * and NAME.key, for the names "ca", "replica" and "alice". */
#pragma once

#include "common/base/clock.h"
#include "common/net/certificates.h"
#include "common/net/dial.h"
#include "common/net/listener.h"
#include "tests/unit/scratch.h"

#include <ev.h>

#define CELL UINT64_C(0x00c0ffee12345678)
#define FILES(name) (&(struct certificate_files){name ".crt", name ".key"})
#define RUN_UNTIL(condition)                                                                       \
    while (!(condition)) ev_run(fixture.loop, EVRUN_ONCE)

/* One end of a stream, and all that has happened to it. */
struct end {
    struct stream *stream;
    struct buffer received;
    size_t unit;          /* It consumes whole multiples of this, if it is set. */
    size_t largest_input; /* In one call. */
    bool closes_on_input;
    int drained;
    bool has_failed; /* Its dial, handshake or stream. */
    struct net_failure failure;
};

extern struct fixture {
    struct ev_loop *loop;
    struct tls *replica_tls;
    struct tls *client_tls;
    struct listener *listener;
    struct address address;
    struct end server;
    struct end client;
    int accept_failures;
} fixture;

void fixture_set_up(void);
void fixture_tear_down(void);

uint64_t in_days(int days);
void issue_client(const struct certificate_files *authority, const struct certificate_files *files,
                  uint64_t expires_s);
struct tls *open_tls(const char *ca, const struct certificate_files *files);
void concatenate(const char *target, const char *first, const char *second);

/* Listens anew on a free loopback port. */
void listen_with(size_t max_handshakes, uint64_t timeout_ms);
/* Resets both ends, and dials the fixture's address for `client`. */
struct dial *start_dial(const struct tls *tls, uint64_t timeout_ms);
/* Until both ends have a stream. */
void connect_ends(void);
/* A socket to the fixture's address that says nothing. */
int connect_silently(void);
/* Listens on the fixture's address. Returns 0 or an errno value. */
int open_sockets(struct sockets *sockets);
