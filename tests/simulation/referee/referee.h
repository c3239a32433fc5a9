/* tests/simulation/referee/referee.h: sees everything in a simulation and fails it at the first
 * broken promise. It feeds each slot to the model the moment any replica applies it, so the model
 * is the cell's true state at every true time, and all that callers see is held against it. */
#pragma once

#include "tests/simulation/cell/client.h"
#include "tests/simulation/cell/server.h"
#include "tests/simulation/model/model.h"

struct config_state;
struct referee;

struct referee *referee_create(struct sim *sim);
void referee_destroy(struct referee *referee);
struct model *referee_model(const struct referee *referee);
/* The last that any replica has applied. */
uint64_t referee_slot(const struct referee *referee);
uint64_t referee_epoch(const struct referee *referee);
size_t referee_voters(const struct referee *referee);
/* As of the last slot that a majority has synced, whether or not any replica knows. */
const struct config_state *referee_chosen(const struct referee *referee);

void referee_on_applied(struct referee *referee, struct server *server,
                        const struct paxos_chosen *chosen, struct bytes batch);
/* The batch has just become durable. */
void referee_on_stored(struct referee *referee, struct server *server, struct bytes batch);
void referee_on_send(struct referee *referee, struct server *server, const struct host *to,
                     struct bytes bytes);
void referee_on_stop(struct referee *referee, struct server *server, const char *message);

/* Before the core is given it. */
void referee_on_call(struct referee *referee, struct sim_call *call);
void referee_on_outcome(struct referee *referee, struct sim_call *call,
                        const struct client_outcome *outcome);
/* `handle` is NULL for a session's event. */
void referee_on_event(struct referee *referee, struct sim_session *session,
                      struct sim_handle *handle, const struct client_event *event);
/* For watches with PAWL_IN_ORDER. */
void referee_on_changes(struct referee *referee, struct sim_watch *watch,
                        const struct notice *notice);
/* After each piece of input. */
void referee_check_watched(struct referee *referee, struct sim_session *session);
/* At the start of a turn, and again once it has flushed. */
void referee_on_client_turn(struct referee *referee, struct sim_client *client, bool flushed);

/* What a living client has yet to learn or the cell to do for it; NULL if nothing. In a calm with
 * no new calls, this must soon be NULL and stay so. */
const char *referee_unsettled(struct referee *referee);
