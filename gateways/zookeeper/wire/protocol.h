/* gateways/zookeeper/wire/protocol.h: the numbers of ZooKeeper's client protocol, as of 3.9. */
#pragma once

/* ZooKeeper's default for jute.maxbuffer. It closes a connection that sends a longer frame. */
#define ZK_MAX_FRAME 0xfffff
#define ZK_PASSWORD_SIZE 16
#define ZK_ANY_VERSION (-1)

enum zk_opcode {
    ZK_CREATE = 1,
    ZK_DELETE = 2,
    ZK_EXISTS = 3,
    ZK_GET_DATA = 4,
    ZK_SET_DATA = 5,
    ZK_GET_ACL = 6,
    ZK_SET_ACL = 7,
    ZK_GET_CHILDREN = 8,
    ZK_SYNC = 9,
    ZK_PING = 11,
    ZK_GET_CHILDREN_2 = 12,
    ZK_CHECK = 13,
    ZK_MULTI = 14,
    ZK_CREATE_2 = 15,
    ZK_RECONFIG = 16,
    ZK_CHECK_WATCHES = 17,
    ZK_REMOVE_WATCHES = 18,
    ZK_CREATE_CONTAINER = 19,
    ZK_CREATE_TTL = 21,
    ZK_MULTI_READ = 22,
    ZK_AUTH = 100,
    ZK_SET_WATCHES = 101,
    ZK_SASL = 102,
    ZK_GET_EPHEMERALS = 103,
    ZK_GET_ALL_CHILDREN_NUMBER = 104,
    ZK_SET_WATCHES_2 = 105,
    ZK_ADD_WATCH = 106,
    ZK_WHO_AM_I = 107,
    ZK_CLOSE_SESSION = -11,
    ZK_ERROR_RESULT = -1, /* In the reply to a multi. */
};

/* The ids of messages that are not a caller's own. */
enum zk_xid {
    ZK_EVENT_XID = -1,
    ZK_PING_XID = -2,
    ZK_AUTH_XID = -4,
};

enum zk_error {
    ZK_OK = 0,
    ZK_SYSTEM_ERROR = -1,
    ZK_RUNTIME_INCONSISTENCY = -2, /* In a multi: an earlier operation failed. */
    ZK_MARSHALLING_ERROR = -5,
    ZK_UNIMPLEMENTED = -6,
    ZK_BAD_ARGUMENTS = -8,
    ZK_NO_NODE = -101,
    ZK_NO_AUTH = -102,
    ZK_BAD_VERSION = -103,
    ZK_NO_CHILDREN_FOR_EPHEMERALS = -108,
    ZK_NODE_EXISTS = -110,
    ZK_NOT_EMPTY = -111,
    ZK_SESSION_EXPIRED = -112,
    ZK_INVALID_ACL = -114,
    ZK_AUTH_FAILED = -115,
    ZK_NO_WATCHER = -121,
    ZK_RECONFIG_DISABLED = -123,
};

enum zk_create_mode {
    ZK_PERSISTENT = 0,
    ZK_EPHEMERAL = 1,
    ZK_PERSISTENT_SEQUENTIAL = 2,
    ZK_EPHEMERAL_SEQUENTIAL = 3,
    ZK_CONTAINER = 4,
    ZK_WITH_TTL = 5,
    ZK_SEQUENTIAL_WITH_TTL = 6,
};

enum zk_event_type {
    ZK_NODE_CREATED = 1,
    ZK_NODE_DELETED = 2,
    ZK_NODE_DATA_CHANGED = 3,
    ZK_NODE_CHILDREN_CHANGED = 4,
};

#define ZK_SYNC_CONNECTED 3 /* The state that every event carries. */

enum zk_add_watch_mode {
    ZK_ADD_PERSISTENT = 0,
    ZK_ADD_PERSISTENT_RECURSIVE = 1,
};

/* What checkWatches and removeWatches are about. */
enum zk_watcher_type {
    ZK_CHILDREN_WATCHER = 1,
    ZK_DATA_WATCHER = 2,
    ZK_ANY_WATCHER = 3,
    ZK_PERSISTENT_WATCHER = 4,
    ZK_PERSISTENT_RECURSIVE_WATCHER = 5,
};
