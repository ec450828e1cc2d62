#include "gateway/scrub.h"

#include <stdlib.h>
#include <string.h>

/* Fewer matching bytes are mostly chance, and keeping them back would stall a stream. */
enum { TELLING_BYTES = 3, SHORTEST_SECRET = 6 };

struct ScrubPair {
    ScrubPair *next;
    size_t size;
    size_t common; /* the start that both share, which is no secret */
    char text[];   /* the secret, then its stand-in */
};

void scrubber_add(Scrubber *scrubber, const char *secret, const char *stand_in) {
    size_t size = strlen(secret), known = strlen(stand_in);
    if (size < SHORTEST_SECRET)
        return;
    ScrubPair *pair = allocate(sizeof *pair + 2 * size);
    *pair = (ScrubPair){scrubber->pairs, size, 0};
    for (size_t i = 0; i < size; i++) {
        pair->text[i] = secret[i];
        pair->text[size + i] = (char)(i < known ? stand_in[i] : 'x');
        pair->common += pair->common == i && pair->text[i] == pair->text[size + i];
    }
    scrubber->pairs = pair;
}

void scrubber_free(Scrubber *scrubber) {
    for (ScrubPair *pair; (pair = scrubber->pairs); free(pair))
        scrubber->pairs = pair->next;
    buffer_free(&scrubber->window);
}

static void replace_all(const Scrubber *scrubber, uint8_t *data, size_t size) {
    for (const ScrubPair *pair = scrubber->pairs; pair; pair = pair->next)
        for (uint8_t *at = data;
             (at = memmem(at, size - (size_t)(at - data), pair->text, pair->size));
             at += pair->size)
            memcpy(at, pair->text + pair->size, pair->size);
}

/* The length of the longest end of the data that is a start of the secret. */
static size_t open_match(const ScrubPair *pair, Bytes data) {
    size_t size = pair->size - 1 < data.size ? pair->size - 1 : data.size;
    while (size && (data.data[data.size - size] != (uint8_t)pair->text[0] ||
                    memcmp(data.data + data.size - size, pair->text, size) != 0))
        size--;
    return size;
}

Bytes scrubber_pass(Scrubber *scrubber, Bytes data, bool last) {
    Buffer *window = &scrubber->window;
    if (!scrubber->pairs)
        return data;
    size_t open = 0, kept = 0;
    for (const ScrubPair *pair = scrubber->pairs; pair; pair = pair->next)
        if (open_match(pair, buffer_bytes(window)) > open)
            open = open_match(pair, buffer_bytes(window));
    size_t dropped =
        window->size - open < scrubber->passed ? window->size - open : scrubber->passed;
    size_t from = scrubber->passed - dropped;
    buffer_drop(window, dropped);
    buffer_add(window, data);
    replace_all(scrubber, buffer_reserve(window, 0) - window->size, window->size);
    for (const ScrubPair *pair = scrubber->pairs; pair && !last; pair = pair->next) {
        size_t match = open_match(pair, buffer_bytes(window));
        if (match >= TELLING_BYTES && match > pair->common + kept)
            kept = match - pair->common;
    }
    scrubber->passed = window->size - kept > from ? window->size - kept : from;
    return bytes_at(buffer_bytes(window).data + from, scrubber->passed - from);
}

const char *scrubber_text(const Scrubber *scrubber, const char *text) {
    if (!scrubber->pairs)
        return text;
    char *copy = text_copy(text);
    replace_all(scrubber, (uint8_t *)copy, strlen(copy));
    return copy;
}
