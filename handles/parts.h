/* handles/parts.h: the parts that make up the module, from the lowest up. Only handles.c and
 * check.c include this. A part holds pointers to the lower parts that it uses, and knows no higher
 * one. */
#pragma once

#include "handles/handles.h"
#include "handles/history/edit_index.h"
#include "handles/operations/result_storage.h"
#include "handles/records/records.h"

struct handles {
    struct unsaved unsaved;

    struct budget budget;
    struct accounts accounts;
    struct acls acls;

    struct tree tree;
    struct lapses lapses;

    struct history history;
    struct edit_index index;
    struct trail trail;

    struct handle_table table;
    struct outbox outbox;
    struct delays delays;
    struct locks locks;

    struct result_storage storage;

    struct archive archive;
    struct records records;
};
