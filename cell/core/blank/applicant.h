/* cell/core/blank/applicant.h: how a replica with no data gets back into its cell. It asks the
 * master to remove the member at its own address, and to add a learner there under a new number.
 * Only a majority of the members can choose that, so it waits for as long as there is none.
 *
 * The request holds an incarnation that this process has drawn, so a number is never given to two
 * processes. It also names the member to remove, so one that arrives late cannot remove a
 * successor.
 *
 * No I/O. The shell dials applicant_next, sends applicant_ask, passes on the input until it gets
 * a verdict, and hangs up. It pauses before it dials again. */
#pragma once

#include "cell/core/storage/format.h"
#include "common/api/messages.h"

/* An answer is a few kilobytes at most. */
#define APPLICANT_MAX_INPUT ((size_t)64 << 10)

enum applicant_verdict {
    APPLICANT_UNANSWERED, /* Wait for more input. */
    APPLICANT_TRY_AGAIN,  /* `reason` says why; it is empty if all is going well. */
    APPLICANT_ADMITTED,   /* Make a data folder from `plan`. */
};

struct applicant {
    const char *address;
    const char *const *members; /* Where to ask; its own address may be among them. */
    size_t member_count;
    uint64_t lineage;     /* Of the only cell that it may join; zero for any. */
    uint64_t incarnation; /* Random, not zero, and new at each start. */

    size_t turn;
    char master[PAXOS_MAX_ADDRESS_BYTES + 1]; /* Where to ask next, if a replica has said. */
    uint32_t lost; /* The member at its address, as that replica saw it. */
    char reason[512];
    struct format_plan plan;
    struct paxos_founder plan_members[PAXOS_MAX_MEMBERS];
    char plan_addresses[PAXOS_MAX_MEMBERS][PAXOS_MAX_ADDRESS_BYTES + 1];
    char next[PAXOS_MAX_ADDRESS_BYTES + 1];
};

/* Fill in the first five fields beforehand, and zero the rest. NULL if there is nobody to ask. */
const char *applicant_next(struct applicant *applicant);
void applicant_ask(struct applicant *applicant, struct buffer *out);
/* `input` is all that the connection has brought so far. */
enum applicant_verdict applicant_on_input(struct applicant *applicant, struct bytes input);
