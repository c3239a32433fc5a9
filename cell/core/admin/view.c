#include "cell/core/admin/view.h"

struct paxos_master view_master(const struct view_source *source)
{
    struct paxos_master master = paxos_master(source->state->paxos);
    if (master.number == source->state->number && source->serving_epoch != master.epoch)
        master.number = 0;
    return master;
}

/* Voters stand for election in order of number, which is the order of the list. */
static uint32_t find_heir(const struct view_source *source, uint32_t master)
{
    const struct paxos_members *members = replica_state_members(source->state);
    for (size_t i = 0; i < members->count && master != 0; i++) {
        uint32_t number = members->items[i].number;
        bool is_present =
            number == source->state->number || mesh_find(source->mesh, number) != NULL;
        if (number != master && members->items[i].voter && is_present) return number;
    }
    return 0;
}

struct cell_view view_make(const struct view_source *source,
                           struct member_entry members[PAXOS_MAX_MEMBERS])
{
    const struct paxos_members *known = replica_state_members(source->state);
    for (size_t i = 0; i < known->count; i++) {
        const struct paxos_member *member = &known->items[i];
        members[i] = (struct member_entry){.id = member->number,
                                           .address = text_of(member->address),
                                           .voting = member->voter,
                                           .replaces = member->replaces};
    }
    struct paxos_master master = view_master(source);
    return (struct cell_view){.version = PROTOCOL_VERSION,
                              .heir = find_heir(source, master.number),
                              .cell = source->state->cell,
                              .lineage = source->state->lineage,
                              .replica = source->state->number,
                              .master = master.number,
                              .epoch = master.epoch,
                              .members = {members, known->count}};
}

void view_reply(const struct view_source *source, struct client_connection *client, uint32_t id,
                enum method method, uint32_t replica)
{
    struct member_entry members[PAXOS_MAX_MEMBERS];
    struct result result = {.view = view_make(source, members), .replica = replica};
    reply_result(client, id, method, &result);
}

void view_reply_not_master(const struct view_source *source, struct client_connection *client,
                           uint32_t id)
{
    struct member_entry members[PAXOS_MAX_MEMBERS];
    struct cell_view view = view_make(source, members);
    source->runtime->counters[REPLICA_COUNT_NOT_MASTER]++;
    reply_failure(client, id,
                  &(struct failure){.status = PAWL_NOT_MASTER,
                                    .message = TEXT("this replica is not the master"),
                                    .detail = view.epoch,
                                    .master = view.master,
                                    .members = view.members});
}

void view_answer(const struct view_source *source, struct waiting_call *call, uint32_t replica)
{
    view_reply(source, call->client, call->id, call->method, replica);
    waiting_call_free(call);
}

void view_redirect(const struct view_source *source, struct waiting_call *call)
{
    view_reply_not_master(source, call->client, call->id);
    waiting_call_free(call);
}
