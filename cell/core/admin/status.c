#include "cell/core/admin/status.h"

#include "handles/handles.h"

void status_reply(const struct view_source *view, struct client_connection *client, uint32_t id,
                  struct replica_report known)
{
    static const enum pawl_role roles[] = {
        [PAXOS_FORMING] = PAWL_ROLE_FORMING,   [PAXOS_LEARNER] = PAWL_ROLE_LEARNER,
        [PAXOS_FOLLOWER] = PAWL_ROLE_FOLLOWER, [PAXOS_CANDIDATE] = PAWL_ROLE_CANDIDATE,
        [PAXOS_MASTER] = PAWL_ROLE_MASTER,
    };
    const struct replica_state *state = view->state;
    struct paxos_status status;
    paxos_status(state->paxos, &status);
    const struct handles *handles = replica_state_handles(state);
    struct budget_report budget = budget_report(handles);
    known.role = roles[status.role];
    known.slot = status.applied;
    known.revision = handles_revision(handles);
    known.sessions = machine_session_count(state->machine);
    known.nodes = handles_node_count(handles);
    known.cell_version = paxos_version(state->paxos);
    known.changing = status.changing;
    known.root_openness = handles_root_openness(handles);
    known.budget_bytes = budget.limit_bytes;
    known.budget_used_bytes = budget.used_bytes;
    known.budget_replica = budget.replica;

    struct member_entry members[PAXOS_MAX_MEMBERS];
    struct result result = {.view = view_make(view, members), .report = known};
    for (size_t i = 0; i < result.view.members.count; i++) {
        bool self = members[i].id == state->number;
        members[i].linked = self || mesh_find(view->mesh, members[i].id) != NULL;
        if (i >= status.member_count) continue;
        members[i].slot = status.members[i].match;
        members[i].behind = self ? status.behind : status.members[i].behind;
    }
    reply_result(client, id, METHOD_STATUS, &result);
}
