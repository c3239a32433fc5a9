/* client/core/session/protocol.h: what sessions send to the master, and what they do with its
 * answers. A renewal is whichever request keeps a session alive: a creation or a resume while it is
 * opening, an attach on each new link, and a keepalive after that. */
#pragma once

#include "client/core/session/session.h"

struct locator_demand client_sessions_demand(const struct client_sessions *sessions);
/* These two need a master. Renewals are sent even on a congested link. */
void client_sessions_send_renewals(struct client_sessions *sessions);
void client_sessions_send_calls(struct client_sessions *sessions);
/* Ends a released session in this client alone, after sending any renewal that was asked for. */
void client_session_leave(struct client_session *session);
/* Whether client_sessions_send_calls could send more now. */
bool client_sessions_can_send(const struct client_sessions *sessions);

/* The locator's reports, as locator.h describes them. */
void client_sessions_on_master(struct client_sessions *sessions);
void client_sessions_on_master_lost(struct client_sessions *sessions);
void client_sessions_on_new_cell(struct client_sessions *sessions);
void client_sessions_on_refused(struct client_sessions *sessions, struct failure failure);
bool client_sessions_on_misdirected(const struct link_answer *answer);
void client_sessions_on_answer(const struct link_answer *answer);
/* Returns the session if the notice is about one of its objects, for the layer above to handle. */
struct client_session *client_sessions_on_notice(struct client_sessions *sessions,
                                                 const struct notice *notice);
