#include "wall/machine.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/loop.h"
#include "base/path.h"
#include "base/process.h"

enum { KEPT_BYTES = 2048, QUOTED_LINES = 6, LAST_WORDS_MS = 200 };

static Watch complaints;
static Buffer complained;

static void on_complaint(void *unused) {
    (void)unused;
    ssize_t size = read(complaints.fd, buffer_reserve(&complained, KEPT_BYTES), KEPT_BYTES);
    if (size <= 0)
        watch_close(&complaints);
    else
        complained.size += (size_t)size;
    if (complained.size > KEPT_BYTES)
        buffer_drop(&complained, complained.size - KEPT_BYTES);
}

int machine_start(Texts words) {
    int link[2], errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0 ||
        pipe2(errors, O_CLOEXEC) < 0)
        return error_set_errno("cannot make the link"), -1;
    AUTO_CLOSE int ours = link[0], theirs = link[1], error_end = errors[1];
    bool started =
        watch_start(&complaints, errors[0], EPOLLIN, on_complaint, NULL) &&
        process_start(&(Program){words.at[0], words, TEXTS("PATH=/usr/bin:/bin"), "/",
                                 (int[]){theirs, theirs, error_end}, 3, .own_session = true}) > 0;
    return started ? take_fd(&ours) : -1;
}

/* gVisor's traced processes are left alone: a signal from outside would upset their tracer, and
 * without it they cannot make a single call. */
void machine_signal(int number) {
    Texts names = folder_names("/proc");
    EACH (name, names) {
        uint64_t pid;
        if (!text_to_number(*name, INT32_MAX, &pid) || pid == 1 || (pid_t)pid == getpid())
            continue;
        const char *status = file_text(AT_FDCWD, text_format("/proc/%s/status", *name));
        if (status && strstr(status, "\nTracerPid:\t0\n"))
            kill((pid_t)pid, number);
    }
}

void machine_quote(void) {
    for (int64_t end = now_ms() + LAST_WORDS_MS; watch_active(&complaints) && now_ms() < end;)
        if (poll(&(struct pollfd){complaints.fd, POLLIN, 0}, 1, LAST_WORDS_MS) > 0)
            on_complaint(NULL);
    Texts lines = text_split(buffer_text(&complained), '\n');
    for (size_t i = lines.count > QUOTED_LINES ? lines.count - QUOTED_LINES : 0; i < lines.count;
         i++)
        error_add_line("> %.*s", (int)strcspn(lines.at[i], "\r"), lines.at[i]);
}
