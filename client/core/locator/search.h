/* client/core/locator/search.h: chooses which replicas to ask while there is no master, or the
 * master is late. It dials the last master that was named and one other replica, and then one more
 * at growing intervals until a follower names a master. Each replica that it reaches holds a
 * locate, and so tells of a new master at once. */
#pragma once

#include "client/core/locator/contacts.h"

struct master_search {
    const struct known_cell *cell;
    struct address_book *book;
    struct contacts *contacts;
    size_t width;         /* How many replicas are asked at once, besides the named master. */
    uint64_t widened_ms;  /* When that last grew. */
    uint64_t first_epoch; /* The newest that was known when the search began. */
};

void master_search_begin(struct master_search *search);
void master_search_ask_all(struct master_search *search);
/* `idle` says that no caller is waiting. Returns when it is next needed. */
uint64_t master_search_step(struct master_search *search, bool idle);
