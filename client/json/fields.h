/* client/json/fields.h: where an object's fields go: into a json_t as with json.h, or straight into
 * the compact text that jansson would make of it. Text costs no allocation for each field, which
 * would be about a quarter of the cost of a read over HTTP. Keys are written as they are, and must
 * differ. */
#pragma once

#include "client/json/json.h"

/* Set one of the first two. */
struct json_fields {
    json_t *object;
    struct buffer *text;
    bool has_begun;
};

void fields_number(struct json_fields *fields, const char *key, uint64_t number);
void fields_span(struct json_fields *fields, const char *key, struct text text);
void fields_flag(struct json_fields *fields, const char *key, bool flag);
void fields_value(struct json_fields *fields, struct bytes contents);
/* Only for text, which must have a field by then. */
void fields_end(struct json_fields *fields);
