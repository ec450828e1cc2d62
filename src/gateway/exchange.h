/* One request and its response, whichever version of HTTP carries them. */
#pragma once

#include "format/http.h"
#include "gateway/connection.h"

typedef struct {
    Connection *connection;
    char *method;
    char *label;      /* "METHOD /path", without the query, for reports */
    unsigned refusal; /* the status to answer with, once it is refused */
    char *refusal_text;
} Exchange;

/* Judges the request, and edits it for the server. False if it is refused. */
MUST_USE bool exchange_begin(Exchange *exchange, Connection *connection, HttpHead *request);
/* Reports it as blocked, and is false. */
bool exchange_refuse(Exchange *exchange, unsigned status, const char *reason);
/* The head of the answer to a refused request; refusal_text is its body. */
HttpHead exchange_refusal(const Exchange *exchange);
/* Leaves it zeroed. */
void exchange_end(Exchange *exchange);
