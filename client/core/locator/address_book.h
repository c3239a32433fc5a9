/* client/core/locator/address_book.h: the addresses at which the cell may be found, and how each
 * has behaved. Those of client.conf are kept for good, since a name can come to mean another host.
 * The rest follow the membership. */
#pragma once

#include "client/core/base/call.h"
#include "client/core/locator/known_cell.h"

struct replica_address {
    char *text;
    bool configured;
    uint32_t listed_as;      /* The member whose own address this is, or zero. */
    uint32_t replica;        /* Who last answered here, or zero. */
    struct contact *contact; /* The link to it, if there is one: see contacts.h. */

    bool answers;             /* It has given a view since it last failed. */
    uint32_t failures;        /* In a row. An answer to hello alone does not end the run. */
    uint32_t timeouts;        /* Those of them in which it may only have been busy. */
    uint64_t retry_ms;        /* It is not dialled before this. */
    char *reason;             /* Why it last failed. */
    enum pawl_status refusal; /* PAWL_OK unless that was a refusal, as of a certificate. */
};

struct address_book {
    struct replica_address *items[CLIENT_MAX_ADDRESSES];
    size_t count;
    size_t next; /* Modulo `count`, the one that a search tries next. */
};

void address_book_free(struct address_book *book);
/* Finds or adds it. NULL if the book is full or the text is not printable. */
struct replica_address *address_book_add(struct address_book *book, struct text text);
/* Drops the addresses that are not a member's, configured or in use. */
void address_book_prune(struct address_book *book, member_array members);
/* The most promising address of the master, or of its heir; NULL if none is known. */
struct replica_address *address_book_master(const struct address_book *book,
                                            const struct known_cell *cell);
struct replica_address *address_book_heir(const struct address_book *book,
                                          const struct known_cell *cell);
/* Moves the search's cursor to it, if it is configured or has ever answered. It takes NULL. */
void address_book_prefer(struct address_book *book, const struct replica_address *address);
/* Whether some address is no member's own, and so may be another way to any of them. */
bool address_book_has_alias(const struct address_book *book);
size_t address_book_count_refusals(const struct address_book *book);
/* Why no master has been reached: a replica's refusal, or else PAWL_NOT_SENT. */
void address_book_explain(const struct address_book *book, size_t cell_size,
                          struct refusal *refusal);

/* Whether it was configured or has answered. An address that only replicas have named may lead
 * nowhere from here, as when the client is outside their network. */
bool replica_address_is_proven(const struct replica_address *address);
