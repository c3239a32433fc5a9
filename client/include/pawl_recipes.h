/* pawl_recipes.h: versioned sets of files, groups, queues and barriers, made of the calls in the
 * other headers. docs/use/recipes.md leads to the nodes that each keeps. Include pawl.h.
 *
 * These calls always block. `options` may be NULL, and each call names those it takes besides
 * `timeout_ms`, which bounds the whole call. Without one, a call that "waits" goes on through an
 * outage of any length, and any other gives each request the client's timeout. A wait that runs out
 * gives PAWL_TIMED_OUT, or PAWL_NOT_SENT if the cell never answered. A change that has been sent is
 * awaited for up to 2 s more, and then gives PAWL_OUTCOME_UNKNOWN.
 *
 * An object that a call gives is NULL after a failure. A `revision` to be filled may be NULL. */
#ifndef PAWL_RECIPES_H
#define PAWL_RECIPES_H

#include "pawl_nodes.h"
#include "pawl_sessions.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs recipes on a session of its own, which it opens when needed and replaces when it ends. One
 * thread at a time may use it, apart from pawl_agent_poison. Close it before its client. */
struct pawl_agent;

/* Sends nothing. `session_options`, which may be NULL, are those of each of its sessions. */
PAWL_API enum pawl_status pawl_agent_open(struct pawl_client *client,
                                          const struct pawl_session_options *session_options,
                                          struct pawl_agent **agent);
/* Makes it act for `session`, whose locks then cover what it writes: its changes go through that
 * session, in order with the session's other calls, and it claims an item only while that session
 * is safe. So its calls wait during jeopardy, and fail with PAWL_SESSION_EXPIRED or
 * PAWL_SESSION_EVICTED afterwards. The session may be closed first. NULL undoes this.
 *
 * Without this call, pawl_publish and pawl_queue_put still act for the session of pawl_connect, if
 * the agent is on that session's client. */
PAWL_API enum pawl_status pawl_agent_act_for(struct pawl_agent *agent,
                                             struct pawl_session *session);
/* Ends its call, and fails later ones, with PAWL_POISONED, so that one thread can stop another. A
 * change that has been sent may still take effect. */
PAWL_API void pawl_agent_poison(struct pawl_agent *agent);
/* Gives up its claims and frees it. Accepts NULL. */
PAWL_API void pawl_agent_close(struct pawl_agent *agent);

/* A file of a version, or a member of a group. This struct never grows. */
struct pawl_entry {
    const char *name; /* Relative, such as "tls/ca.pem". A final "/" makes it an empty folder. */
    const char *contents;
    size_t contents_size;
};

/* The permissions of a version's file or folder. This struct never grows. */
struct pawl_mode {
    const char *name; /* As in an entry. A folder's ends in "/", and the top folder's is "". */
    /* Such as 0640. One that looks like a slip, as the decimal 640 does, is refused. An st_mode is
     * taken as it is, less its type and set-id bits. */
    uint32_t mode;
    /* The name of the group that the mode speaks of, or NULL. It is kept only if the group's rights
     * differ from others'. A copy that lacks this group must give both only what both have here. */
    const char *group;
};

/* Made by the library, which may append to it. A zero byte follows each entry's contents. */
struct pawl_set {
    uint64_t revision; /* At which the version was published, or the group was read. */
    size_t count;
    const struct pawl_entry *entries;
    /* Of a version: one for each file and each folder, empty or not, in byte order of name. */
    size_t mode_count;
    const struct pawl_mode *modes;
};

/* Accepts NULL. */
PAWL_API void pawl_set_free(struct pawl_set *set);

enum pawl_recipe_limit {
    PAWL_KEPT_VERSIONS = 5,
    PAWL_MAX_VERSION_FILES = 100000,
    PAWL_MAX_VERSION_BYTES = 256 * 1024 * 1024
};

/* Makes the files the current version, all at once, and clears old versions away. Options:
 * sequencer; if_revision, the current version's; the flag PAWL_MUST_CREATE, if there must be none;
 * the flag PAWL_ALLOW_EMPTY, without which a version that has no file is PAWL_INVALID; limit, to
 * keep fewer than PAWL_KEPT_VERSIONS, counting this one: PAWL_NOT_EMPTY then means that it was
 * published but more remain. Files get the mode 0600 and folders 0700. If the current version has
 * the same names, contents and modes, no new one is made, and `revision` is that version's. */
PAWL_API enum pawl_status pawl_publish(struct pawl_agent *agent, const char *directory,
                                       const struct pawl_entry *files, size_t count,
                                       const struct pawl_options *options, uint64_t *revision);
/* The same, with modes in any order. A file that has none gets 0600. A folder that has none gets
 * 0700, and can also be read and entered by others, or by one group, if something in it can be read
 * by them. */
PAWL_API enum pawl_status pawl_publish_with_modes(struct pawl_agent *agent, const char *directory,
                                                  const struct pawl_entry *files, size_t count,
                                                  const struct pawl_mode *modes, size_t mode_count,
                                                  const struct pawl_options *options,
                                                  uint64_t *revision);
/* One whole version: the current one, or PAWL_NOT_FOUND. Options: revision, for the one that was
 * current then, or PAWL_HISTORY_GONE. */
PAWL_API enum pawl_status pawl_fetch(struct pawl_agent *agent, const char *directory,
                                     const struct pawl_options *options, struct pawl_set **version);
/* Waits until a version is current whose revision is not `known`, which is zero at first. Flags:
 * PAWL_TRY, for PAWL_TIMED_OUT instead of a wait. */
PAWL_API enum pawl_status pawl_fetch_next(struct pawl_agent *agent, const char *directory,
                                          uint64_t known, const struct pawl_options *options,
                                          struct pawl_set **version);

enum pawl_verdict {
    PAWL_VERDICT_TOOK = 0,
    PAWL_VERDICT_REFUSED = 1, /* The host keeps the version that it had. */
    PAWL_VERDICT_FAILED = 2   /* The version is in place, but could not be put to use. */
};

/* Tells publishers what a host did with a version. `host` is NULL for this host's name. `place`
 * tells one host's copies apart, as a local path does. `place` and `reason` may be NULL. Control
 * characters are escaped, and a reason is cut to 1 KiB. This needs the right to write
 * DIRECTORY/hosts, which fetching does not, so be ready for PAWL_DENIED. */
PAWL_API enum pawl_status pawl_report_version(struct pawl_agent *agent, const char *directory,
                                              uint64_t revision, const char *host,
                                              const char *place, enum pawl_verdict verdict,
                                              const char *reason,
                                              const struct pawl_options *options);
/* Waits until `count` hosts have taken that version, where each place counts as a host. PAWL_UNSAFE
 * as soon as one has refused it or failed, and PAWL_WRONG_REVISION if one has skipped it for a
 * newer version; the message names the host. Flags: PAWL_TRY, for PAWL_TIMED_OUT instead of a wait.
 */
PAWL_API enum pawl_status pawl_wait_for_hosts(struct pawl_agent *agent, const char *directory,
                                              uint64_t revision, uint64_t count,
                                              const struct pawl_options *options);

/* The library makes the next three structs, and may append to them. No string is NULL. */
struct pawl_host_report {
    const char *host;
    const char *place;
    const char *reason;
    uint32_t verdict;     /* enum pawl_verdict */
    uint32_t is_in_place; /* This is the version that the host had when it last reported. */
};

struct pawl_version_entry {
    uint64_t revision;
    /* Zero for a version that has been cleared away but that a host still has. The next two are
     * then zero as well. */
    uint64_t is_kept;
    uint64_t published_ms; /* Since 1970, by the master's clock. */
    uint64_t file_count;   /* With its empty folders. */
    size_t report_count;
    const struct pawl_host_report *const *reports; /* In byte order of host, and then of place. */
};

struct pawl_version_list {
    size_t count;
    const struct pawl_version_entry *const *versions; /* The newest first. */
};

/* The versions, and what hosts have reported of each; PAWL_NOT_FOUND if there is none. */
PAWL_API enum pawl_status pawl_versions(struct pawl_agent *agent, const char *directory,
                                        const struct pawl_options *options,
                                        struct pawl_version_list **list);
/* Accepts NULL. */
PAWL_API void pawl_version_list_free(struct pawl_version_list *list);

/* Keeps a value listed in a group, from a thread of its own, through any number of sessions. Close
 * it before its client. */
struct pawl_registration;

/* Returns at once; the value is listed as soon as the cell can be reached. */
PAWL_API enum pawl_status pawl_register(struct pawl_client *client, const char *directory,
                                        const void *value, size_t size,
                                        const struct pawl_session_options *session_options,
                                        struct pawl_registration **registration);
/* PAWL_OK once it is listed; PAWL_PENDING if it is not listed within the timeout, which may be
 * zero; or the cell's refusal, which is final. */
PAWL_API enum pawl_status pawl_registration_wait(struct pawl_registration *registration,
                                                 uint64_t timeout_ms);
/* Takes the value off the list, as while a health check fails, or puts it back. Both return at
 * once, and the change is made as soon as the cell can be reached. They may be repeated. */
PAWL_API void pawl_registration_pause(struct pawl_registration *registration);
PAWL_API void pawl_registration_resume(struct pawl_registration *registration);
/* Leaves the group and frees it. Accepts NULL. */
PAWL_API void pawl_registration_close(struct pawl_registration *registration);
/* The group at one revision, in byte order of value; PAWL_NOT_FOUND if there is no directory. */
PAWL_API enum pawl_status pawl_members(struct pawl_agent *agent, const char *directory,
                                       const struct pawl_options *options,
                                       struct pawl_set **members);
/* Waits until the group differs from `known`, which is NULL at first. A missing directory counts as
 * no members, at revision zero. Flags: PAWL_TRY, for PAWL_TIMED_OUT instead of a wait. */
PAWL_API enum pawl_status pawl_members_next(struct pawl_agent *agent, const char *directory,
                                            const struct pawl_set *known,
                                            const struct pawl_options *options,
                                            struct pawl_set **members);

/* A claimed item of a queue. Made by the library, which may append to it. */
struct pawl_item {
    const char *path;
    const char *contents; /* Followed by a zero byte. */
    size_t contents_size;
    uint64_t attempt; /* How often it has been claimed, counting this time. */
    uint64_t token;   /* The claim's revision, which is larger than every earlier claim's. */
};

/* Adds an item. Options: limit, to wait while the queue has that many, claimed or not; the flag
 * PAWL_TRY, for PAWL_TIMED_OUT instead; sequencer; if_revision, the last put's; the flag
 * PAWL_MUST_CREATE, if there must have been none. */
PAWL_API enum pawl_status pawl_queue_put(struct pawl_agent *agent, const char *directory,
                                         const void *contents, size_t size,
                                         const struct pawl_options *options, uint64_t *revision);
/* Waits for the oldest unclaimed item, and claims it until you settle it with one of the next three
 * calls or the agent's session ends. Flags: PAWL_TRY, for PAWL_TIMED_OUT instead of a wait. All
 * four take the option sequencer. */
PAWL_API enum pawl_status pawl_queue_take(struct pawl_agent *agent, const char *directory,
                                          const struct pawl_options *options,
                                          struct pawl_item **item);
/* Removes the item; PAWL_NOT_HOLDER if the claim has ended. `also` is NULL, or a transaction of
 * `then` operations alone, which happen with the removal or not at all. This call adds to it, so it
 * is afterwards only good for freeing. */
PAWL_API enum pawl_status pawl_queue_finish(struct pawl_agent *agent, const struct pawl_item *item,
                                            struct pawl_transaction *also,
                                            const struct pawl_options *options);
/* Leaves the item in its place for the next taker. */
PAWL_API enum pawl_status pawl_queue_release(struct pawl_agent *agent, const struct pawl_item *item,
                                             const struct pawl_options *options);
/* Moves the item to the end of a queue, however long that is, in one step. */
PAWL_API enum pawl_status pawl_queue_move(struct pawl_agent *agent, const struct pawl_item *item,
                                          const char *directory,
                                          const struct pawl_options *options);
/* Without a request to the cell: PAWL_OK, PAWL_IN_DOUBT, or PAWL_NOT_HOLDER once the claim's
 * session has ended. */
PAWL_API enum pawl_status pawl_queue_holding(struct pawl_agent *agent,
                                             const struct pawl_item *item);
/* Frees only the memory: the claim stands. Accepts NULL. */
PAWL_API void pawl_item_free(struct pawl_item *item);

enum pawl_wait_condition {
    PAWL_UNTIL_EXISTS = 0,
    PAWL_UNTIL_ABSENT = 1,
    PAWL_UNTIL_CHILDREN = 2 /* It exists and has at least `children`. */
};

/* Waits until the condition holds, however briefly, and gives a revision at which it did. Flags:
 * PAWL_TRY, for PAWL_TIMED_OUT instead of a wait. */
PAWL_API enum pawl_status pawl_wait(struct pawl_agent *agent, const char *path,
                                    enum pawl_wait_condition condition, uint64_t children,
                                    const struct pawl_options *options, uint64_t *revision);

#ifdef __cplusplus
}
#endif
#endif
