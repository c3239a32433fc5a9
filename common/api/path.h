/* common/api/path.h: the rules for paths. A path is UTF-8, absolute, at most PAWL_MAX_PATH bytes,
 * and has no control character and no empty, "." or ".." part. The root is "/". Apart from
 * path_problem, these take valid paths and return views into them. */
#pragma once

#include "common/base/bytes.h"

/* What is wrong with it, as a phrase that follows "the path"; NULL if nothing is. With `prefix`, it
 * is the start of a sequential name: it may end in "/", and needs room for the digits. */
const char *path_problem(struct text path, bool prefix);
/* The root is its own parent. */
struct text path_parent(struct text path);
/* Its last part; empty for the root. */
struct text path_name(struct text path);
/* Whether it is `ancestor` or lies beneath it. */
bool path_is_within(struct text path, struct text ancestor);

#define SEQUENTIAL_DIGITS 20
