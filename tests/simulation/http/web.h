/* tests/simulation/http/web.h: what the files of a seed with HTTP gateways share. The core is given
 * whole requests, so they travel as errands, each delayed or lost on its own, and not as bytes. */
#pragma once

#include "gateways/http/core/gateway.h"
#include "tests/simulation/cell/sim.h"
#include "tests/simulation/model/model.h"

#include <jansson.h>

#define WEB_GATEWAYS 3
#define WEB_MAX_CALLERS 6
#define WEB_LOCKS 2

/* One try of a request, at one gateway. It lasts as long as the simulation. */
struct errand {
    struct web_gateway *gateway;
    struct http_request request;
    /* Runs once, unless the caller has hung up. The status is zero if the gateway died. */
    void (*on_answer)(void *context, unsigned status, const json_t *body);
    void *context;
    bool is_sure; /* Neither it nor its answer is lost. */

    struct timer timer; /* For its answer. */
    uint64_t arrives;
    uint64_t hang_up_arrives; /* NEVER until its caller hangs up, or if the gateway is not told. */
    bool is_abandoned;
    bool is_taken;
    bool is_answered;
    struct http_exchange *exchange;
    unsigned status;
    struct bytes body;
};

struct web_gateway {
    struct web *web;
    struct sim_client *process;
    struct http_gateway *core; /* NULL while it is down. */
    VECTOR_OF(struct errand *) errands;
    struct timer restart;
};

/* A request that is tried at one gateway after another until it has a definite answer. */
struct asking {
    struct web_caller *caller;
    struct http_request request;
    void (*then)(struct web_caller *caller, unsigned status, const json_t *body);
    uint64_t patience;     /* For one try. NEVER for one that is left only if its gateway dies. */
    struct errand *errand; /* The present try; or NULL. */
    uint64_t sent;         /* When that was sent. */
    struct timer timer;
};

struct web_caller {
    struct web *web;
    char name[8];
    /* It waits for a lock however long that takes, so no retry hides a wake-up that was lost. */
    bool is_patient;
    bool has_left;
    struct asking work;
    struct asking renewal;
    struct timer pause; /* Before its next step. */
    struct timer renew;

    /* Of its present session. */
    struct text session;
    uint64_t id;
    uint64_t lease;
    uint64_t lease_end;   /* As it counts, in true time. */
    uint64_t quiet_since; /* When it stopped renewing, or NEVER. */
    unsigned steps_left;

    const char *lock; /* That it asks for or holds. */
    enum pawl_lock_mode mode;
    uint64_t token;   /* Of the grant that it believes in; or zero. */
    struct text item; /* What it is putting. */
};

struct web {
    struct sim *sim;
    struct world *world;
    bool is_calm; /* Only errands are delayed and lost. */
    bool is_leaving;
    bool is_over;
    uint64_t serial;
    struct web_gateway gateways[WEB_GATEWAYS];
    struct web_caller callers[WEB_MAX_CALLERS];
    size_t caller_count;
};

extern const char *const web_locks[WEB_LOCKS];

/* gateway.c */
void web_gateway_start(struct web_gateway *gateway);
void web_send(struct errand *errand);
void web_hang_up(struct errand *errand);

/* caller.c */
void web_caller_start(struct web_caller *caller);
/* Fails unless the log agrees with all that the caller believes. */
void web_caller_check(const struct web_caller *caller);
