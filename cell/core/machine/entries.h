/* cell/core/machine/entries.h: the format of a batch, the value in a slot of the log. It is the
 * master's wall clock as a MessagePack uint64, and then entries. A client's change is its request,
 * byte for byte; each of the master's own decisions is a notification. What is read borrows from
 * the batch and the decoder. */
#pragma once

#include "common/wire/methods.h"
#include "handles/handles.h"
#include "sessions/sessions.h"

/* Beside each type are the fields of `struct entry` that it uses. */
enum entry_type {
    ENTRY_CREATE,    /* terms */
    ENTRY_CONFIRM,   /* session, number */
    ENTRY_EXPIRE,    /* session */
    ENTRY_SWEEP,     /* session, budget */
    ENTRY_END_DELAY, /* path, token */
    ENTRY_BUDGET,    /* voters: what each can hold. */
    ENTRY_RESUME,    /* session, tenancy, and of terms the secret, origin and lease. */
    ENTRY_LAPSE,     /* path, token */
    ENTRY_GO_ON,     /* path */
    ENTRY_BACKUP,    /* stored_ms */
    ENTRY_CHANGE,    /* request */
};

struct entry {
    enum entry_type type;
    struct session_terms terms;
    uint64_t session;
    uint64_t number;  /* The client has the results up to this. */
    uint32_t budget;  /* The most handles and nodes to sweep. */
    struct text path; /* Of the lock or node; empty for the freeze that follows a restore. */
    uint64_t token;   /* Of the expired grant whose lock-delay is over; or the lapse's stamp. */
    uint64_t tenancy;
    uint64_t stored_ms; /* When a client said that it had stored a backup, since 1970. */
    voter_budget_array voters;
    struct request request;
};

/* Begins a batch in an empty buffer; and, once it is known, sets its time. */
void entries_begin(struct buffer *batch);
void entries_set_time(struct buffer *batch, uint64_t time_ms);
/* Any but a change, whose frame is simply appended. */
void entries_write(struct buffer *batch, const struct entry *entry);

/* The lowest cell version whose replicas can all read the entry. */
uint32_t entries_least_version(const struct entry *entry);

/* Each takes what it reads off the front of `rest`, and is false if that is malformed. */
bool entries_read_time(struct bytes *rest, uint64_t *time_ms);
bool entries_read(struct decoder *decoder, struct bytes *rest, struct entry *entry);
