/* handles/operations/listing.h: pages of nodes and of claims. A page ends at a limit on its
 * entries, its bytes or the entries passed over. Each fills the module's rows and text, which must
 * start empty. */
#pragma once

#include "handles/history/view.h"

enum pawl_status listing_of_nodes(struct handles *handles, const struct view *view,
                                  const struct node *top, const struct request *request,
                                  struct result *result, struct refusal *refusal);
enum pawl_status listing_of_claims(struct handles *handles, struct text principal,
                                   const struct request *request, struct result *result,
                                   struct refusal *refusal);
