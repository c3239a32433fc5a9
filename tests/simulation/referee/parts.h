/* tests/simulation/referee/parts.h: what the referee's files share. */
#pragma once

#include "common/wire/methods.h"
#include "tests/simulation/cell/sim.h"

/* What every replica must find at one slot. */
struct slot_facts {
    uint64_t entry; /* A checksum of the value, its kind and its epoch. */
    struct model_totals totals;
    uint64_t records; /* A checksum of the stored state. */
    uint64_t weight;
    uint64_t consensus; /* And of Paxos's part of it, once any replica has stored that. */
};

struct referee {
    struct sim *sim;
    struct world *world;
    struct model *model;
    struct decoder decoder;
    struct buffer scratch;

    VECTOR_OF(struct slot_facts) slots; /* From slot zero. */
    uint64_t epoch;
    uint64_t epoch_began;
    size_t voters;
    uint64_t budgeted_voters; /* A bit for each that the last budget entry listed. */
    struct votes *votes;

    /* The product's state machine, never restarted, and saved after every slot. */
    struct machine *witness;
    struct record_table witness_records;
    uint64_t witness_sum;
    struct buffer witness_batch;   /* One entry, so that each can be held to its write set. */
    VECTOR_OF(uint64_t) write_set; /* Of that entry: a checksum of each path. */
    bool writes_everything;

    VECTOR_OF(uint64_t)
    places; /* Of each of the model's changes, plus one, once any watch has had it. */
    VECTOR_OF(struct sim_session *) reading; /* Those that may have reads under way. */
};

/* storage.c */
void storage_begin(struct referee *referee);
/* Returns the checksum of the state after it. */
uint64_t storage_apply(struct referee *referee, struct bytes batch);
void storage_end(struct referee *referee);

/* write_sets.c */
struct entry;
/* The witness is about to apply the entry; and then, for each record that it saves. */
void write_sets_on_entry(struct referee *referee, const struct entry *entry);
void write_sets_on_record(struct referee *referee, struct bytes key, bool is_new);

/* votes.c */
void votes_begin(struct referee *referee);
void votes_on_stored(struct referee *referee, const struct server *server, struct bytes batch);
void votes_check_applied(struct referee *referee, const struct paxos_chosen *chosen);
void votes_check_confirmed(struct referee *referee, const struct sim_call *read);
void votes_end(struct referee *referee);

/* budgets.c */
void budgets_on_entry(struct referee *referee, voter_budget_array voters);
void budgets_on_request(struct referee *referee);
const char *budgets_unsettled(const struct referee *referee);

/* calls.c */
/* The caller's call that a change in the log is; NULL if the library made it by itself. */
struct sim_call *calls_match(struct referee *referee, struct sim_session *session,
                             const struct request *request);
void calls_allow(struct referee *referee, struct sim_call *call, uint64_t refusals,
                 const struct result *result);
bool calls_may_be_refused(const struct sim_call *call);
/* The history that ships is larger than any seed; how much a smaller one keeps is not modelled. */
bool calls_history_can_go(const struct referee *referee);
bool calls_session_is_over(const struct sim_session *session);
/* The model has changed, and a read under way may see that. */
void calls_on_change(struct referee *referee);

/* openings.c */
void openings_on_call(const struct sim_call *call);
void openings_on_create(struct referee *referee, const struct entry *entry);
void openings_on_resume(struct referee *referee, const struct entry *entry);
void openings_on_outcome(struct referee *referee, struct sim_call *call,
                         const struct client_outcome *outcome);

/* rare_paths.c */
/* The model has just taken the change. */
void rare_paths_on_change(struct referee *referee, const struct request *request,
                          uint64_t refusals);

/* leases.c */
void leases_on_expiry(struct referee *referee, const struct model_session *session);
void leases_on_delay_end(struct referee *referee, const struct model_delay *delay);
void leases_on_grant(void *context, const struct model_handle *handle);
void leases_on_grant_end(void *context, const struct model_handle *handle);
/* Whether its grace has run out, by its client's clock. */
bool session_ran_out(const struct sim_session *session);
/* NULL before its open has applied, if that failed, and once it is closed. */
struct model_handle *leases_model_handle(const struct sim_handle *handle);

/* watches.c */
void watches_on_outcome(struct referee *referee, struct sim_call *call,
                        const struct client_outcome *outcome);
void watches_on_handle_event(struct referee *referee, struct sim_handle *handle,
                             const struct client_event *event);
/* Any call of the session has been answered at this revision. */
void watches_on_answer(struct referee *referee, const struct sim_call *call, uint64_t revision);
/* Whether its watched revision has yet to reach that of an answer or a change. */
bool watches_session_is_behind(const struct sim_session *session);
void watches_on_handle_opened(struct sim_handle *handle);
/* Whether its caller is waiting for a change made by `revision`; or by now. */
bool watches_is_behind(struct referee *referee, const struct sim_watch *watch, uint64_t revision);
bool watches_handle_is_behind(struct referee *referee, const struct sim_handle *handle);
