/* What every row of the method tables must satisfy, so that a new method cannot be half added. */
#include "common/wire/methods.h"

#include <criterion/criterion.h>

#define AT(member) offsetof(struct request, member)

Test(methods, each_has_schemas_and_a_name_of_its_own)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        cr_assert_gt(methods[method].name.size, 0, "method %u has no row in common/api", method);
        const char *name = methods[method].name.data;
        cr_assert_eq(method_schemas[method].parameters.form, SCHEMA_CLOSED,
                     "%s has no row in common/wire", name);
        cr_assert_gt(method_schemas[method].result.field_count, 0, "%s", name);
        for (enum method other = 0; other < method; other++)
            cr_assert_not(text_equal(methods[other].name, methods[method].name), "%s", name);
    }
}

/* The client encodes a request when it is made, and puts these four in front when it is sent. */
Test(methods, changes_and_reads_start_with_the_session_and_its_numbers)
{
    const size_t first[] = {AT(session), AT(epoch), AT(number), AT(confirmed)};
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        if (methods[method].class != CLASS_CHANGE && methods[method].class != CLASS_READ) continue;
        const struct schema *schema = &method_schemas[method].parameters;
        cr_assert_geq(schema->field_count, COUNT_OF(first), "%s", methods[method].name.data);
        for (size_t i = 0; i < COUNT_OF(first); i++)
            cr_assert_eq(schema->fields[i].offset, first[i], "%s", methods[method].name.data);
    }
}

/* The master keeps any other waiting read in as many bytes as its frame had. A decoded array is
 * larger. */
Test(methods, only_the_read_of_several_things_takes_more_than_plain_values)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        if (method == METHOD_READ) continue;
        const struct schema *schema = &method_schemas[method].parameters;
        for (size_t i = 0; methods[method].class == CLASS_READ && i < schema->field_count; i++)
            cr_assert_lt(schema->fields[i].type, FIELD_STRUCT, "%s", methods[method].name.data);
    }
}

Test(methods, traits_agree_with_the_parameters)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        const struct method_info *info = &methods[method];
        cr_assert(info->flags == 0 || METHOD_TAKES(method, flags), "%s", info->name.data);
        cr_assert_eq(info->version_2_flags & ~info->flags, 0, "%s", info->name.data);
        cr_assert_eq(info->paged, METHOD_TAKES(method, page_limit), "%s", info->name.data);
    }
}

/* The state machine assumes that paths are valid. */
Test(methods, whichever_takes_a_path_refuses_a_bad_one)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        if (!METHOD_TAKES(method, path)) continue;
        struct request request = {method, .handle = method == METHOD_OPEN, .path = TEXT("/a//b")};
        struct refusal refusal;
        cr_assert_eq(request_validate(&request, &refusal), PAWL_INVALID, "%s",
                     methods[method].name.data);
        cr_assert_not_null(strstr(refusal.message, "/a//b"), "%s: %s", methods[method].name.data,
                           refusal.message);
    }
}
