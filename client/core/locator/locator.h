/* client/core/locator/locator.h: finds the cell's master, keeps one link to it, and notices when it
 * has gone. The layers above send on locator_master's link, and hear the rest through a listener.
 * They include no other header of this folder, and only read `cell` and `book`.
 *
 * Each step puts the locator in one of these states, from whether anyone needs a master, whether
 * one is linked, and whether that one is late. */
#pragma once

#include "client/core/locator/search.h"
#include "client/core/locator/standby.h"

enum locator_state {
    LOCATOR_UNUSED,    /* No master is linked, and nobody needs one. */
    LOCATOR_SEARCHING, /* No master is linked: replicas are being asked. */
    LOCATOR_DOUBTING,  /* The master is late: it keeps its link while replicas are asked. */
    LOCATOR_LINGERING, /* The master answers: spare links stay in case it is late again. */
    LOCATOR_SETTLED,   /* The master answers: the only spare link is the standby. */
};

/* Who needs a master. */
struct locator_demand {
    bool sessions; /* Some session needs renewing. */
    bool callers;  /* Someone is waiting for an answer. */
};

struct locator_listener {
    void *context;
    void (*on_master)(void *context, const struct cell_view *view);
    /* No request that was sent to it will be answered. */
    void (*on_master_lost)(void *context);
    /* The client has found its first cell, or one that a restore has made. */
    void (*on_new_cell)(void *context);
    /* Most replicas refuse this client, so waiting for a master is pointless. */
    void (*on_refused)(void *context, struct failure failure);
    /* The master says that it did nothing with a request, which must be sent again on a new link.
     * Returns false if nobody wants the request any more: the link then stays, and on_answer
     * follows. */
    bool (*on_misdirected)(void *context, const struct link_answer *answer);
    void (*on_answer)(void *context, const struct link_answer *answer);
    void (*on_notice)(void *context, const struct notice *notice);
};

struct locator {
    struct client_runtime *runtime;
    struct locator_listener listener;
    enum locator_state state;
    uint64_t linger_ms; /* When LOCATOR_LINGERING ends. */
    struct locator_timeouts timeouts;
    struct known_cell cell;
    struct address_book book;
    struct contacts contacts;
    struct master_monitor monitor;
    struct master_search search;
    struct heir_standby standby;
};

void locator_init(struct locator *locator, struct client_transport *transport,
                  const char *const *addresses, size_t address_count,
                  struct locator_listener listener);
/* Closes its links, and tells the listener if one was the master's. */
void locator_free(struct locator *locator);
/* Dials, asks and gives up as the time requires. Returns when it is next needed. */
uint64_t locator_step(struct locator *locator, struct locator_demand demand);
/* NULL while no master is linked. Otherwise `cell.epoch` is that master's. */
struct client_link *locator_master(const struct locator *locator);
/* Tells the locator of a session's lease, since its timeouts follow the shortest. */
void locator_note_lease(struct locator *locator, uint32_t lease_ms);
/* For a client that has found no cell yet: finding any other than this one counts as a new cell. */
void locator_expect_cell(struct locator *locator, uint64_t cell);
/* Why a call could not be sent or answered: a replica's refusal, or else PAWL_NOT_SENT. */
void locator_explain(const struct locator *locator, struct refusal *refusal);
