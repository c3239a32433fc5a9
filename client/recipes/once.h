/* client/recipes/once.h: what the pawl command needs of a job beyond pawl_once.h. */
#pragma once

#include <pawl.h>

/* PAWL_INVALID unless the path and the key, which may be NULL, can name a job's nodes. */
enum pawl_status once_check_names(const char *path, const char *key);
