/* One side of a connection: a socket that never blocks, and its two buffers. Each function is true
 * if it got something done. */
#pragma once

#include "base/bytes.h"
#include "base/loop.h"

/* A reader stops at this much, and a writer's source waits while this much is unsent. */
enum { STREAM_BUFFER = 128 << 10 };

typedef struct {
    Watch watch;
    Buffer in, out;
    /* Under TLS, `in` and `out` are plain text, and the `wire_` members are the socket's. */
    struct ssl_st *tls;
    Buffer wire_in, wire_out;
    bool wire_ended;
    bool readable, writable; /* as far as is known; the loop sets them again */
    bool ended;              /* the peer sends no more */
    bool shut;               /* we send no more */
    bool broken;             /* it ended in an error */
    bool curt;               /* we end TLS without its closing alert */
    uint64_t received;
    struct {
        Timer tick;              /* runs while the stream wakes only for batches */
        int64_t last;            /* when it last read */
        uint64_t began, at_tick; /* `received` after the last pause, and at the last tick */
    } bulk;
    void (*wake)(void *owner);
    void *owner;
} Stream;

/* Takes the descriptor, also on failure. */
MUST_USE bool stream_open(Stream *stream, int fd, void (*wake)(void *), void *owner);
/* For a process with no loop: over a socket that blocks, so each function waits. */
Stream stream_waiting(int fd);
/* With `abruptly`, the peer sees a reset, unless that would lose bytes on their way to it. */
void stream_close(Stream *stream, bool abruptly);

bool stream_fill(Stream *stream);
bool stream_flush(Stream *stream);
/* Forgets the input that comes before `rest`, which is its end. */
void stream_consume(Stream *stream, Bytes rest);
size_t stream_unsent(const Stream *stream);
/* Under TLS, reads the socket without decrypting. */
bool stream_read_wire(Stream *stream);
bool stream_has_room(const Stream *stream);
/* Ends our direction, once everything is sent. */
bool stream_finish(Stream *stream);
/* Moves bytes unread and unchanged, in the kernel where it can, and passes the end on. Not under
 * TLS. */
bool stream_relay(Stream *from, Stream *to);
/* Gives back the memory of empty buffers. */
void stream_rest(Stream *stream);
