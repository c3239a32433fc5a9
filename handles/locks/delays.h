/* handles/locks/delays.h: the lock-delays that are running. Each belongs to a path, not to a node,
 * so deleting the node and making it again does not escape it. The freeze after a restore is a
 * delay with an empty path. Nothing here keeps time: the master proposes each delay's end. */
#pragma once

#include "handles/locks/outbox.h"

struct running_delay {
    RB_ENTRY(running_delay) by_path;
    struct delay delay;
    uint64_t session; /* These four are for listings. The freeze has none of them. */
    uint64_t since_ms;
    enum pawl_lock_mode mode;
    struct acl *acl;         /* The node's: it decides who sees the delay listed. */
    struct account *account; /* Who pays for it; NULL for the freeze, or if version 1 began it. */
    struct record_state record;
    char storage[];
};

struct delays {
    RB_HEAD(delay_tree, running_delay) all; /* By path and token. */
    struct acls *acls;
    struct outbox *outbox;
    struct unsaved *unsaved;
};

RB_PROTOTYPE(delay_tree, running_delay, by_path, )

void delays_free(struct delays *delays);
/* Adds a copy of `plan`, taking over its ACL. NULL if that delay exists. */
struct running_delay *delays_add(struct delays *delays, const struct running_delay *plan);
/* The same for a delay that begins now, which must also be saved and given to the master. */
void delays_begin(struct delays *delays, const struct running_delay *plan);
/* False if that delay is not running. */
bool delays_end(struct delays *delays, struct text path, uint64_t token);
/* Replaces any earlier freeze; with a length of zero, there is none. */
void delays_set_freeze(struct delays *delays, uint64_t token, uint32_t length_ms);
/* Puts every running delay in the outbox. */
void delays_report(struct delays *delays);

/* NULL unless the freeze is running. */
const struct running_delay *delays_freeze(const struct delays *delays);
/* The first delay at or after that path and token. */
struct running_delay *delays_from(const struct delays *delays, struct text path, uint64_t token);
/* Whether the lock on that path may be granted to nobody. */
bool delays_block(const struct delays *delays, struct text path);
struct usage delay_cost(const struct running_delay *running);
