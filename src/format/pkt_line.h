/* git's pkt-line framing, and the commands at the start of a push (gitprotocol-pack). */
#pragma once

#include "base/text.h"
#include "format/parsed.h"

typedef struct {
    const char *ref;
    bool deletes;
} PushCommand;

typedef struct {
    LIST(PushCommand) commands;
    bool side_band, wants_report;
} Push;

/* `body` is all of the request so far. Done at the flush that ends the commands. */
MUST_USE Parsed push_parse(Bytes body, Push *out);
/* The server's answer that refuses every command, each for the reason at the same index. */
void push_write_refusal(const Push *push, Texts reasons, Buffer *out);
