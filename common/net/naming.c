#include "common/net/naming.h"

#include "common/api/validate.h"

#include <string.h>
#include <strings.h>

struct naming naming_of(const char *authority, const char *principal_uri)
{
    return (struct naming){authority != NULL && strcasecmp(authority, NAMING_EXTERNAL) == 0,
                           principal_uri};
}

const char *naming_check_authority(const char *value)
{
    if (strcasecmp(value, "pawl") == 0 || strcasecmp(value, NAMING_EXTERNAL) == 0) return NULL;
    return "expected \"pawl\" for the cell's own CA, or \"" NAMING_EXTERNAL "\"";
}

/* Without the last separator, spiffe://example.org would also match spiffe://example.org.uk. */
const char *naming_check_prefix(const char *value)
{
    size_t size = strlen(value);
    bool is_plain = true;
    for (size_t i = 0; i < size; i++)
        is_plain &= value[i] > ' ' && value[i] <= '~' && strchr("\"'#;", value[i]) == NULL;
    if (is_plain && strchr(value, ':') != NULL && strchr("/:", value[size - 1]) != NULL)
        return NULL;
    return "expected the start of a URI, ending in '/' or ':', as in spiffe://example.org/";
}

bool naming_read_uri(const char *prefix, struct text uri, struct identity *identity)
{
    if (!bytes_start_with(text_bytes(uri), text_bytes(text_of(prefix)))) return false;
    struct bytes rest = bytes_after(text_bytes(uri), strlen(prefix));
    char name[sizeof identity->name] = "";
    if (rest.size >= sizeof name) return false;
    for (size_t i = 0; i < rest.size; i++) {
        if (rest.data[i] == '@') return false;
        name[i] = (char)(rest.data[i] == '/' ? '@' : rest.data[i]);
    }
    if (!name_is_valid((struct text){name, rest.size})) return false;
    memcpy(identity->name, name, sizeof name);
    return true;
}
