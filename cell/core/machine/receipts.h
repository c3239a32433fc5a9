/* cell/core/machine/receipts.h: the outcomes that a carried session keeps of its changes that had a
 * key. It has no numbered changes, so they are the entries of its result cache, and are stored,
 * counted and forgotten as those are. */
#pragma once

#include "common/wire/methods.h"
#include "sessions/sessions.h"

/* What a receipt begins with: hashes of the key, and of the rest of the request. */
struct receipt_name {
    uint8_t key[16];
    uint8_t request[8];
};

struct receipt_name receipt_name_of(const struct request *request);
/* `outcome` is empty if the key is unused. Refuses a key that another request has used. */
enum pawl_status receipts_find(const struct session *session, const struct receipt_name *name,
                               struct bytes *outcome, struct refusal *refusal);
/* Fills in the result or the refusal, which borrow from the decoder and the outcome. */
enum pawl_status receipt_read(struct decoder *decoder, struct bytes outcome, enum method method,
                              struct result *result, struct refusal *refusal);
/* Whether it only says that a lock was queued, or that a provisional take found no item. */
bool outcome_is_to_wait(const struct request *request, const struct result *result);
/* Keeps the failure, or with NULL the result, unless that is to wait.
 * Forgets the oldest receipts that are beyond the limits. */
void receipts_add(struct sessions *sessions, struct session *session,
                  const struct receipt_name *name, const struct request *request,
                  const struct result *result, const struct failure *failure);
