/* handles/operations/listing.h: pages of nodes and of claims. A page ends at a limit on its
 * entries, on its bytes, or on the entries passed over, so its work is bounded even if the caller
 * may see none of them. The caller has checked the right to read the top of the listing. */
#pragma once

#include "handles/history/view.h"
#include "handles/operations/read.h"

enum pawl_status listing_of_nodes(const struct read *read, const struct view *view,
                                  const struct node *top);
enum pawl_status listing_of_claims(const struct read *read);
