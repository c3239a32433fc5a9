/* tests/simulation/cell/pod.h: the shell around a replica whose volume is blank: what pawld does
 * until it has a data folder, in a cell whose replicas make their own. */
#pragma once

#include "cell/core/blank/applicant.h"
#include "cell/core/blank/charter.h"
#include "tests/simulation/cell/server.h"

struct pod {
    struct host host;      /* Apart from the server's, since what it sends may arrive much later. */
    struct server *server; /* It has no number while the volume is blank. */
    uint64_t mark;
    const char *members[PAXOS_MAX_VOTERS];
    struct applicant applicant;
    struct socket *socket;
    bool asked;
    uint64_t due_ms; /* When to dial, or to hang up. */
    /* A fault: its process ends after so many requests to rejoin, each of which may arrive late. */
    unsigned mishaps;
};

/* Gives a server that has no number a mark, and starts asking the cell to take it. */
struct pod *pod_start(struct server *server);
/* The founding step, on one volume. False if it is refused. */
bool pod_found(struct pod *pod, const struct charter *charter);
/* The marks of the volumes that are blank now. */
struct charter pods_draw_charter(const struct sim *sim);
/* The server loses its volume for good. A blank one takes its address. */
struct pod *pod_wipe(struct server *server, bool power_cut);
/* NULL if the host is not a pod's. */
struct pod *pod_at(const struct sim *sim, const struct host *host);
bool pod_is_blank(const struct pod *pod);
void pod_destroy(struct pod *pod);
