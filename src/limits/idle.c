#include "limits/idle.h"

#include <poll.h>
#include <string.h>

#include "base/path.h"
#include "box/members.h"
#include "limits/usage.h"

enum { THREADS_MAX = 256, FILE_MAX = 4 << 20 };

static const char *read_text(int proc, const char *thread, const char *name) {
    Bytes content;
    return file_read(proc, path_join(thread, name), FILE_MAX, &content) ? (const char *)content.data
                                                                        : NULL;
}

/* Its own, the broker and its finisher, and the one that awaits the end of a bare box. */
static size_t threads_of_init(const Box *box) {
    return 2u + box->broker_finishes + box->is_bare;
}

/* As "PID/task/TID". A further thread of init's is an open that the broker has yet to finish. */
static bool list_threads(const Box *box, int proc, Texts *out) {
    Texts processes, threads;
    TRY(members_list(box, proc, &processes));
    EACH (process, processes) {
        AUTO_CLOSE int tasks = openat(proc, path_join(*process, "task"), O_PATH | O_CLOEXEC);
        TRY(tasks >= 0 && folder_list(tasks, &threads) &&
            out->count + threads.count <= THREADS_MAX &&
            (!members_is_init(box, *process) || threads.count <= threads_of_init(box)));
        EACH (thread, threads)
            PUSH(out, text_format("%s/task/%s", *process, *thread));
    }
    return true;
}

/* A text that changes whenever a thread has run; NULL if one runs now. */
static const char *progress_of(const Box *box, int proc, Texts *threads) {
    Texts counts = {0};
    TRY(list_threads(box, proc, threads));
    EACH (thread, *threads) {
        const char *status = read_text(proc, *thread, "status");
        const char *state = status ? strstr(status, "\nState:\t") : NULL,
                   *switches = status ? strstr(status, "\nvoluntary_ctxt_switches") : NULL;
        TRY(state && switches && strchr("STZ", state[strlen("\nState:\t")]));
        PUSH(&counts, text_format("%s%s", *thread, switches));
    }
    return text_join(counts, "");
}

static bool is_harmless(const Box *box, int proc, const char *thread, const char *number) {
    const char *path = text_format("%s/fd/%s", thread, number);
    struct stat link, file;
    TRY(fstatat(proc, path, &link, AT_SYMLINK_NOFOLLOW) == 0 && fstatat(proc, path, &file, 0) == 0);
    if (!S_ISSOCK(file.st_mode))
        return !S_ISREG(file.st_mode) || !(link.st_mode & S_IWUSR) ||
               usage_is_temporary(box, file.st_dev);
    const char *facts = read_text(proc, thread, path_join("fdinfo", number));
    return facts && (!strstr(facts, "scm_fds:") || strstr(facts, "scm_fds: 0\n"));
}

/* A thread may have descriptors of its own. "sh" marks a mapping that can be written through. */
static bool holds_nothing(const Box *box, int proc, const char *thread) {
    POOL_SCOPE;
    AUTO_CLOSE int fds = openat(proc, path_join(thread, "fd"), O_PATH | O_CLOEXEC);
    Texts numbers;
    TRY(fds >= 0 && folder_list(fds, &numbers));
    EACH (number, numbers)
        TRY(is_harmless(box, proc, thread, *number));
    const char *mappings = read_text(proc, thread, "smaps");
    return mappings && !strstr(mappings, " sh ");
}

/* A slow call may yet give the box a file. The listener is writable until it has its answer. */
static bool has_open_call(int listener) {
    return poll(&(struct pollfd){listener, POLLIN | POLLOUT, 0}, 1, 0) != 0;
}

bool idle_box_cannot_write(const Box *box) {
    POOL_SCOPE;
    TRY(!has_open_call(box->listener));
    AUTO_CLOSE int proc = members_proc(box);
    Texts threads = {0};
    const char *before = progress_of(box, proc, &threads);
    TRY(before);
    EACH (thread, threads)
        TRY(members_is_init(box, text_split(*thread, '/').at[0]) ||
            holds_nothing(box, proc, *thread));
    return text_is(before, progress_of(box, proc, &(Texts){0}));
}
