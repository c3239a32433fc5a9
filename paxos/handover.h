/* paxos/handover.h: a planned change of master. The master stops proposing, waits until its
 * successor has the whole log, and tells it to stand. What follows is an ordinary election without
 * the pre-vote, so a handover needs no safety argument of its own. */
#pragma once

#include "paxos/proposer.h"

struct handover {
    struct paxos_env *env;
    const struct acceptor *acceptor;
    const struct applier *applier;
    const struct paxos_links *links;
    const struct proposer *proposer;

    uint32_t successor;   /* 0 unless an attempt is under way. The master proposes nothing then. */
    bool told;            /* The successor has been sent MESSAGE_TAKE_OVER on its present link. */
    uint64_t deadline_ms; /* When the attempt is given up. */
    uint64_t retry_ms;    /* handover_retry does nothing before this. */
};

/* As paxos_hand_over. */
enum paxos_change handover_begin(struct handover *handover, uint32_t successor);
/* Hands over to the best follower, unless this replica has only just stood, or only just tried. */
void handover_retry(struct handover *handover);
/* This replica has stood or stepped down: any attempt is over. */
void handover_reset(struct handover *handover);
void handover_on_link(struct handover *handover, const struct paxos_peer *peer);
void handover_flush(struct handover *handover);
