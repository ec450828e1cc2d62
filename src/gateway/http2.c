/* The stage that relays HTTP/2: each stream of the client's is paired with one to the server. A
 * window is opened again only for bytes that have gone on, so a slow reader slows the sender. */
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "gateway/exchange.h"

enum { CLIENT, SERVER, SIDES };
enum { STREAMS_MAX = 128, STREAM_WINDOW = 1 << 20, CONNECTION_WINDOW = 16 << 20, IDLE_MS = 300000 };
/* A stream that the client has cancelled stays paired until the server has room to hear of it. */
enum { PAIRS_MAX = 4 * STREAMS_MAX };

/* What has come from one side of a pair, on its way to the other. */
typedef struct {
    int32_t id;            /* of the stream on that side; 0 until there is one */
    bool closed;           /* that stream is */
    Buffer head, trailers; /* names and values, each terminated */
    size_t field_count;
    Buffer data;
    size_t uncredited;
    bool has_head, ended;
} Flow;

typedef struct Pair {
    struct Pair *next;
    Exchange exchange;
    Flow from[SIDES];
    bool judged;
    Buffer early; /* of the request's body, before it was judged */
} Pair;

typedef struct Relay Relay;
typedef struct {
    Relay *relay;
    int index;
    nghttp2_session *session;
    Stream *stream;
} Side;

struct Relay {
    Connection *connection;
    Side sides[SIDES];
    Pair *pairs;
    size_t pair_count;
    bool leaving, failed;
};

static void store_field(Buffer *store, Bytes name, Bytes value) {
    buffer_add(store, name);
    buffer_add_byte(store, 0);
    buffer_add(store, value);
    buffer_add_byte(store, 0);
}

static HttpFields stored_fields(const Buffer *store) {
    HttpFields fields = {0};
    Bytes rest = buffer_bytes(store), name, value;
    while (take_until(&rest, '\0', &name) && take_until(&rest, '\0', &value))
        PUSH(&fields, (HttpField){bytes_text(name), bytes_text(value)});
    return fields;
}

static nghttp2_nv *for_library(HttpFields fields) {
    nghttp2_nv *list = pool_allocate(fields.count * sizeof *list), *out = list;
    EACH (field, fields)
        *out++ = (nghttp2_nv){(uint8_t *)field->name, (uint8_t *)field->value, strlen(field->name),
                              strlen(field->value), NGHTTP2_NV_FLAG_NONE};
    return list;
}

static Side *other(const Side *side) {
    return &side->relay->sides[!side->index];
}

static void give_credit(Side *side, Pair *pair) {
    Flow *flow = &pair->from[side->index];
    size_t waiting = flow->data.size + (side->index == CLIENT ? pair->early.size : 0);
    if (flow->uncredited > waiting) {
        nghttp2_session_consume(side->session, flow->id, flow->uncredited - waiting);
        flow->uncredited = waiting;
    }
}

static void reset(Side *side, Pair *pair, uint32_t code) {
    const Flow *flow = &pair->from[side->index];
    if (flow->id && !flow->closed)
        nghttp2_submit_rst_stream(side->session, NGHTTP2_FLAG_NONE, flow->id, code);
}

static void resume(Side *side, const Pair *pair) {
    if (pair->from[side->index].id)
        nghttp2_session_resume_data(side->session, pair->from[side->index].id);
}

static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                       uint32_t *flags, nghttp2_data_source *source, void *user) {
    Side *origin = other(user);
    Pair *pair = source->ptr;
    Flow *flow = &pair->from[origin->index];
    size_t size = flow->data.size < room ? flow->data.size : room;
    memcpy(out, buffer_bytes(&flow->data).data, size);
    buffer_drop(&flow->data, size);
    give_credit(origin, pair);
    if (flow->data.size || !flow->ended ||
        (origin->index == CLIENT && pair->exchange.state != EXCHANGE_PASSES))
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    HttpFields trailers = stored_fields(&flow->trailers);
    if (origin->index == SERVER)
        exchange_reply_trailers(&pair->exchange, trailers);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (trailers.count &&
        nghttp2_submit_trailer(session, id, for_library(trailers), trailers.count) == 0)
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return (ssize_t)size;
}

static void respond(Relay *relay, Pair *pair, const HttpHead *head, bool has_body) {
    HttpFields fields = {0};
    PUSH(&fields, (HttpField){":status", number_field(head->status)});
    EACH (field, head->fields)
        PUSH(&fields, *field);
    nghttp2_session *session = relay->sides[CLIENT].session;
    nghttp2_data_provider body = {.source.ptr = pair, .read_callback = provide};
    int32_t id = pair->from[CLIENT].id;
    pair->from[SERVER].has_head = head->status >= 200;
    if (pair->from[CLIENT].closed)
        return;
    if (head->status < 200)
        nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, id, NULL, for_library(fields),
                               fields.count, NULL);
    else
        nghttp2_submit_response(session, id, for_library(fields), fields.count,
                                has_body ? &body : NULL);
}

static void answer(Relay *relay, Pair *pair) {
    Flow *reply = &pair->from[SERVER];
    reset(&relay->sides[SERVER], pair, NGHTTP2_CANCEL);
    buffer_free(&pair->from[CLIENT].data);
    if (reply->has_head) {
        reset(&relay->sides[CLIENT], pair, NGHTTP2_CANCEL);
        return;
    }
    HttpHead head = exchange_answer(&pair->exchange);
    buffer_add(&reply->data, buffer_bytes(&pair->exchange.answer));
    reply->ended = true;
    respond(relay, pair, &head, !text_is(pair->exchange.method, "HEAD"));
}

static void forward_request(Relay *relay, Pair *pair) {
    const Flow *flow = &pair->from[CLIENT];
    HttpFields fields = stored_fields(&flow->head);
    nghttp2_data_provider body = {.source.ptr = pair, .read_callback = provide};
    bool has_body = !flow->ended || flow->data.size || flow->trailers.size;
    const Side *server = &relay->sides[SERVER];
    int32_t id = server->stream->ended
                     ? 0
                     : nghttp2_submit_request(server->session, NULL, for_library(fields),
                                              fields.count, has_body ? &body : NULL, pair);
    if (id > 0)
        pair->from[SERVER].id = id;
    else
        reset(&relay->sides[CLIENT], pair, NGHTTP2_REFUSED_STREAM);
}

static void take_request_data(Relay *relay, Pair *pair, Bytes data) {
    Flow *flow = &pair->from[CLIENT];
    if (!pair->judged) {
        buffer_add(&pair->early, data);
        return;
    }
    if (pair->exchange.state == EXCHANGE_ANSWERED)
        return;
    if (flow->ended)
        exchange_send_trailers(&pair->exchange, stored_fields(&flow->trailers));
    ExchangeState state = exchange_send(&pair->exchange, &data, flow->ended);
    if (!pair->from[SERVER].closed)
        buffer_add(&flow->data, data);
    if (state == EXCHANGE_ANSWERED)
        answer(relay, pair);
    else if (state == EXCHANGE_PASSES && !pair->from[SERVER].id)
        forward_request(relay, pair);
    else
        resume(&relay->sides[SERVER], pair);
}

/* The library has checked the pseudo-headers, and that the body keeps to its stated length. */
static HttpHead request_head(HttpFields fields) {
    const char *path = http_get(fields, ":path"), *authority = http_get(fields, ":authority");
    HttpHead head = {http_get(fields, ":method"), path ? path : "", .minor = 1};
    if (authority)
        PUSH(&head.fields, (HttpField){"host", authority});
    EACH (field, fields)
        if (field->name[0] != ':' &&
            !(text_is(field->name, "host") && text_is(field->value, authority)))
            PUSH(&head.fields, *field);
    return head;
}

/* What HTTP/1.1 refuses is refused here too. A server drops a '#' and all after it, which the rules
 * would take for part of the path. */
static bool is_well_formed(const HttpHead *head) {
    return head->method && http_is_token(bytes_of(head->method)) &&
           http_is_field_value(bytes_of(head->target)) && !strpbrk(head->target, "# \t");
}

static void store_request(Buffer *store, HttpHead *head, bool secure) {
    buffer_drop(store, store->size);
    store_field(store, bytes_of(":method"), bytes_of(head->method));
    store_field(store, bytes_of(":scheme"), bytes_of(secure ? "https" : "http"));
    store_field(store, bytes_of(":authority"), bytes_of(http_get(head->fields, "host")));
    store_field(store, bytes_of(":path"), bytes_of(head->target));
    http_remove(&head->fields, "host");
    EACH (field, head->fields)
        store_field(store, bytes_of(field->name), bytes_of(field->value));
}

static bool judge(Relay *relay, Pair *pair) {
    HttpHead head = request_head(stored_fields(&pair->from[CLIENT].head));
    const char *stated = http_get(head.fields, "content-length");
    uint64_t length = 0;
    ignore(stated && text_to_number(stated, INT64_MAX, &length));
    ExchangeState state =
        is_well_formed(&head)
            ? exchange_begin(&pair->exchange, &head, length)
            : exchange_refuse(&pair->exchange, 400, "the request's method or target is malformed");
    TRY(state != EXCHANGE_WAITS);
    pair->judged = true;
    if (state == EXCHANGE_ANSWERED)
        answer(relay, pair);
    else
        store_request(&pair->from[CLIENT].head, &head, relay->connection->server.tls);
    take_request_data(relay, pair, buffer_bytes(&pair->early));
    buffer_free(&pair->early);
    give_credit(&relay->sides[CLIENT], pair);
    return true;
}

static void take_response_head(Relay *relay, Pair *pair) {
    Flow *flow = &pair->from[SERVER];
    HttpHead head = {.fields = stored_fields(&flow->head)};
    const char *status = http_get(head.fields, ":status");
    head.status = status ? (unsigned)strtoul(status, NULL, 10) : 502;
    http_remove(&head.fields, ":status");
    buffer_drop(&flow->head, flow->head.size);
    exchange_reply(&pair->exchange, &head);
    respond(relay, pair, &head, !flow->ended);
}

static void take_response_data(Relay *relay, Pair *pair, Bytes data) {
    Flow *flow = &pair->from[SERVER];
    if (!pair->from[CLIENT].closed)
        buffer_add(&flow->data, exchange_receive(&pair->exchange, data, flow->ended));
    resume(&relay->sides[CLIENT], pair);
}

/* NULL also for the server's stream of a request that the gateway has answered itself. */
static Pair *pair_of(const Side *side, int32_t id) {
    Pair *pair = nghttp2_session_get_stream_user_data(side->session, id);
    return pair && side->index == SERVER && pair->exchange.state == EXCHANGE_ANSWERED ? NULL : pair;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *user) {
    Relay *relay = ((Side *)user)->relay;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (relay->pair_count == PAIRS_MAX) {
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_REFUSED_STREAM);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    relay->pair_count++;
    Pair *pair = allocate(sizeof *pair);
    *pair = (Pair){.next = relay->pairs,
                   .exchange.connection = relay->connection,
                   .from[CLIENT].id = frame->hd.stream_id};
    relay->pairs = pair;
    connection_limit(relay->connection, 0);
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, pair);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *user) {
    (void)session, (void)flags;
    Side *side = user;
    Pair *pair = pair_of(side, frame->hd.stream_id);
    if (!pair)
        return 0;
    Flow *flow = &pair->from[side->index];
    Buffer *store = flow->has_head ? &flow->trailers : &flow->head;
    if (++flow->field_count > HTTP_FIELDS_MAX ||
        store->size + name_size + value_size > HTTP_HEAD_MAX)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    store_field(store, bytes_at(name, name_size), bytes_at(value, value_size));
    return 0;
}

static void leave(Relay *relay) {
    nghttp2_session *client = relay->sides[CLIENT].session;
    if (!relay->leaving)
        nghttp2_submit_goaway(client, NGHTTP2_FLAG_NONE,
                              nghttp2_session_get_last_proc_stream_id(client), NGHTTP2_NO_ERROR,
                              NULL, 0);
    relay->leaving = true;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user) {
    (void)session;
    Side *side = user;
    bool headers = frame->hd.type == NGHTTP2_HEADERS;
    if (frame->hd.type == NGHTTP2_GOAWAY && side->index == SERVER)
        leave(side->relay);
    Pair *pair =
        headers || frame->hd.type == NGHTTP2_DATA ? pair_of(side, frame->hd.stream_id) : NULL;
    if (!pair)
        return 0;
    Flow *flow = &pair->from[side->index];
    flow->ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    flow->field_count = 0;
    if (headers && !flow->has_head && side->index == CLIENT)
        flow->has_head = true; /* it is judged in the stage's next step */
    else if (headers && !flow->has_head)
        take_response_head(side->relay, pair);
    else if (flow->ended)
        (side->index == CLIENT ? take_request_data : take_response_data)(side->relay, pair,
                                                                         bytes_of(""));
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *user) {
    (void)flags;
    Side *side = user;
    Pair *pair = pair_of(side, id);
    if (!pair)
        return nghttp2_session_consume(session, id, size);
    pair->from[side->index].uncredited += size;
    (side->index == CLIENT ? take_request_data : take_response_data)(side->relay, pair,
                                                                     bytes_at(data, size));
    give_credit(side, pair);
    return 0;
}

static void close_flow(Side *side, Pair *pair, uint32_t code) {
    Flow *flow = &pair->from[side->index], *back = &pair->from[!side->index];
    flow->closed = true;
    /* A whole response is still delivered, though the server has reset the rest of the request. */
    if (side->index == CLIENT ? !flow->ended || !back->ended : !flow->ended)
        reset(other(side), pair, code ? code : NGHTTP2_CANCEL);
    buffer_free(&back->data);
    give_credit(other(side), pair);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *user) {
    Pair *pair = nghttp2_session_get_stream_user_data(session, id);
    if (pair)
        close_flow(user, pair, code);
    return 0;
}

static void free_pair(Pair *pair) {
    exchange_end(&pair->exchange);
    buffer_free(&pair->early);
    for (Flow *flow = pair->from; flow < pair->from + SIDES; flow++) {
        buffer_free(&flow->head);
        buffer_free(&flow->trailers);
        buffer_free(&flow->data);
    }
    free(pair);
}

/* Judges the pairs that wait for it, oldest first, and frees those that are over. */
static bool tend_pairs(Relay *relay) {
    LIST(Pair *) waiting = {0};
    bool moved = false;
    for (Pair **link = &relay->pairs, *pair; (pair = *link);) {
        const Flow *from = pair->from;
        if (from[SERVER].id && !from[SERVER].closed && relay->sides[SERVER].stream->ended)
            close_flow(&relay->sides[SERVER], pair, NGHTTP2_INTERNAL_ERROR);
        if (!from[CLIENT].closed || (from[SERVER].id && !from[SERVER].closed)) {
            if (!pair->judged && from[CLIENT].has_head)
                PUSH(&waiting, pair);
            link = &pair->next;
            continue;
        }
        for (int index = 0; index < SIDES; index++)
            nghttp2_session_consume_connection(relay->sides[index].session, from[index].uncredited);
        *link = pair->next;
        free_pair(pair);
        relay->pair_count--;
        moved = true;
        if (!relay->pairs)
            connection_limit(relay->connection, IDLE_MS);
    }
    while (waiting.count)
        moved |= judge(relay, waiting.at[--waiting.count]);
    return moved;
}

static bool pump(Side *side) {
    Stream *stream = side->stream;
    bool moved = false;
    const uint8_t *data;
    if (side->index == SERVER && stream->ended && !stream->in.size)
        return false; /* its session still points at pairs that are being freed */
    for (ssize_t size;
         stream_has_room(stream) && (size = nghttp2_session_mem_send(side->session, &data));
         moved = true) {
        if (size < 0)
            return side->relay->failed = true;
        buffer_add(&stream->out, bytes_at(data, (size_t)size));
    }
    moved |= stream_flush(stream);
    if (!stream->in.size && !stream_fill(stream))
        return moved;
    side->relay->failed |= nghttp2_session_mem_recv(side->session, buffer_bytes(&stream->in).data,
                                                    stream->in.size) < 0;
    buffer_drop(&stream->in, stream->in.size);
    return true;
}

static bool is_over(const Side *side) {
    return side->stream->ended || side->stream->broken ||
           (!nghttp2_session_want_read(side->session) &&
            !nghttp2_session_want_write(side->session));
}

static Step http2_step(Connection *connection) {
    Relay *relay = connection->state;
    Side *client = &relay->sides[CLIENT], *server = &relay->sides[SERVER];
    bool moved = tend_pairs(relay);
    moved |= pump(server);
    moved |= pump(client);
    if (relay->failed)
        return STEP_ABORT;
    if (moved)
        return STEP_AGAIN;
    if (is_over(server) && !(relay->leaving && server->stream->ended)) {
        server->stream->ended = true;
        leave(relay);
        return STEP_AGAIN;
    }
    if (client->stream->ended || client->stream->broken)
        return STEP_CLOSE;
    return is_over(client) && stream_finish(client->stream) ? STEP_AGAIN : STEP_WAIT;
}

static void http2_release(void *state) {
    Relay *relay = state;
    for (int index = 0; index < SIDES; index++)
        nghttp2_session_del(relay->sides[index].session);
    for (Pair *pair; (pair = relay->pairs); free_pair(pair))
        relay->pairs = pair->next;
}

static bool open_side(Side *side) {
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if (!callbacks) {
        TRY(nghttp2_option_new(&options) == 0 && nghttp2_session_callbacks_new(&callbacks) == 0);
        nghttp2_option_set_no_auto_window_update(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        /* A head that was accepted must not prove too large to send. */
        nghttp2_option_set_max_send_header_block_length(options, 4UL * HTTP_HEAD_MAX);
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    }
    const nghttp2_settings_entry ours[] = {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX},
                                           {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
                                           {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_MAX},
                                           {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}};
    return (side->index == CLIENT ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
               &side->session, callbacks, side, options) == 0 &&
           nghttp2_submit_settings(side->session, NGHTTP2_FLAG_NONE, ours,
                                   COUNT(ours) - (side->index == CLIENT)) == 0 &&
           nghttp2_session_set_local_window_size(side->session, NGHTTP2_FLAG_NONE, 0,
                                                 CONNECTION_WINDOW) == 0;
}

bool http2_begin(Connection *connection) {
    static const Stage stage = {http2_step, http2_release};
    Relay *relay = connection_enter(connection, &stage, sizeof *relay);
    *relay = (Relay){
        connection,
        {{relay, CLIENT, NULL, &connection->client}, {relay, SERVER, NULL, &connection->server}}};
    connection_limit(connection, IDLE_MS);
    return open_side(&relay->sides[CLIENT]) && open_side(&relay->sides[SERVER]);
}
