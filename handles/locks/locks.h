/* handles/locks/locks.h: locks: each handle's claim on one, the queue, grants and their sequencers.
 * Nothing here can be rolled back, so a change calls it only once it is past its last refusal. */
#pragma once

#include "handles/state.h"

enum pawl_status claim_acquire(struct change *change, struct handle *handle,
                               const struct request *request, struct result *result);
/* Ends a grant or leaves the queue, and grants to whoever is next. */
void claim_give_up(struct handles *handles, struct handle *handle);
/* Grants to the waiters that can have the lock. Frees it if nobody wants it. */
void claim_advance(struct handles *handles, struct lock *lock);
/* Ends every claim on a deleted node. */
void claim_cancel_all(struct handles *handles, struct node *node);
/* Makes the node's contents, just written, the holder's value. */
void claim_publish(struct handles *handles, struct handle *holder);
/* Ends the grant's leadership, if it has one, and leaves it the lock. */
void claim_withdraw(struct handles *handles, struct handle *holder);
/* Gives a loaded handle its claim. False, taking nothing over, if it clashes with another. */
bool claim_restore(struct handles *handles, struct handle *handle, const struct claim *claim);
void claim_free_locks(struct handles *handles);

/* The holder that has published a value, though its session may have ended; or NULL. */
struct handle *claim_publisher(const struct node *node);
/* Lasts until the module's text is next used. */
struct text claim_sequencer(struct handles *handles, const struct handle *holder);
/* The holder of the grant, if that stands. */
struct handle *claim_find_grant(const struct handles *handles, struct text sequencer);
bool claim_fence_stands(const struct handles *handles, struct fence fence);
enum pawl_status claim_refuse_stale(struct refusal *refusal);
