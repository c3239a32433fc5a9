/* paxos/status.h: what Paxos tells people about itself. status.c also has the texts and names that
 * paxos.h declares. It changes nothing. */
#pragma once

#include "paxos/follower.h"

void status_describe(const struct paxos_follower *follower, const struct proposer *proposer,
                     struct paxos_status *status);
