/* tests/simulation/zookeeper/records.h: what ZooKeeper's clients ask, and the bytes that they ask
 * it in. Of the gateway's source it uses only the protocol's numbers. */
#pragma once

#include "common/base/buffer.h"
#include "gateways/zookeeper/wire/protocol.h"
#include "tests/simulation/world/world.h"

#define BIT(place) (1U << (place))
#define ZOO_MAX_OPERATIONS 4
#define ZOO_SET_WATCHES_XID (-8)
#define ZOO_TRUSTED_ADDRESS "10.0.0.1"
#define ZOO_BAD_CHARACTER '\x01'
#define ZOO_SUBJECT "CN=cat"

/* The paths that are watched. Only a sequential create makes the last few. */
#define ZOO_PATHS 11
#define ZOO_PLAIN_PATHS 8
extern const char *const zoo_paths[ZOO_PATHS];

/* Whom an ACL can name. */
enum zoo_who {
    ZOO_ANYONE,
    ZOO_TRUSTED, /* The client at that address. */
    ZOO_ANN,
    ZOO_BOB,
    ZOO_CAT,    /* A client with that certificate. */
    ZOO_ITSELF, /* The scheme "auth", which no node keeps. */
    ZOO_WHO_COUNT
};

#define ZOO_LOGINS (BIT(ZOO_ANN) | BIT(ZOO_BOB))

enum zoo_right {
    ZOO_READ = 1,
    ZOO_WRITE = 2,
    ZOO_CREATE = 4,
    ZOO_DELETE = 8,
    ZOO_ADMIN = 16,
    ZOO_ALL = 31
};

struct zoo_acl {
    uint8_t rights[ZOO_WHO_COUNT]; /* Zero for no entry. */
};

enum zoo_watch_kind {
    ZOO_DATA,
    ZOO_EXIST, /* Only a client tells this from a data watch. */
    ZOO_CHILD,
    ZOO_PERSISTENT,
    ZOO_RECURSIVE,
    ZOO_WATCH_KINDS
};

struct zoo_watches {
    unsigned paths[ZOO_WATCH_KINDS]; /* A bit for each of zoo_paths. */
};

struct zoo_operation {
    enum zk_opcode opcode;
    struct text path;
    struct bytes data;
    bool null;
    int32_t version;
    int32_t mode; /* Of a create or an addWatch; or the type of watcher to check or remove. */
    int64_t ttl_ms;
    struct zoo_acl acl;
    bool watch;
};

struct zoo_request {
    enum zk_opcode opcode;
    int32_t xid;
    struct zoo_operation operations[ZOO_MAX_OPERATIONS]; /* One, unless it is a multi. */
    size_t count;
    bool malformed;             /* Its path is. */
    struct zoo_watches watches; /* To set again, */
    uint64_t relative_zxid;     /* as they stood at this. */
    unsigned identities;        /* A bit for each that its connection had shown before it. */

    /* The referee's. */
    uint64_t sent;
    uint64_t least_zxid; /* The cell's as it was sent. */
    bool applied;        /* The rest are of a write. */
    bool changed;
    uint64_t zxid;
    enum zk_error error;
    struct bytes body;
};

struct zoo_reply {
    int32_t xid;
    uint64_t zxid;
    enum zk_error error;
    struct bytes body;
};

struct zoo_event {
    enum zk_event_type type;
    unsigned path; /* Its bit, or zero if it is not among zoo_paths. */
    struct text text;
};

unsigned zoo_path_bit(struct text path);
bool zoo_is_write(const struct zoo_request *request);
/* The kinds of watch, a bit for each, that a checkWatches or a removeWatches is about. */
unsigned zoo_kinds_of(enum zk_watcher_type type);

void zoo_put_byte(struct buffer *out, uint8_t value);
void zoo_put_int(struct buffer *out, int32_t value);
void zoo_put_long(struct buffer *out, uint64_t value);
void zoo_put_text(struct buffer *out, struct text text);
void zoo_put_data(struct buffer *out, struct bytes data, bool null);
/* If `masked`, digests have no hashes. */
void zoo_put_acl(struct buffer *out, const struct zoo_acl *acl, bool masked);
void zoo_put_multi_header(struct buffer *out, int32_t type, bool done, int32_t error);
/* These two leave out the frame's length. */
void zoo_put_request(struct buffer *out, const struct zoo_request *request);
void zoo_put_login(struct buffer *out, enum zoo_who who);

/* Each takes from the front of `rest`, and fails the seed if that is too short. */
struct bytes zoo_take(const struct world *world, struct bytes *rest, size_t size);
int32_t zoo_take_int(const struct world *world, struct bytes *rest);
uint64_t zoo_take_long(const struct world *world, struct bytes *rest);
struct text zoo_take_text(const struct world *world, struct bytes *rest);
