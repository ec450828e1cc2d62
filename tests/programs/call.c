/* probe-call NAME: makes one harmless system call, and prints "ok" or the name of its error. */
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <linux/sched.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static long io_uring(void) {
    struct io_uring_params parameters = {0};
    return syscall(SYS_io_uring_setup, 1, &parameters);
}

static long keyring(void) {
    return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_PROCESS_KEYRING, 1);
}

static long userfaultfd(void) {
    return syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
}

/* The socket is made and never connected. */
static long vsock(void) {
    return socket(AF_VSOCK, SOCK_STREAM, 0);
}

/* The kernel reads only the low 32 bits of the family. */
static long vsock_high_bits(void) {
    return syscall(SYS_socket, 1UL << 32 | AF_VSOCK, SOCK_STREAM, 0);
}

static long landlock_abi_2(void) {
    errno = EOPNOTSUPP;
    return syscall(SYS_landlock_create_ruleset, 0, 0, LANDLOCK_CREATE_RULESET_VERSION) >= 2 ? 0
                                                                                            : -1;
}

static long unshare_user(void) {
    return syscall(SYS_unshare, CLONE_NEWUSER);
}

static long in_parent(long child) {
    if (child == 0)
        _exit(0);
    return child;
}

static long clone_user(void) {
    return in_parent(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
}

static long clone3_user(void) {
    struct clone_args arguments = {.flags = CLONE_NEWUSER, .exit_signal = SIGCHLD};
    return in_parent(syscall(SYS_clone3, &arguments, sizeof arguments));
}

/* On /dev/null the kernel answers ENOTTY, so any other answer is the filter's. */
static long ioctl_on_null(unsigned long request) {
    return syscall(SYS_ioctl, open("/dev/null", O_RDWR), request, "x");
}

static long tiocsti(void) {
    return ioctl_on_null(TIOCSTI);
}

static long tiocsti_high_bits(void) {
    return ioctl_on_null(1UL << 32 | TIOCSTI);
}

static long tioclinux(void) {
    return ioctl_on_null(TIOCLINUX);
}

static long tioclinux_high_bits(void) {
    return ioctl_on_null(1UL << 32 | TIOCLINUX);
}

static long window_size(void) {
    return ioctl_on_null(TIOCGWINSZ);
}

#ifdef __x86_64__
static long i386_getpid(void) {
    int result = 20;
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    errno = -result;
    return result;
}

static long x32_getpid(void) {
    return syscall(0x40000000 | SYS_getpid);
}
#endif

#define CALL(name) {#name, name},

static const struct {
    const char *name;
    long (*make)(void);
} calls[] = {
    // clang-format off
    CALL(io_uring) CALL(keyring) CALL(userfaultfd) CALL(vsock) CALL(vsock_high_bits)
    CALL(unshare_user) CALL(clone_user) CALL(clone3_user) CALL(window_size)
    CALL(landlock_abi_2)
    CALL(tiocsti) CALL(tiocsti_high_bits) CALL(tioclinux) CALL(tioclinux_high_bits)
#ifdef __x86_64__
    CALL(i386_getpid) CALL(x32_getpid)
#endif
    // clang-format on
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < sizeof calls / sizeof *calls; i++)
        if (strcmp(calls[i].name, argv[1]) == 0)
            return puts(calls[i].make() >= 0 ? "ok" : strerrorname_np(errno)) < 0;
    fputs("usage: probe-call NAME\n", stderr);
    return 2;
}
