#include "common/api/carried.h"

#include "common/base/hash.h"

uint64_t carried_handle(struct text path)
{
    return hash_checksum(text_bytes(path)) >> 1 | 1;
}

enum pawl_status validate_carried(const struct request *request, uint32_t cell_version,
                                  struct refusal *refusal)
{
    (void)cell_version;
    const struct carried *carried = &request->carried;
    if (carried->session == 0 || carried->secret.size != PAWL_SECRET_SIZE)
        return refuse(refusal, PAWL_INVALID, "give a carried session's id and its %d-byte secret",
                      PAWL_SECRET_SIZE);
    if (carried->key.size > MAX_KEY_BYTES)
        return refuse(refusal, PAWL_INVALID, "a key is at most %d bytes", MAX_KEY_BYTES);
    if (request->handle != 0)
        return refuse(refusal, PAWL_INVALID, "a carried request goes by path: give no handle");
    return PAWL_OK;
}

enum pawl_status validate_carried_path(const struct request *request, uint32_t cell_version,
                                       struct refusal *refusal)
{
    RETURN_IF_FAILED(validate_path(request, cell_version, refusal));
    return validate_carried(request, cell_version, refusal);
}

enum pawl_status validate_begin(const struct request *request, uint32_t cell_version,
                                struct refusal *refusal)
{
    if (request->carried.secret.size != PAWL_SECRET_SIZE)
        return refuse(refusal, PAWL_INVALID, "a session's secret is %d random bytes",
                      PAWL_SECRET_SIZE);
    struct request creation = {.create_session = {.nonce = request->carried.secret,
                                                  .lease_ms = request->begin.lease_ms,
                                                  .origin = request->begin.origin}};
    return validate_create_session(&creation, cell_version, refusal);
}

enum pawl_status validate_lock(const struct request *request, uint32_t cell_version,
                               struct refusal *refusal)
{
    RETURN_IF_FAILED(validate_carried_path(request, cell_version, refusal));
    struct request open = {
        .handle = 1, .path = request->path, .open.lock_delay_ms = request->acquire.lock_delay_ms};
    RETURN_IF_FAILED(validate_open(&open, cell_version, refusal));
    return validate_acquire(request, cell_version, refusal);
}
