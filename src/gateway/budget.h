/* What each [[http]] table's host may still be sent in this run. */
#pragma once

#include "gateway/gateway.h"

typedef struct {
    uint64_t requests, bytes;
    uint64_t head_bytes; /* these count as bytes too, past the run's first 4 KiB of them */
} Cost;

/* Spends it from every table about this host, or fails with the reason and spends nothing. */
MUST_USE bool budget_spend(const Destination *to, Cost cost);
void budget_refund(const Destination *to, Cost cost);
