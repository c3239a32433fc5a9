/* gateways/zookeeper/import/ensemble.h: a session with one ZooKeeper server, for pipelined reads.
 * Calls that wait run the event loop, and the session lives for as long as someone does. Those that
 * can fail report why, and return an exit status. */
#pragma once

#include "common/net/address.h"
#include "common/net/lookup.h"
#include "gateways/zookeeper/import/logins.h"
#include "gateways/zookeeper/wire/jute.h"
#include "gateways/zookeeper/wire/protocol.h"

struct ensemble;
struct ev_loop;

struct ensemble_reply {
    enum zk_opcode opcode; /* These two are the request's. */
    void *subject;
    uint64_t zxid;
    int32_t error;
    struct jute_reader body; /* It lasts until the next call that waits. */
};

/* `timeout_ms` bounds each wait for the server. */
struct ensemble *ensemble_create(struct ev_loop *events, const struct address *address,
                                 uint64_t timeout_ms);
int ensemble_connect(struct ensemble *ensemble, const struct logins *logins);
/* Accepts NULL. */
void ensemble_close(struct ensemble *ensemble);

bool ensemble_has_logins(const struct ensemble *ensemble);
/* The two ends of the connection. False if it has been lost. */
bool ensemble_endpoints(const struct ensemble *ensemble, struct endpoint *near,
                        struct endpoint *far);
/* The server's answer to a four-letter word, for the caller to free. Empty if it gives none. */
char *ensemble_say(struct ensemble *ensemble, const char *word);

bool ensemble_has_room(const struct ensemble *ensemble);
bool ensemble_is_idle(const struct ensemble *ensemble);
/* Needs room. The opcode is one that takes only a path, or a path and a watch. */
void ensemble_ask(struct ensemble *ensemble, enum zk_opcode opcode, const char *path,
                  void *subject);
/* Waits for the reply to the oldest request, which makes room for another. */
int ensemble_next(struct ensemble *ensemble, struct ensemble_reply *reply);
/* While it is idle: waits until the server has caught up with its leader, and gives its zxid. */
int ensemble_sync(struct ensemble *ensemble, uint64_t *zxid);
/* For a reply that cannot be used. */
int ensemble_reject(const struct ensemble *ensemble, const struct ensemble_reply *reply,
                    const char *path);
