#include "common/net/subject.h"

#include "common/base/memory.h"

/* NULL for an attribute that is written as its number. */
static const char *keyword_of(const ASN1_OBJECT *attribute)
{
    static const struct {
        int number;
        const char *keyword;
    } keywords[] = {
        {NID_commonName, "CN"},        {NID_countryName, "C"},
        {NID_localityName, "L"},       {NID_stateOrProvinceName, "ST"},
        {NID_organizationName, "O"},   {NID_organizationalUnitName, "OU"},
        {NID_streetAddress, "STREET"}, {NID_domainComponent, "DC"},
        {NID_userId, "UID"},
    };
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (keywords[i].number == OBJ_obj2nid(attribute)) return keywords[i].keyword;
    }
    return NULL;
}

static bool is_blank(unsigned char letter)
{
    return letter == ' ' || letter == '\r';
}

static void write_escaped(struct buffer *out, const unsigned char *value, int size)
{
    int first = 0;
    int end = size;
    while (first < size && is_blank(value[first])) first++;
    while (end > first && is_blank(value[end - 1])) end--;
    for (int i = 0; i < size; i++) {
        if (value[i] == '\0')
            buffer_format(out, "\\00");
        else if (i < first || i >= end || strchr(",=+<>#;\"\\", value[i]) != NULL)
            buffer_format(out, "\\%c", value[i]);
        else
            buffer_append(out, &value[i], 1);
    }
}

static void write_encoded(struct buffer *out, const ASN1_STRING *value)
{
    unsigned char *encoded = NULL;
    int size = i2d_ASN1_PRINTABLE(value, &encoded);
    buffer_format(out, "#");
    for (int i = 0; i < size; i++) buffer_format(out, "%02x", encoded[i]);
    OPENSSL_free(encoded);
}

static void write_attribute(struct buffer *out, const X509_NAME_ENTRY *entry)
{
    const ASN1_OBJECT *attribute = X509_NAME_ENTRY_get_object(entry);
    const ASN1_STRING *value = X509_NAME_ENTRY_get_data(entry);
    const char *keyword = keyword_of(attribute);
    char number[256] = "";
    if (keyword == NULL) OBJ_obj2txt(number, sizeof number, attribute, 1);
    buffer_format(out, "%s=", keyword != NULL ? keyword : number);
    unsigned char *utf8 = NULL;
    int size = keyword != NULL ? ASN1_STRING_to_UTF8(&utf8, value) : -1;
    if (size >= 0)
        write_escaped(out, utf8, size);
    else
        write_encoded(out, value);
    OPENSSL_free(utf8);
}

static int set_at(const X509_NAME *name, int index)
{
    return X509_NAME_ENTRY_set(X509_NAME_get_entry(name, index));
}

/* The sets of attributes go from last to first, and the members of each in their own order. */
void subject_write(struct buffer *out, const X509 *certificate)
{
    const X509_NAME *name = X509_get_subject_name(certificate);
    for (int end = X509_NAME_entry_count(name); end > 0;) {
        int first = end - 1;
        while (first > 0 && set_at(name, first - 1) == set_at(name, first)) first--;
        for (int i = first; i < end; i++) {
            if (i > first) buffer_format(out, "+");
            write_attribute(out, X509_NAME_get_entry(name, i));
        }
        if (first > 0) buffer_format(out, ",");
        end = first;
    }
}
