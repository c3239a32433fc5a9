/* client/recipes/versions.h: the nodes that publishers and fetchers share; docs/use/rollouts.md has
 * the layout. A version's files are written once and later only deleted, so a reader that finds
 * them matching the version's seal has them all, whichever revisions it read them at. */
#pragma once

#include "client/recipes/recipe_call.h"

#define VERSIONS_CURRENT "current"
#define VERSIONS_ALL "versions"
#define VERSIONS_DRAFTS "drafts"

struct seal {
    char text[40];
};

struct version_entry {
    char *path;
    uint64_t revision; /* Of its publication. Zero for a draft, which has no seal. */
    uint64_t published_ms;
    struct seal seal;
    char *modes; /* The seal's second line; empty if it has none. */
};

struct version_list {
    uint64_t revision; /* That it was read at. */
    size_t count;
    struct version_entry *entries; /* The newest first, and drafts last. */
};

struct seal versions_seal(const struct pawl_entry *files, size_t count);
/* Empty if nothing has been published. The caller frees it whatever the outcome. */
enum pawl_status versions_list(struct recipe_call *recipe, struct version_list *list);
/* PAWL_DENIED if the current version may not be read. A list leaves such a version out, which must
 * not make an old one pass for the newest. */
enum pawl_status versions_check_current(struct recipe_call *recipe,
                                        const struct version_list *list);
/* How many of the first entries are versions that can be fetched. */
size_t versions_kept(const struct version_list *list);
/* Leaves `*version` NULL, even with PAWL_OK, if the files do not match the seal. */
enum pawl_status versions_read(struct recipe_call *recipe, const struct version_entry *entry,
                               struct pawl_set **version);
bool versions_is_name(const char *name);
void versions_free(struct version_list *list);
/* Deletes all but the newest `kept` versions, drafts whose publisher has gone, and the records of
 * hosts that have been silent since before the versions that it deletes. False if it left
 * a version or a draft for the next publisher. This thread's message is left as it was. */
bool versions_clear(struct recipe_call *recipe, size_t kept);
