/* Replaces a secret that a reply echoes, as the reply streams past. The stand-in is cut or padded
 * to the secret's length, so that no length in the reply changes. */
#pragma once

#include "base/text.h"

typedef struct ScrubPair ScrubPair;

/* Zero is the scrubber that changes nothing. */
typedef struct {
    ScrubPair *pairs;
    Buffer window; /* the end of what has come, while it may be the start of a secret */
    size_t passed; /* of the window */
} Scrubber;

void scrubber_add(Scrubber *scrubber, const char *secret, const char *stand_in);
void scrubber_free(Scrubber *scrubber);

/* Gives what may go on, valid until the next call. Unless this is the `last` piece, bytes that
 * look like the start of a secret are kept back. */
Bytes scrubber_pass(Scrubber *scrubber, Bytes data, bool last);
const char *scrubber_text(const Scrubber *scrubber, const char *text);
