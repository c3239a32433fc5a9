/* common/api/path.h: the rules for paths. A path is UTF-8, absolute, at most PAWL_MAX_PATH bytes,
 * and has no control character and no empty, "." or ".." part. The root is "/". Apart from
 * path_problem, these take valid paths and return views into them. */
#pragma once

#include "common/base/bytes.h"

/* What is wrong with it, as a phrase that follows "the path"; NULL if nothing is. With `prefix`, it
 * is the start of a sequential name: it may end in "/", and needs room for the digits. */
const char *path_problem(struct text path, bool prefix);
/* The same for a prefix that needs room for that many digits; zero for a whole path. */
const char *path_problem_before_digits(struct text path, size_t digits);
/* The root is its own parent. */
struct text path_parent(struct text path);
/* Its last part; empty for the root. */
struct text path_name(struct text path);
/* Whether it is `ancestor` or lies beneath it. */
bool path_is_within(struct text path, struct text ancestor);

#define SEQUENTIAL_DIGITS 20
#define SHORT_SEQUENTIAL_DIGITS 10
/* Only an administrator may raise a directory's next number past this, so that nobody else can use
 * up the numbers that ZooKeeper's clients can read. */
#define MAX_ORDINARY_COUNTER 1000000000

/* How many digits a create with these flags appends to its path. */
size_t path_digits_for(uint32_t flags);
