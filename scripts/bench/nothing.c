// A FUSE daemon that does as little as a command lets it. It answers from memory, checks nothing, lets the kernel cache
// everything and never sleeps. Like any mirror, it puts each new file on the disk before it answers. What a command costs
// here, it costs under any mirror that sees each open.
//
// Usage: nothing DIR SINK MOUNTPOINT COMMAND
// It loads DIR, and prints the seconds that it takes to mount, run COMMAND beside DIR's copy, and unmount. What COMMAND
// writes goes to the empty directory SINK.
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_NODES = 1 << 17, MAX_IO = 1 << 20, PUSHED_UP_TO = 64 << 10, TTL = 600 };

// A node's id is its index. A removed one has no parent.
static struct node {
    struct fuse_attr attr;
    char *name, *content;
    uint64_t parent, first_child, sibling;
    int is_pushed, fd;
} nodes[MAX_NODES];
static uint64_t count = 1, by_hash[MAX_NODES * 2];
static int device;

// The slot that has this name, or else the free one for it.
static uint64_t *slot(uint64_t parent, const char *name) {
    uint64_t hash = parent;
    for (const char *c = name; *c; c++) hash = hash * 1099511628211 + *c;
    for (;; hash++) {
        uint64_t *id = &by_hash[hash % (MAX_NODES * 2)];
        if (!*id || (nodes[*id].parent == parent && !strcmp(nodes[*id].name, name))) return id;
    }
}

static uint64_t add(uint64_t parent, const char *name, uint32_t mode) {
    if (++count == MAX_NODES) errx(1, "too many files");
    nodes[count] = (struct node){.name = strdup(name), .parent = parent, .sibling = nodes[parent].first_child};
    nodes[count].attr = (struct fuse_attr){.ino = count, .mode = mode, .nlink = 1};
    return nodes[parent].first_child = *slot(parent, name) = count;
}

// Git compares times and inode numbers with its index, so they are the originals'.
static void load(uint64_t parent, int at, const char *name) {
    struct stat it;
    int fd = openat(at, name, O_RDONLY);
    if (fd < 0 || fstat(fd, &it)) err(1, "%s", name);
    uint64_t id = add(parent, name, it.st_mode);
    nodes[id].attr = (struct fuse_attr){.ino = it.st_ino, .size = it.st_size, .mode = it.st_mode, .nlink = 1,
        .uid = it.st_uid, .gid = it.st_gid, .mtime = it.st_mtime, .mtimensec = it.st_mtim.tv_nsec,
        .ctime = it.st_ctime, .ctimensec = it.st_ctim.tv_nsec};
    if (!S_ISDIR(it.st_mode)) {
        if (read(fd, nodes[id].content = malloc(it.st_size), it.st_size) != it.st_size) err(1, "%s", name);
        close(fd);
        return;
    }
    DIR *dir = fdopendir(fd);
    for (struct dirent *entry; (entry = readdir(dir));)
        if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..")) load(id, fd, entry->d_name);
    closedir(dir);
}

static void reply(uint64_t unique, int code, const void *first, size_t size, const void *second, size_t more) {
    struct fuse_out_header out = {sizeof out + size + more, code, unique};
    if (writev(device, (struct iovec[]){{&out, sizeof out}, {(void *)first, size}, {(void *)second, more}}, 3) < 0 && errno == EINVAL)
        err(1, "cannot answer");
}

static struct fuse_entry_out entry(uint64_t id) {
    return (struct fuse_entry_out){.nodeid = id, .entry_valid = TTL, .attr_valid = TTL, .attr = nodes[id].attr};
}

// An offset is the id of the next entry, or 1 at the end.
static size_t list(uint64_t dir, struct fuse_read_in *in, char *buffer) {
    size_t used = 0;
    for (uint64_t id = in->offset ? in->offset : nodes[dir].first_child; id > 1; id = nodes[id].sibling) {
        struct node *it = &nodes[id];
        struct fuse_direntplus head = {entry(id), {it->attr.ino, it->sibling ?: 1, strlen(it->name), it->attr.mode >> 12}};
        if (it->parent != dir) continue;
        if (used + FUSE_DIRENTPLUS_SIZE(&head) > in->size) break;
        memcpy(mempcpy(buffer + used, &head, FUSE_NAME_OFFSET_DIRENTPLUS), it->name, head.dirent.namelen);
        used += FUSE_DIRENTPLUS_SIZE(&head);
    }
    return used;
}

static void answer(struct fuse_in_header *in, void *body) {
    static char listing[MAX_IO];
    struct node *node = &nodes[in->nodeid];
    struct fuse_open_out opened = {.open_flags = FOPEN_KEEP_CACHE | FOPEN_NOFLUSH};
    struct fuse_read_in *range = body;
    struct fuse_entry_out found;
    switch (in->opcode) {
    case FUSE_INIT: {
        uint32_t flags = FUSE_DO_READDIRPLUS | FUSE_BIG_WRITES | FUSE_MAX_PAGES | FUSE_PARALLEL_DIROPS | FUSE_HANDLE_KILLPRIV_V2;
        struct fuse_init_out out = {7, 35, MAX_IO, flags, .max_write = MAX_IO, .max_pages = 256, .max_background = 64};
        return reply(in->unique, 0, &out, sizeof out, NULL, 0);
    }
    case FUSE_LOOKUP:
        found = entry(*slot(in->nodeid, body));
        return reply(in->unique, 0, &found, sizeof found, NULL, 0);
    case FUSE_GETATTR:
    case FUSE_SETATTR:
        return reply(in->unique, 0, &(struct fuse_attr_out){TTL, .attr = node->attr}, sizeof(struct fuse_attr_out), NULL, 0);
    case FUSE_MKDIR:
        found = entry(add(in->nodeid, body + sizeof(struct fuse_mkdir_in), S_IFDIR | 0755));
        if (mkdirat(node->fd, nodes[count].name, 0755)) err(1, "cannot make a directory");
        nodes[count].fd = openat(node->fd, nodes[count].name, O_PATH);
        return reply(in->unique, 0, &found, sizeof found, NULL, 0);
    case FUSE_CREATE:
        found = entry(add(in->nodeid, body + sizeof(struct fuse_create_in), S_IFREG | 0644));
        nodes[count].is_pushed = 1;
        opened.fh = openat(node->fd, nodes[count].name, O_WRONLY | O_CREAT, 0644);
        opened.open_flags |= (*(uint32_t *)body & O_ACCMODE) == O_WRONLY ? FOPEN_DIRECT_IO : 0;
        return reply(in->unique, 0, &found, sizeof found, &opened, sizeof opened);
    case FUSE_OPEN:
        // That saves the request for the first read.
        if (!node->is_pushed++ && node->attr.size <= PUSHED_UP_TO) {
            struct fuse_notify_store_out store = {in->nodeid, 0, node->attr.size};
            reply(0, FUSE_NOTIFY_STORE, &store, sizeof store, node->content, store.size);
        }
        return reply(in->unique, 0, &opened, sizeof opened, NULL, 0);
    case FUSE_READ: {
        size_t left = range->offset < node->attr.size ? node->attr.size - range->offset : 0;
        return reply(in->unique, 0, node->content + range->offset, left < range->size ? left : range->size, NULL, 0);
    }
    case FUSE_WRITE:
        if (range->fh && pwrite(range->fh, body + sizeof(struct fuse_write_in), range->size, range->offset) < 0)
            err(1, "cannot write");
        if (range->offset + range->size > node->attr.size)
            node->content = realloc(node->content, node->attr.size = range->offset + range->size);
        memcpy(node->content + range->offset, body + sizeof(struct fuse_write_in), range->size);
        return reply(in->unique, 0, &(struct fuse_write_out){range->size}, sizeof(struct fuse_write_out), NULL, 0);
    case FUSE_READDIRPLUS:
        return reply(in->unique, 0, listing, list(in->nodeid, range, listing), NULL, 0);
    case FUSE_RENAME: {
        // The kernel keeps the old id, so both have the file from now on.
        char *old = body + sizeof(struct fuse_rename_in), *new = old + strlen(old) + 1;
        uint64_t to = *(uint64_t *)body, id = *slot(in->nodeid, old);
        nodes[id].parent = nodes[*slot(to, new)].parent = 0;
        struct node *moved = &nodes[add(to, new, 0)];
        moved->attr = nodes[id].attr, moved->content = nodes[id].content, moved->is_pushed = 1;
        return reply(in->unique, 0, NULL, 0, NULL, 0);
    }
    case FUSE_UNLINK:
    case FUSE_RMDIR:
        nodes[*slot(in->nodeid, body)].parent = 0;
        return reply(in->unique, 0, NULL, 0, NULL, 0);
    case FUSE_RELEASE:
        if (range->fh) close(range->fh);
        return reply(in->unique, 0, NULL, 0, NULL, 0);
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
        return;
    default:
        return reply(in->unique, -ENOSYS, NULL, 0, NULL, 0);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// An ordinary user mounts through fusermount3, which sends the device back over a socket.
static int receive_device(int socket) {
    char byte, control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    if (recvmsg(socket, &message, 0) < 1) errx(1, "cannot mount");
    int fd;
    memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fd);
    return fd;
}

static int fails(char **command) {
    int status;
    if (vfork() == 0) execvp(command[0], command), _exit(127);
    return wait(&status) < 0 || status;
}

int main(int given, char **arguments) {
    static char request[MAX_IO + 4096], number[12];
    int sockets[2];
    if (given != 5) errx(2, "usage: nothing DIR SINK MOUNTPOINT COMMAND");
    nodes[1] = (struct node){.attr = {.ino = 1, .mode = S_IFDIR | 0755, .nlink = 1}, .fd = open(arguments[2], O_PATH)};
    load(1, AT_FDCWD, arguments[1]);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets)) err(1, "cannot make a socket");
    snprintf(number, sizeof number, "%d", sockets[1]);
    if (fork() == 0) {
        double start = now();
        setenv("_FUSE_COMMFD", number, 1);
        if (fails((char *[]){"fusermount3", arguments[3], NULL})) errx(1, "cannot mount");
        int failed = fails((char *[]){"sh", "-c", arguments[4], NULL});
        failed |= fails((char *[]){"fusermount3", "-uz", arguments[3], NULL});
        fprintf(stdout, "\n%.6f\n", now() - start);
        return failed;
    }
    close(sockets[1]);
    device = receive_device(sockets[0]);
    fcntl(device, F_SETFL, O_NONBLOCK);
    // After the mount, reading fails.
    for (int status;;) {
        if (read(device, request, sizeof request) > 0) answer((void *)request, request + sizeof(struct fuse_in_header));
        else if (errno != EAGAIN && wait(&status) > 0) return status != 0;
    }
}
