/* gateways/zookeeper/core/mapping/operations.h: reads ZooKeeper's operations on nodes, and turns
 * each into one of Pawl's. What it returns borrows from the frame and from the scratch memory. */
#pragma once

#include "gateways/zookeeper/core/base/context.h"
#include "gateways/zookeeper/wire/jute.h"
#include "gateways/zookeeper/wire/protocol.h"

struct zk_operation {
    enum zk_opcode opcode;
    struct text path;
    struct bytes data; /* Null has no `data`. */
    acl_entry_array acl;
    int32_t mode; /* A create's enum zk_create_mode. */
    int32_t version;
    int64_t ttl_ms;
    bool watch;
};

typedef ARRAY_OF(struct zk_operation) zk_operation_array;

bool zk_opcode_writes(enum zk_opcode opcode);
bool zk_opcode_reads(enum zk_opcode opcode);

/* The body of a request whose opcode writes or reads: one operation, or all those of a multi or a
 * multiRead. They last until the next call. It fails the reader if the body is malformed. */
zk_operation_array zk_operations_read(struct zk_context *context, enum zk_opcode opcode,
                                      struct jute_reader *body);

/* Each gives ZK_OK and fills in `out`, or gives the error that the operation must fail with. A
 * create that fails so may still leave a check of its parent in `out`: ZooKeeper reports a missing
 * parent before a bad name. */
enum zk_error zk_operation_to_change(struct zk_context *context,
                                     const struct zk_operation *operation, struct operation *out);
enum zk_error zk_operation_to_read(struct zk_context *context, const struct zk_operation *operation,
                                   struct operation *out);
