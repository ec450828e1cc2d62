#include "gateway/resolver.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>

#include "base/io.h"
#include "base/loop.h"
#include "base/map.h"

enum { THREADS_MAX = 32, REMEMBERED_MS = 5000, FAILURE_REMEMBERED_MS = 200 };

/* While it is `busy`, a thread owns `resolved`. */
typedef struct Name {
    const char *host;
    Resolved resolved;
    int64_t expires;
    bool busy;
    Lookup *waiting;
    struct Name *queued;
} Name;

static Map names;
static Name *queue, **queue_end = &queue;
static size_t running;
static int finished[2]; /* a pipe that carries the Name of each thread that is done */

static bool to_address(const struct sockaddr *name, Address *out) {
    uint16_t port;
    size_t size = name && name->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                     : sizeof(struct sockaddr_in6);
    return name && (name->sa_family == AF_INET || name->sa_family == AF_INET6) &&
           address_from_socket(bytes_at(name, size), out, &port);
}

/* The two families take turns, so that a broken one costs one attempt. */
static void choose_addresses(const struct addrinfo *found, Resolved *out) {
    const struct addrinfo *next[2] = {found, found};
    for (size_t turn = 0; out->count < RESOLVED_MAX && (next[0] || next[1]); turn ^= 1) {
        while (next[turn] && (next[turn]->ai_family == found->ai_family) == (turn == 1))
            next[turn] = next[turn]->ai_next;
        if (!next[turn])
            continue;
        out->count += to_address(next[turn]->ai_addr, &out->addresses[out->count]);
        next[turn] = next[turn]->ai_next;
    }
}

static bool mark_own(Resolved *resolved) {
    struct ifaddrs *interfaces;
    TRY(getifaddrs(&interfaces) == 0);
    Address own;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        for (size_t i = 0; to_address(each->ifa_addr, &own) && i < resolved->count; i++)
            resolved->own[i] |= address_equal(own, resolved->addresses[i]);
    freeifaddrs(interfaces);
    return true;
}

static void *resolve(void *argument) {
    POOL_SCOPE;
    Name *name = argument;
    struct addrinfo *found;
    int error =
        getaddrinfo(name->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    name->resolved = (Resolved){.problem = error == EAI_NONAME || error == EAI_NODATA
                                               ? "the name is not known on the host"
                                               : "the host could not look the name up"};
    if (!error) {
        choose_addresses(found, &name->resolved);
        freeaddrinfo(found);
        if (!mark_own(&name->resolved))
            name->resolved = (Resolved){.problem = "cannot list this machine's own addresses"};
    }
    ignore(write(finished[1], &argument, sizeof argument));
    return NULL;
}

static void deliver(Name *name) {
    name->busy = false;
    name->expires = now_ms() + (name->resolved.count ? REMEMBERED_MS : FAILURE_REMEMBERED_MS);
    Resolved resolved = name->resolved;
    while (name->waiting) {
        POOL_SCOPE;
        Lookup *lookup = name->waiting;
        resolver_cancel(lookup);
        lookup->done(lookup->owner, &resolved);
    }
}

static void start_threads(void) {
    while (queue && running < THREADS_MAX) {
        Name *name = queue;
        queue = name->queued;
        queue_end = queue ? queue_end : &queue;
        pthread_t thread;
        if (pthread_create(&thread, NULL, resolve, name) == 0) {
            pthread_detach(thread);
            running++;
        } else {
            name->resolved = (Resolved){.problem = "cannot start a thread to look the name up"};
            deliver(name);
        }
    }
}

static void on_finished(void *unused) {
    (void)unused;
    void *name;
    if (read(finished[0], &name, sizeof name) != sizeof name)
        return;
    running--;
    deliver(name);
    start_threads();
}

bool resolver_start(void) {
    static Watch watch;
    return (pipe2(finished, O_CLOEXEC) == 0 || fail_errno("cannot make a pipe")) &&
           watch_start(&watch, finished[0], EPOLLIN, on_finished, NULL);
}

void resolver_look_up(Lookup *lookup, const char *host) {
    Name *name = map_get(&names, host);
    if (!name) {
        map_put(&names, host, name = allocate(sizeof *name));
        name->host = names.at[names.count - 1].key;
    }
    if (!name->busy && now_ms() < name->expires) {
        lookup->done(lookup->owner, &name->resolved);
        return;
    }
    lookup->next = name->waiting;
    lookup->link = &name->waiting;
    if (lookup->next)
        lookup->next->link = &lookup->next;
    name->waiting = lookup;
    if (name->busy)
        return;
    name->busy = true;
    name->queued = NULL;
    *queue_end = name;
    queue_end = &name->queued;
    start_threads();
}

void resolver_cancel(Lookup *lookup) {
    if (!lookup->link)
        return;
    *lookup->link = lookup->next;
    if (lookup->next)
        lookup->next->link = lookup->link;
    lookup->link = NULL;
}
