#include "terminal/pump.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/io.h"
#include "base/notice.h"

enum { CHUNK = 65536 };

/* False once the pump is to stop. A byte on the stop pipe cancels; its end asks to drain. */
static bool wait_for(const Pump *pump, int fd, short events) {
    struct pollfd waits[] = {{fd, events, 0},
                             {pump->stop[0], POLLIN, 0},
                             {pump->ends_with_reader ? pump->to : -1, 0, 0}};
    for (nfds_t count = 3;; count = 1) {
        while (poll(waits, count, -1) < 0)
            usleep(1000); /* a passing lack of memory must not end the stream */
        if (waits[1].revents & POLLIN || waits[2].revents)
            return false;
        if (waits[0].revents || events == POLLIN)
            return waits[0].revents;
    }
}

static bool write_out(Pump *pump, Bytes bytes) {
    for (pump->held = bytes.size; pump->held;) {
        ssize_t written = write(pump->to, bytes.data + bytes.size - pump->held, pump->held);
        if (written >= 0) {
            pump->held -= (size_t)written;
        } else if (errno == EAGAIN) {
            TRY(wait_for(pump, pump->to, POLLOUT));
        } else if (errno != EINTR) {
            pump->error = errno;
            return pump->keeps_reading;
        }
    }
    return true;
}

static bool pass(Pump *pump, Bytes bytes, Buffer *filtered) {
    if (!pump->filter)
        return write_out(pump, bytes);
    buffer_drop(filtered, filtered->size);
    pump->filter(pump->owner, bytes, filtered);
    return write_out(pump, buffer_bytes(filtered));
}

static void *copy(void *argument) {
    POOL_SCOPE;
    Pump *pump = argument;
    AUTO_BUFFER Buffer input = {0}, filtered = {0};
    uint8_t *chunk = buffer_reserve(&input, CHUNK);
    bool going = true;
    while (going) {
        struct pollfd waits[] = {{pump->from, POLLIN, 0}, {pump->stop[0], POLLIN, 0}};
        bool caught_up = pump->dates_input && poll(waits, 1, 0) == 0;
        if (pump->nudge_ms && poll(waits, COUNT(waits), pump->nudge_ms) == 0) {
            going = pass(pump, bytes_at(chunk, 0), &filtered);
            continue;
        }
        if (!wait_for(pump, pump->from, POLLIN))
            break;
        if (caught_up)
            pump->since = now_ms();
        ssize_t size = read(pump->from, chunk, CHUNK);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (size <= 0)
            break;
        going = pass(pump, bytes_at(chunk, (size_t)size), &filtered);
    }
    if (going && pump->filter)
        pass(pump, bytes_at(chunk, 0), &filtered);
    if (pump->closes)
        close(pump->closes);
    return NULL;
}

bool pump_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    /* With SIGTTIN and SIGTTOU blocked too, a thread never stops the whole supervisor. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(thread, NULL, work, argument);
    bool started = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started || fail_errno("cannot start a thread");
}

bool pump_start(Pump *pump) {
    if (pump->closes)
        fcntl(pump->closes, F_SETFL, O_NONBLOCK);
    if (pipe2(pump->stop, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    return pump->running = pump_thread(&pump->thread, copy, pump);
}

static void join(Pump *pump) {
    close_fd(&pump->stop[1]);
    pthread_join(pump->thread, NULL);
    close_fd(&pump->stop[0]);
    pump->running = false;
}

void pump_cancel(Pump *pump) {
    if (pump->running) {
        ignore(write(pump->stop[1], "", 1));
        join(pump);
    }
}

void pump_drain(Pump *pump) {
    if (!pump->running)
        return;
    join(pump);
    if (pump->error && pump->error != EPIPE && pump->error != ECONNRESET && !pump->keeps_reading)
        notice("some of the command's output was lost: %s", strerror(pump->error));
}
