/* tests/simulation/zookeeper/zoo.h: gateways and ZooKeeper's clients beside a simulated cell: the
 * state that this folder's files share, and their calls. All of it lasts until the seed ends. */
#pragma once

#include "gateways/zookeeper/core/gateway.h"
#include "tests/simulation/zookeeper/watcher.h"

#define ZOO_MAX_GATEWAYS 3
#define ZOO_MAX_CLIENTS 6
#define ZOO_MAX_ACTIONS 24
#define ZOO_LONG_ROOT 960
#define ZOO_MIN_TIMEOUT_MS 1200
#define ZOO_MAX_TIMEOUT_MS 6000

/* Clients have faults of their own in all of these. The milder ones allow stricter checks. */
enum zoo_weather {
    ZOO_CALM,
    ZOO_FAILOVERS, /* Masters die or hand over, one at a time. */
    ZOO_GATEWAYS_FAIL,
    ZOO_STORM /* Gateways fail, and the cell has every fault. */
};

struct zoo_gateway {
    struct zoo *zoo;
    struct sim_client *process; /* The latest. */
    struct zk_gateway *core;    /* NULL while it is down. */
    bool sheltered;
    struct timer restart;
};

struct zoo_session {
    uint64_t id;
    uint8_t password[ZK_PASSWORD_SIZE];
    struct zoo_client *client;

    /* The referee's. */
    struct zoo_connection *tenant; /* The latest that the client knows to have been accepted. */
    uint64_t number;               /* Of its last change in the log. */
    uint64_t heard;                /* When a gateway last had input from its client. */
    uint64_t answered;             /* When the client sent the last request that was answered. */
    uint64_t expired;              /* When; zero if it has not. */
};

struct zoo_connection {
    struct zoo_client *client;
    char name[24];
    struct socket *socket;       /* NULL once the client has given it up. */
    struct zoo_session *session; /* NULL while it asks for a new one. */
    bool asked;
    bool accepted;
    bool intrudes; /* It asks for another client's session, with a wrong password. */
    unsigned identities;
    VECTOR_OF(struct zoo_request *) requests;
    size_t replies;

    /* The referee's. */
    size_t next_write; /* No request before this can still be applied. */
    uint64_t spoken;   /* When the gateway last sent anything on it. */
    size_t pings;
    VECTOR_OF(enum zoo_who) logins; /* Those unanswered. */
    struct zoo_watcher watcher;
};

struct zoo_client {
    struct host host;
    struct zoo *zoo;
    char address[16];
    bool sheltered; /* No fault is aimed at it, and it uses only the sheltered gateway. */
    bool certified;
    unsigned may_log_in; /* A bit for each login that it knows, */
    unsigned logins;     /* and for each that it has used. */
    int32_t asked_timeout_ms;
    int32_t timeout_ms; /* That which it should be given. */
    size_t window;      /* Requests that it has under way at most. */

    struct zoo_session *session;
    struct zoo_connection *connection;
    size_t gateway;
    uint64_t last_zxid;
    struct zoo_watches watches;
    int32_t xid;
    uint64_t heard_ms;
    uint64_t sent_ms;
    uint64_t dial_ms;
    struct text created; /* The last node that it made. */
    bool closing;

    /* In true time. */
    uint64_t due;
    uint64_t slow_until; /* It reads a frame only now and then. */
    uint64_t next_read;
};

struct zoo {
    struct sim *sim;
    struct world *world;
    enum zoo_weather weather;
    struct text root;
    struct zoo_gateway gateways[ZOO_MAX_GATEWAYS];
    size_t gateway_count;
    struct zoo_client clients[ZOO_MAX_CLIENTS];
    size_t client_count;
    VECTOR_OF(struct zoo_session *) sessions;
    VECTOR_OF(struct zoo_connection *) connections;
    enum {
        ZOO_WORKING,
        ZOO_RESTING, /* Clients stay connected, and ask nothing new. */
        ZOO_LEAVING
    } phase;

    /* The seed's habits. */
    unsigned weights[ZOO_MAX_ACTIONS];
    unsigned acl_percent;
    uint64_t paths;
    uint64_t bulk; /* The size of the largest data. */
    uint64_t pace; /* Between one client's requests, on average. */
    uint64_t values;

    /* The referee's. */
    struct zoo_tree tree;
    size_t changes; /* Of the cell's model, that the tree has had. */
    uint64_t epoch;
    uint64_t epoch_began;
    struct timer patrol;
};

/* gateway.c */
void zoo_gateway_start(struct zoo_gateway *gateway);

/* client.c */
void zoo_client_start(struct zoo_client *client);
/* Closes its connection, if it has one, and soon tries the next gateway. */
void zoo_client_hang_up(struct zoo_client *client);

/* actions.c */
void zoo_choose_habits(struct zoo *zoo);
struct zoo_request zoo_draw_request(struct zoo_client *client);
struct request zoo_draw_native_write(struct zoo *zoo);

/* faults.c */
struct zoo_faults *zoo_faults_start(struct zoo *zoo, uint64_t length);
/* Deals no more, undoes those that stand, and frees itself. */
void zoo_faults_stop(struct zoo_faults *faults);

/* log.c: the tree, fed from the cell's log. */
void zoo_on_entry(void *zoo, const struct entry *entry);

/* replies.c: what a client receives. */
void zoo_on_request(struct zoo_connection *connection, struct zoo_request *request);
/* `request` is NULL for a ping's or a login's. */
void zoo_on_reply(struct zoo_connection *connection, const struct zoo_request *request,
                  const struct zoo_reply *reply);

/* sessions.c: the promises about time and belief. */
/* The connect's reply: returns the session, or NULL if it says that there is none. */
struct zoo_session *zoo_on_connect_reply(struct zoo_connection *connection, struct bytes frame);
void zoo_on_gateway_send(struct zoo_connection *connection, struct bytes bytes);
void zoo_on_connection_loss(struct zoo_connection *connection, const char *cause);
void zoo_on_expiry(struct zoo_session *session);
void zoo_patrol(void *zoo);
bool zoo_session_is_live(const struct zoo_session *session);
