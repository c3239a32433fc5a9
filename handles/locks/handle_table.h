/* handles/locks/handle_table.h: what each session has here: its handles, and the nodes that go with
 * it. */
#pragma once

#include "handles/state.h"

struct tenant *tenant_find(const struct handles *handles, uint64_t session);
/* Makes it if need be. */
struct tenant *tenant_of(struct handles *handles, uint64_t session);
void tenant_free_all(struct handles *handles);

struct handle *tenant_find_handle(const struct handles *handles, uint64_t session, uint64_t number);
/* The same, refusing one that is closed, and unless `stale_too` one whose node was deleted. */
enum pawl_status tenant_require_handle(const struct handles *handles, uint64_t session,
                                       uint64_t number, bool stale_too, struct handle **handle,
                                       struct refusal *refusal);
/* The request's handle, if it is fit for a call that needs the flag `mode` (or zero for none). */
enum pawl_status tenant_use_handle(const struct handles *handles, uint64_t session, uint64_t number,
                                   uint32_t mode, struct handle **handle, struct refusal *refusal);
/* Adds a copy of `plan`, which has no claim, to its tenant and its node. */
struct handle *tenant_add_handle(struct handles *handles, const struct handle *plan);
/* Gives up its claim too, and deletes an ephemeral node that nothing else keeps. */
void tenant_close_handle(struct handles *handles, struct handle *handle);
/* Makes every handle on a deleted node stale. */
void tenant_invalidate_handles(struct handles *handles, struct node *node);
/* Adds a notice about the handle to the consequences, unless its session has ended. */
void tenant_notify(struct handles *handles, const struct handle *handle, enum notice_type type);
