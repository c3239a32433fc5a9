/* client/recipes/recipe_call.h: one call of pawl_recipes.h: its options, its deadline, and the
 * requests that all recipes make.
 *
 * A recipe is written as a step that starts from what it finds in the cell, so that it can be run
 * again on a new session. Recipes reach the cell only through the library's calls. */
#pragma once

#include "client/library/message.h"
#include "client/library/private.h"
#include "client/recipes/agent.h"
#include "common/api/status.h"
#include "common/base/buffer.h"
#include "common/base/memory.h"

/* What a step may give besides a status. Neither reaches the caller. */
#define RECIPE_NOT_YET ((enum pawl_status)126) /* Nothing to do until something changes. */
#define RECIPE_AGAIN ((enum pawl_status)127)   /* It lost a race, and may try again at once. */

/* The options that a call honours. */
enum recipe_takes {
    TAKES_TRY = 1 << 0,
    TAKES_GUARDS = 1 << 1,
    TAKES_REVISION = 1 << 2,
    TAKES_LIMIT = 1 << 3,
    TAKES_SEQUENCER = 1 << 4, /* But no other guard. */
    TAKES_ALLOW_EMPTY = 1 << 5
};

struct recipe_call {
    struct pawl_agent *agent;
    struct pawl_session *session; /* The agent's, for reads, waits and claims. */
    struct pawl_session *owner;   /* The program's, if the call acts for one. */
    struct pawl_options options;
    const char *path;
    struct text directory; /* Where a denial advises a grant. At first it is `path`. */
    const char *source;    /* Nodes that it creates may be no more open than this one; or NULL. */
    const char *awaited;   /* Such as "an item in"; NULL if the call never waits. */
    uint64_t deadline_ms;
    bool claims;     /* It writes on the agent's session, so that its claim ends with that. */
    bool only_reads; /* So a denial advises a grant to read. */
    bool has_waited; /* The cell has answered, so running out of time is PAWL_TIMED_OUT. */
};

typedef enum pawl_status recipe_step(struct recipe_call *recipe, void *context);

enum pawl_status recipe_call_check_path(const char *path);
enum pawl_status recipe_call_check_contents(const char *whose, const void *contents, size_t size);
enum pawl_status recipe_call_begin(struct recipe_call *recipe, struct pawl_agent *agent,
                                   const char *path, const struct pawl_options *options,
                                   unsigned takes);
/* Runs the step until it gives an answer, on a new session whenever one has ended. */
enum pawl_status recipe_call_run(struct recipe_call *recipe, recipe_step *step, void *context);
bool recipe_call_only_tries(const struct recipe_call *recipe);
/* The timeout for the call's next request. */
uint64_t recipe_call_timeout_ms(const struct recipe_call *recipe);
#define RECIPE_OPTIONS(recipe, ...)                                                                \
    PAWL_OPTIONS(.timeout_ms = recipe_call_timeout_ms(recipe), __VA_ARGS__)
/* A path beneath the call's, for the caller to free. */
char *recipe_call_path(const struct recipe_call *recipe, const char *name);

/* The session for the call's changes: `owner`, unless that is NULL or the call makes claims. */
struct pawl_session *recipe_call_writer(const struct recipe_call *recipe);

/* Runs a transaction on that session, under the option `sequencer`. The caller frees `*call`. */
enum pawl_status recipe_call_send(struct recipe_call *recipe,
                                  const struct pawl_transaction *transaction,
                                  struct pawl_call **call);
/* The same, and frees the transaction. */
enum pawl_status recipe_call_transact(struct recipe_call *recipe,
                                      struct pawl_transaction *transaction,
                                      struct pawl_call **call);
/* The cell's denial advises a grant on one of the recipe's own nodes. This makes this thread's
 * message advise one on the call's directory, and returns PAWL_DENIED. */
enum pawl_status recipe_call_advise_grant(const struct recipe_call *recipe);
/* For a change whose effect ends with its session, and so is safe to try again on a new one: turns
 * PAWL_OUTCOME_UNKNOWN into PAWL_SESSION_EXPIRED, or into PAWL_NOT_SENT if time ran out. */
enum pawl_status recipe_call_harmless(enum pawl_status status, const struct pawl_call *call);
/* Adds the options if_revision and PAWL_MUST_CREATE as conditions on `path`. */
void recipe_call_guard(const struct recipe_call *recipe, struct pawl_transaction *transaction,
                       const char *path);
/* Whether those guards allow a node with that revision, which is zero if it is absent. */
enum pawl_status recipe_call_check_guards(const struct recipe_call *recipe, const char *what,
                                          uint64_t revision);
/* Zeroed, and PAWL_OK, for a node that is absent. */
enum pawl_status recipe_call_stat(struct recipe_call *recipe, const char *path, uint64_t revision,
                                  struct pawl_stat *stat);

/* A listing of a directory, page by page. */
struct recipe_walk {
    const char *path;
    uint32_t flags;
    uint32_t first_page; /* Its size; later ones are larger. Zero for the cell's default. */
    bool is_live;        /* Reads each page at the latest revision, so needs no history. */
    uint64_t revision;   /* To read at. Zero becomes the first page's. */
    bool (*visit)(void *context, const struct pawl_node *node); /* False ends the walk. */
    void *context;
};

enum pawl_status recipe_call_walk(struct recipe_call *recipe, struct recipe_walk *walk);
/* False for a listed node whose ACL list lets this session know only its name and its kind. */
static inline bool recipe_may_read(const struct pawl_node *node)
{
    return node->stat.instance != 0;
}

/* The watch's next changes, for the caller to free; RECIPE_AGAIN if it fell behind. */
enum pawl_status recipe_call_next_changes(struct recipe_call *recipe, struct pawl_watch *watch,
                                          struct pawl_call **changes);
/* Runs `attempt` now, and after each change at `path`, until it gives something but RECIPE_NOT_YET.
 */
enum pawl_status recipe_call_on_changes(struct recipe_call *recipe, const char *path,
                                        uint32_t flags, recipe_step *attempt, void *context);
