/* One value a slot; and the model, fed from the log. */
#include "cell/core/machine/entries.h"
#include "common/base/hash.h"
#include "tests/simulation/referee/parts.h"

/* Each replica's whole state is checked once in this many slots. They take turns, so that more of
 * the slots are checked on one replica or another. */
#define SLOTS_PER_CHECK 16

struct referee *referee_create(struct sim *sim)
{
    struct referee *referee = memory_zeroed(sizeof *referee);
    referee->sim = sim;
    referee->world = &sim->world;
    referee->voters = sim->options.replicas;
    referee->model =
        model_create(sim->options.cell_version, SIM_CELL, sim->options.revision,
                     (struct model_hooks){referee, leases_on_grant, leases_on_grant_end});
    uint32_t steps = sim->options.replica.machine.batch_steps;
    referee->model->batch_steps = steps != 0 ? steps : 1024;
    decoder_init(&referee->decoder);
    storage_begin(referee);
    votes_begin(referee);
    struct slot_facts founding = {0, referee->model->totals, referee->witness_sum};
    VECTOR_PUSH(referee->slots, founding);
    return referee;
}

void referee_destroy(struct referee *referee)
{
    tally_path(referee->sim->tally, "budget_refusal", referee->model->budget_refusals);
    tally_path(referee->sim->tally, "budget_reserve_used", referee->model->reserve_uses);
    storage_end(referee);
    votes_end(referee);
    model_destroy(referee->model);
    decoder_free(&referee->decoder);
    buffer_free(&referee->scratch);
    free(referee->slots.items);
    free(referee->reading.items);
    free(referee->places.items);
    free(referee);
}

struct model *referee_model(const struct referee *referee)
{
    return referee->model;
}

uint64_t referee_slot(const struct referee *referee)
{
    return referee->slots.count - 1;
}

uint64_t referee_epoch(const struct referee *referee)
{
    return referee->epoch;
}

size_t referee_voters(const struct referee *referee)
{
    return referee->voters;
}

static void apply_change(struct referee *referee, const struct request *request)
{
    REQUIRE(referee->world, request->epoch == referee->epoch,
            "a change of epoch %" PRIu64 " applied in epoch %" PRIu64, request->epoch,
            referee->epoch);
    REQUIRE(referee->world,
            referee->model->cell_version >= CELL_VERSION_2 || !model_needs_version_2(request),
            "a %.*s that the first release cannot apply was logged at cell version 1",
            TEXT_ARGUMENTS(methods[request->method].name));
    struct model_session *session = model_session(referee->model, request->session);
    if (session == NULL || session->state >= MODEL_ENDED || request->number != session->number + 1)
        return;
    struct sim_call *call =
        session->owner != NULL ? calls_match(referee, session->owner, request) : NULL;
    struct result result = {0};
    uint64_t refusals = model_change(referee->model, session, request, &result);
    rare_paths_on_change(referee, request, refusals);
    if (call == NULL) return;
    if (request->method == METHOD_OPEN && refusals == 0)
        model_handle(session, request->handle)->owner = call->handle;
    /* An acquire's answer comes with its grant. */
    if (request->method != METHOD_ACQUIRE || refusals != 0)
        calls_allow(referee, call, refusals, &result);
}

static void apply_lapse(struct referee *referee, const struct entry *entry)
{
    struct model *model = referee->model;
    struct model_path *path = model_lapsing(model, entry->path, entry->token);
    tally_path(referee->sim->tally, "lapse_too_late", path == NULL);
    if (path == NULL) return;
    const struct model_version *now = &path->versions.items[path->versions.count - 1];
    bool has_ttl = now->stat.lifetime == PAWL_WITH_TTL;
    /* A replica that has loaded its state does not know when a container's last child went. */
    bool is_unknown = !has_ttl && now->emptied <= referee->epoch_began;
    REQUIRE(referee->world,
            referee->sim->wall_clock_jumped || is_unknown || now->was_overdue ||
                model_due_ms(path) <= model->time_ms,
            "%.*s lapsed %" PRIu64 " ms early", TEXT_ARGUMENTS(path->text),
            model_due_ms(path) - model->time_ms);
    tally_path(referee->sim->tally, has_ttl ? "ttl_lapsed" : "container_lapsed", 1);
    model_lapse(model, path);
}

static void apply_sweep(struct referee *referee, struct model_session *session, uint32_t budget)
{
    struct model *model = referee->model;
    size_t before = model->changes.count;
    model_sweep(model, session, budget);
    tally_path(referee->sim->tally, "sweep_in_steps", session->state != MODEL_GONE);
    const struct model_change *last = &model->changes.items[model->changes.count - 1];
    tally_path(referee->sim->tally, "nodes_swept_at_once",
               model->changes.count > before + 1 &&
                   last[-1].entry.revision == last->entry.revision);
}

static void apply_entry(struct referee *referee, const struct entry *entry)
{
    struct model *model = referee->model;
    model_begin_entry(model);
    if (entry->type == ENTRY_GO_ON) {
        REQUIRE(referee->world, model->cell_version >= CELL_VERSION_2, "a go_on at cell version 1");
        tally_path(referee->sim->tally, "backlog_followed_up", 1);
        model_go_on(model, entry->path);
    }
    if (entry->type == ENTRY_BACKUP) {
        REQUIRE(referee->world, model->cell_version >= CELL_VERSION_2,
                "a backup at cell version 1");
        tally_path(referee->sim->tally, "backup_noted", 1);
        model->totals.last_backup_ms = entry->stored_ms;
    }
    if (entry->type == ENTRY_BUDGET) budgets_on_entry(referee, entry->voters);
    if (entry->type == ENTRY_CREATE) budgets_on_request(referee);
    if (entry->type == ENTRY_CREATE) openings_on_create(referee, entry);
    if (entry->type == ENTRY_RESUME) openings_on_resume(referee, entry);
    if (entry->type == ENTRY_LAPSE) apply_lapse(referee, entry);
    if (entry->type == ENTRY_CHANGE) apply_change(referee, &entry->request);
    if (entry->type == ENTRY_END_DELAY) {
        struct model_delay *delay = model_delay(model, entry->path, entry->token);
        if (delay == NULL) return;
        leases_on_delay_end(referee, delay);
        model_end_delay(model, delay);
    }
    if (entry->type != ENTRY_EXPIRE && entry->type != ENTRY_SWEEP) return;
    struct model_session *session = model_session(model, entry->session);
    if (session != NULL && entry->type == ENTRY_EXPIRE && session->state < MODEL_ENDED) {
        leases_on_expiry(referee, session);
        model_expire(model, session);
    } else if (session != NULL && entry->type == ENTRY_SWEEP && session->state == MODEL_ENDED) {
        apply_sweep(referee, session, entry->budget);
    }
}

static void apply_batch(struct referee *referee, struct bytes batch)
{
    referee->model->true_time = referee->world->now;
    model_begin_batch(referee->model);
    REQUIRE(referee->world, entries_read_time(&batch, &referee->model->time_ms), "a bad batch");
    while (batch.size > 0) {
        struct entry entry;
        REQUIRE(referee->world, entries_read(&referee->decoder, &batch, &entry), "a bad entry");
        apply_entry(referee, &entry);
        calls_on_change(referee);
        if (referee->sim->on_entry != NULL)
            referee->sim->on_entry(referee->sim->entry_context, &entry);
    }
    decoder_clear(&referee->decoder);
}

static void count_voters(struct referee *referee, const struct server *server)
{
    const struct paxos_members *members = paxos_members(replica_paxos(server->replica));
    referee->voters = 0;
    for (size_t i = 0; i < members->count; i++) referee->voters += members->items[i].voter;
}

static void raise_version(struct referee *referee, const struct server *server)
{
    const struct paxos *paxos = replica_paxos(server->replica);
    if (referee->model->cell_version < CELL_VERSION_2)
        referee->model->unaudited_revision = referee->model->totals.revision;
    referee->model->cell_version = paxos_version(paxos);
    tally_path(referee->sim->tally, "cell_version_raised", 1);
    const struct paxos_members *members = paxos_members(paxos);
    for (size_t i = 0; i < referee->sim->servers.count; i++) {
        const struct server *other = referee->sim->servers.items[i];
        for (size_t j = 0; j < members->count; j++)
            REQUIRE(referee->world,
                    members->items[j].number != other->number ||
                        other->supported_version >= paxos_version(paxos),
                    "the cell version rose before %s was upgraded", other->host.name);
    }
}

static void learn(struct referee *referee, const struct paxos_chosen *chosen, struct bytes batch,
                  uint64_t entry)
{
    TRACE(referee->world, "cell", "slot %" PRIu64 " is chosen: kind %u, epoch %" PRIu64,
          chosen->slot, chosen->kind, chosen->epoch);
    votes_check_applied(referee, chosen);
    REQUIRE(referee->world,
            chosen->kind == PAXOS_EPOCH ? chosen->epoch > referee->epoch
                                        : chosen->epoch == referee->epoch,
            "slot %" PRIu64 " goes from epoch %" PRIu64 " to %" PRIu64, chosen->slot,
            referee->epoch, chosen->epoch);
    if (chosen->kind == PAXOS_EPOCH) referee->epoch_began = referee->world->now;
    referee->epoch = chosen->epoch;
    if (batch.size > 0) apply_batch(referee, batch);
    struct slot_facts facts = {entry, referee->model->totals, storage_apply(referee, batch),
                               model_weigh(referee->model, NULL).bytes};
    VECTOR_PUSH(referee->slots, facts);
}

static void compare(struct referee *referee, const struct server *server, uint64_t slot,
                    const char *what, uint64_t found, uint64_t expected)
{
    REQUIRE(referee->world, found == expected,
            "at slot %" PRIu64 ", %s has %s %" PRIu64 " and the model %" PRIu64, slot,
            server->host.name, what, found, expected);
}

void referee_on_applied(struct referee *referee, struct server *server,
                        const struct paxos_chosen *chosen, struct bytes batch)
{
    uint64_t slot = chosen->slot;
    uint64_t entry = hash_checksum(chosen->value) + 8 * chosen->epoch + chosen->kind;
    REQUIRE(referee->world, slot <= referee->slots.count, "%s skipped to slot %" PRIu64,
            server->host.name, slot);
    if (chosen->kind == PAXOS_MEMBERS && slot == referee->slots.count)
        count_voters(referee, server);
    if (chosen->kind == PAXOS_VERSION && slot == referee->slots.count)
        raise_version(referee, server);
    if (slot == referee->slots.count) learn(referee, chosen, batch, entry);
    const struct slot_facts *facts = &referee->slots.items[slot];
    REQUIRE(referee->world, facts->entry == entry, "%s applied a second value in slot %" PRIu64,
            server->host.name, slot);

    const struct machine *machine = replica_machine(server->replica);
    const struct handles *handles = machine_handles(machine);
    const struct model_totals *totals = &facts->totals;
    compare(referee, server, slot, "revision", handles_revision(handles), totals->revision);
    compare(referee, server, slot, "nodes", handles_node_count(handles), totals->nodes);
    compare(referee, server, slot, "handles", handles_handle_count(handles, 0), totals->handles);
    compare(referee, server, slot, "waiters", handles_waiter_count(handles), totals->waiters);
    compare(referee, server, slot, "sessions", machine_session_count(machine), totals->sessions);
    compare(referee, server, slot, "last backup", machine_last_backup_ms(machine),
            totals->last_backup_ms);
    if (facts->weight != 0)
        compare(referee, server, slot, "weight", budget_report(handles).used_bytes, facts->weight);
    if ((slot + server->number) % SLOTS_PER_CHECK != 0) return;
    const char *problem = handles_check(handles);
    REQUIRE(referee->world, problem == NULL, "at slot %" PRIu64 ", the state of %s fails %s", slot,
            server->host.name, problem);
}

void referee_on_stop(struct referee *referee, struct server *server, const char *message)
{
    /* One that was removed may never have been upgraded, and meet the new version first. */
    enum paxos_stop cause = paxos_stopped(replica_paxos(server->replica));
    REQUIRE(referee->world,
            server->leaving && (cause == PAXOS_STOP_REMOVED || cause == PAXOS_STOP_VERSION),
            "%s stopped: %s", server->host.name, message);
}
