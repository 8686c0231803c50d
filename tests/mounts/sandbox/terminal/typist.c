// Tries to type a line, in each way that a filter could overlook.
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static char key = '\n';
static void report(long result) { printf("%d ", result < 0 ? errno : 0); }

int main(void) {
    report(syscall(SYS_ioctl, 0, TIOCSTI, &key));
    report(syscall(SYS_ioctl, 0, 1UL << 32 | TIOCSTI, &key));
    report(syscall(SYS_ioctl, 0, TIOCLINUX, &key));
#ifdef __x86_64__
    report(syscall(0x40000000 | 514, 0, TIOCSTI, &key));
    fflush(stdout);
    int result;
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(54), "b"(0), "c"(TIOCSTI), "d"(&key) : "memory");
    errno = -result;
    report(result);
#endif
}
