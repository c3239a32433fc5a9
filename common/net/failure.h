/* common/net/failure.h: why a connection could not be made, or ended. */
#pragma once

/* Ordered by how much each tells: of several addresses' failures, a dial reports the highest. */
enum net_cause {
    NET_UNREACHABLE, /* No answer, no route, no such name or no descriptor. */
    NET_REFUSED,     /* The host answered that nothing listens there. */
    NET_CLOSED,      /* The other end closed or reset it, or does not speak TLS 1.3. */
    NET_UNTRUSTED,   /* We refused the other end's certificate. */
    NET_REJECTED,    /* The other end refused ours. */
    NET_PLAIN_TEXT,  /* A guest came without TLS, from where it may not. */
};

struct net_failure {
    enum net_cause cause;
    char message[256]; /* For people: a clause in lower case, without the address. */
};

__attribute__((format(printf, 3, 4))) void net_fail(struct net_failure *failure,
                                                    enum net_cause cause, const char *format, ...);
/* From the errno of a call on a socket. */
void net_fail_with_errno(struct net_failure *failure, int error);
