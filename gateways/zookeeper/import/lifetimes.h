/* gateways/zookeeper/import/lifetimes.h: which nodes are containers, and which have a time to live.
 * ZooKeeper shows both to its clients as permanent nodes, so this reads a server's newest snapshot
 * and the logs after it. The server may be running. Nothing else is taken from those files. */
#pragma once

#include "gateways/zookeeper/import/tree.h"

struct lifetimes {
    struct buffer births; /* One for each creation that the files record. */
    uint64_t last_czxid;
};

/* Each folder is a dataDir or a dataLogDir, or the version-2 folder in one. Returns NULL, or a
 * message for the caller to free. Either way the caller ends with lifetimes_free. */
char *lifetimes_read(const char *const *folders, size_t count, struct lifetimes *lifetimes);
/* Sets the node's lifetime. False if the files have no node with its path, czxid and ctime. */
bool lifetimes_apply(const struct lifetimes *lifetimes, struct import_node *node);
void lifetimes_free(struct lifetimes *lifetimes);
