/* cell/core/admin/view.h: what this replica tells clients about the cell: its members, its master
 * and the heir. Every answer to a hello, a locate or a change of membership carries that. */
#pragma once

#include "cell/core/frontend/waiting_call.h"
#include "cell/core/peers/mesh.h"
#include "cell/core/storage/state.h"

struct view_source {
    struct runtime *runtime;
    const struct replica_state *state;
    const struct mesh *mesh;
    uint64_t serving_epoch; /* In which this replica is master and answers clients; else zero. */
};

/* The master to send clients to. Its number is zero if there is none, or if it is this replica and
 * has not finished taking the sessions over. */
struct paxos_master view_master(const struct view_source *source);
/* The view borrows `members`. */
struct cell_view view_make(const struct view_source *source,
                           struct member_entry members[PAXOS_MAX_MEMBERS]);

/* Answers with the view, and with `replica` if the method returns one. */
void view_reply(const struct view_source *source, struct client_connection *client, uint32_t id,
                enum method method, uint32_t replica);
/* Answers that this replica is not the master, and says who is. */
void view_reply_not_master(const struct view_source *source, struct client_connection *client,
                           uint32_t id);
/* The same two for a waiting call, which they free. */
void view_answer(const struct view_source *source, struct waiting_call *call, uint32_t replica);
void view_redirect(const struct view_source *source, struct waiting_call *call);
