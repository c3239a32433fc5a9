/* gateways/zookeeper/core/mapping/results.h: the cell's answers, as ZooKeeper would give them. */
#pragma once

#include "gateways/zookeeper/core/base/context.h"
#include "gateways/zookeeper/wire/protocol.h"

/* For a refusal that changed nothing. ZK_SYSTEM_ERROR for any other status: the session has ended,
 * or the outcome is not known, and only a lost connection can tell a client that. */
enum zk_error zk_error_of(enum pawl_status status);
/* ZooKeeper's pzxid. */
uint64_t zk_children_revision(const struct pawl_stat *stat);

/* The result of one operation. `prefix` is the one that getEphemerals gave. */
void zk_result_write(const struct zk_context *context, struct buffer *out, enum zk_opcode opcode,
                     const struct node_entry *entry, struct text prefix);
/* The same as a part of the reply to a multi, which ends with the third of these. */
void zk_multi_write_result(const struct zk_context *context, struct buffer *out,
                           enum zk_opcode opcode, const struct node_entry *entry);
void zk_multi_write_error(struct buffer *out, enum zk_error error);
void zk_multi_write_end(struct buffer *out);
