/* After its name a receipt has one byte, which is 1 for a failure, and the failure or the result.
 */
#include "cell/core/machine/receipts.h"

#include "common/api/carried.h"
#include "common/base/hash.h"
#include "common/base/sha1.h"

#include <endian.h>

struct receipt_name receipt_name_of(const struct request *request)
{
    struct receipt_name name;
    uint8_t hash[SHA1_SIZE];
    sha1(request->carried.key, hash);
    memcpy(name.key, hash, sizeof name.key);

    struct request plain = *request;
    plain.session = plain.epoch = plain.number = plain.confirmed = 0;
    plain.carried = (struct carried){0};
    plain.flags &= ~(uint32_t)PAWL_TRY; /* A retry may have less time left to wait. */
    struct buffer encoded = {0};
    request_write(&encoded, 0, &plain);
    uint64_t checksum = htobe64(hash_checksum(buffer_bytes(&encoded)));
    buffer_free(&encoded);
    memcpy(name.request, &checksum, sizeof name.request);
    return name;
}

enum pawl_status receipts_find(const struct session *session, const struct receipt_name *name,
                               struct bytes *outcome, struct refusal *refusal)
{
    *outcome = (struct bytes){0};
    for (struct bytes rest = result_cache_kept(&session->results); rest.size > 0;) {
        struct bytes receipt = result_cache_take_first(&rest);
        if (!bytes_start_with(receipt, bytes_of(name->key, sizeof name->key))) continue;
        if (!bytes_start_with(receipt, bytes_of(name, sizeof *name)))
            return refuse(refusal, PAWL_KEY_REUSED,
                          "the session has used that key for another request: use a new one");
        *outcome = bytes_after(receipt, sizeof *name);
        break;
    }
    return PAWL_OK;
}

enum pawl_status receipt_read(struct decoder *decoder, struct bytes outcome, enum method method,
                              struct result *result, struct refusal *refusal)
{
    struct bytes body = bytes_after(outcome, 1);
    if (outcome.data[0] == 0 && decoder_read(decoder, body, &method_schemas[method].result, result))
        return PAWL_OK;
    if (outcome.data[0] == 1 && decoder_read(decoder, body, &failure_schema, &refusal->failure) &&
        refusal->failure.status != PAWL_OK)
        return refusal->failure.status;
    return refuse(refusal, PAWL_OUTCOME_UNKNOWN, "the answer kept for that key cannot be read");
}

bool outcome_is_to_wait(const struct request *request, const struct result *result)
{
    if (request->method == METHOD_LOCK) return result->token == 0;
    if (request->method != METHOD_TRANSACT || !request->carried.provisional) return false;
    operation_array then = request->transact.then;
    return result->succeeded && then.count == 1 && then.items[0].type == PAWL_DO_TAKE &&
           result->nodes.items[0].stat.instance == 0;
}

void receipts_add(struct sessions *sessions, struct session *session,
                  const struct receipt_name *name, const struct request *request,
                  const struct result *result, const struct failure *failure)
{
    if (failure == NULL && outcome_is_to_wait(request, result)) return;
    struct buffer receipt = {0};
    buffer_append(&receipt, name, sizeof *name);
    buffer_append(&receipt, &(uint8_t){failure != NULL}, 1);
    if (failure != NULL)
        codec_encode(&receipt, &failure_schema, failure);
    else
        codec_encode(&receipt, &method_schemas[request->method].result, result);
    sessions_record(sessions, session, buffer_bytes(&receipt));
    buffer_free(&receipt);

    const struct result_cache *kept = &session->results;
    while (kept->applied - kept->confirmed > KEPT_KEYS ||
           result_cache_kept(kept).size > KEPT_KEY_BYTES)
        sessions_confirm(sessions, session, kept->confirmed + 1);
}
