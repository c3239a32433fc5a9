#include "handles/access/acl_name.h"

#include "common/api/validate.h"

struct text acl_name_file(struct text name)
{
    const char *plus = name.size > 0 ? memchr(name.data, '+', name.size) : NULL;
    return plus != NULL ? (struct text){name.data, (size_t)(plus - name.data)} : name;
}

struct text acl_name_grants(struct text name)
{
    return bytes_text(bytes_after(text_bytes(name), acl_name_file(name).size));
}

struct text acl_name_take_grant(struct text *grants)
{
    struct text rest = bytes_text(bytes_after(text_bytes(*grants), 1));
    *grants = acl_name_grants(rest);
    return acl_name_file(rest);
}

bool acl_name_is_valid(struct text name)
{
    if (name.size > ACL_NAME_MAX_BYTES || !name_is_valid(acl_name_file(name))) return false;
    for (struct text grants = acl_name_grants(name), former = {0}; grants.size > 0;) {
        struct text principal = acl_name_take_grant(&grants);
        if (!name_is_valid(principal) ||
            bytes_compare(text_bytes(former), text_bytes(principal)) >= 0)
            return false;
        former = principal;
    }
    return true;
}

void acl_name_append_grant(struct buffer *out, struct text principal)
{
    buffer_append(out, "+", 1);
    buffer_append(out, principal.data, principal.size);
}

void acl_name_with_grant(struct buffer *out, struct text name, struct text principal, bool granted)
{
    buffer_append(out, name.data, acl_name_file(name).size);
    bool is_due = granted;
    for (struct text grants = acl_name_grants(name); grants.size > 0;) {
        struct text other = acl_name_take_grant(&grants);
        int order = bytes_compare(text_bytes(other), text_bytes(principal));
        if (is_due && order >= 0) {
            acl_name_append_grant(out, principal);
            is_due = false;
        }
        if (order != 0) acl_name_append_grant(out, other);
    }
    if (is_due) acl_name_append_grant(out, principal);
}
