/* gateways/zookeeper/core/words.h: the four-letter words, which health checks and some clients send
 * in place of a connect request. Programs parse the answers, so each keeps ZooKeeper's layout. */
#pragma once

#include "gateways/zookeeper/core/base/outlet.h"

#define ZK_WORDS "conf, envi, isro, mntr, ruok, srvr and stat"

/* NULL if those four bytes are no word that is served. */
const struct zk_word *zk_word_find(struct bytes letters);
/* If so, the answer needs each connection's line from zk_word_add_client. */
bool zk_word_lists_clients(const struct zk_word *word);
void zk_word_add_client(struct buffer *clients, const struct zk_outlet *outlet, size_t outstanding);
void zk_word_answer(const struct zk_word *word, const struct zk_context *context,
                    struct text clients, struct buffer *out);
