// Prints the seconds that one round trip takes to a FUSE daemon that does nothing, and that never sleeps.
// Usage, as root in a private mount namespace: nothing MOUNTPOINT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { TRIPS = 100000 };

// The attributes may not be cached, so each stat of the mount is one request.
static void serve(int device) {
    static char request[1 << 16];
    struct fuse_in_header *in = (void *)request;
    struct fuse_init_out greeting = {.major = 7, .minor = 31, .max_write = 4096};
    struct fuse_attr_out attrs = {.attr = {.ino = 1, .mode = S_IFDIR | 0755}};
    for (;;) {
        if (read(device, request, sizeof request) < 0) {
            if (errno == EAGAIN) continue;
            _exit(0);
        }
        struct iovec body = {&attrs, sizeof attrs};
        if (in->opcode == FUSE_INIT) body = (struct iovec){&greeting, sizeof greeting};
        struct fuse_out_header out = {.len = sizeof out + body.iov_len, .unique = in->unique};
        if (writev(device, (struct iovec[]){{&out, sizeof out}, body}, 2) < 0) _exit(1);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    if (count != 2) errx(2, "usage: nothing MOUNTPOINT");
    int device = open("/dev/fuse", O_RDWR | O_NONBLOCK);
    char options[80];
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    if (device < 0 || mount("nothing", arguments[1], "fuse", 0, options)) err(1, "cannot mount");
    if (fork() == 0) serve(device);
    close(device);

    struct stat found;
    int trips = 0;
    double start = now();
    while (trips < TRIPS && stat(arguments[1], &found) == 0) trips++;
    printf("%.9f\n", (now() - start) / TRIPS);
    return umount2(arguments[1], MNT_DETACH) != 0 || trips < TRIPS;
}
