/* gateways/zookeeper/import/target.h: a session with the cell, for pipelined calls. It never
 * identifies, so no ACL list binds it if it is an administrator's. Calls that wait run the event
 * loop. The first failure is reported, and after it nothing more is sent. */
#pragma once

#include "client/core/client.h"
#include "common/base/buffer.h"

struct target;
struct ev_loop;

/* Returns false to fail the import with the outcome's failure. It must not call the target. */
typedef bool target_callback(void *subject, const struct client_outcome *outcome);

/* `timeout_ms` bounds each wait for the cell. */
struct target *target_create(struct ev_loop *events, const char *root, uint64_t timeout_ms);
/* `config` may be NULL, as for client_config_read. Returns an exit status. */
int target_connect(struct target *target, const char *config);
/* Accepts NULL. */
void target_close(struct target *target);

struct text target_principal(const struct target *target);
/* Where ZooKeeper's `path` lies in the cell. The caller frees its data. */
struct text target_path(const struct target *target, const char *path);

/* Waits for room, and copies the request. `size_bytes` is roughly what the request or its result
 * takes. With no callback, any failure is the import's. */
void target_submit(struct target *target, const struct request *request, size_t size_bytes,
                   target_callback *on_done, void *subject);
bool target_has_failed(const struct target *target);
/* Waits until every call has ended or one has failed, and returns an exit status. No callback comes
 * after it, so every target_submit must be followed by this while its subject lasts. */
int target_finish(struct target *target);
