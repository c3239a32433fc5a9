#include "common/api/path.h"

#include <pawl_types.h>

static const char *part_problem(struct text part)
{
    if (part.size == 0) return "has an empty part: remove the doubled or trailing \"/\"";
    if (text_equal(part, TEXT(".")) || text_equal(part, TEXT("..")))
        return "has a \".\" or \"..\" part: write it out in full";
    return NULL;
}

const char *path_problem(struct text path, bool prefix)
{
    return path_problem_before_digits(path, prefix ? SEQUENTIAL_DIGITS : 0);
}

size_t path_digits_for(uint32_t flags)
{
    if ((flags & PAWL_SEQUENTIAL) == 0) return 0;
    return (flags & PAWL_TEN_DIGITS) != 0 ? SHORT_SEQUENTIAL_DIGITS : SEQUENTIAL_DIGITS;
}

const char *path_problem_before_digits(struct text path, size_t digits)
{
    if (path.size == 0 || path.data[0] != '/') return "is not absolute: start it with \"/\"";
    if (path.size + digits > PAWL_MAX_PATH)
        return "is over the limit of 1024 bytes: use a shorter one";
    if (!text_is_printable(path)) return "has a control character or is not UTF-8: remove it";
    size_t start = 1;
    for (size_t i = 1; i < path.size; i++) {
        if (path.data[i] != '/') continue;
        const char *problem = part_problem((struct text){path.data + start, i - start});
        if (problem != NULL) return problem;
        start = i + 1;
    }
    if (digits > 0 || path.size == 1) return NULL;
    return part_problem((struct text){path.data + start, path.size - start});
}

struct text path_name(struct text path)
{
    const char *name = (const char *)memrchr(path.data, '/', path.size) + 1;
    return (struct text){name, path.size - (size_t)(name - path.data)};
}

struct text path_parent(struct text path)
{
    size_t size = path.size - path_name(path).size - 1;
    return (struct text){path.data, size > 0 ? size : 1};
}

bool path_is_within(struct text path, struct text ancestor)
{
    if (!bytes_start_with(text_bytes(path), text_bytes(ancestor))) return false;
    return ancestor.size == 1 || path.size == ancestor.size || path.data[ancestor.size] == '/';
}
