#include "backend/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

bool write_all(int file, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

bool write_new_file(const char *path, const void *bytes, size_t size)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = write_all(file, bytes, size);
    return close(file) == 0 && written;
}

bool read_file_start(const char *path, void *bytes, size_t size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    size_t done = 0;
    while (done < size) {
        ssize_t count = read(file, (char *)bytes + done, size - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            break;
        done += count < 0 ? 0 : (size_t)count;
    }
    close(file);
    return done == size;
}

bool make_folders(const char *path)
{
    char prefix[PATH_MAX];
    if (snprintf(prefix, sizeof prefix, "%s", path) >= (int)sizeof prefix) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (char *at = prefix; *at; at++) {
        if (*at != '/' || at == prefix)
            continue;
        *at = '\0';
        mkdir(prefix, 0700);
        *at = '/';
    }
    return mkdir(prefix, 0700) == 0 || errno == EEXIST;
}

void remove_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    alignas(struct dirent64) char entries[4096];
    for (long size;
         folder >= 0 && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            unlinkat(folder, entry->d_name, 0);
            at += entry->d_reclen;
        }
    }
    if (folder >= 0)
        close(folder);
    rmdir(path);
}

bool others_can_replace(const struct stat *folder)
{
    bool is_shared = (folder->st_mode & S_IWOTH) ||
                     ((folder->st_mode & S_IWGRP) && folder->st_gid != (gid_t)geteuid());
    return is_shared && !(folder->st_mode & S_ISVTX);
}

bool allows_code(const char *path)
{
    struct statvfs system;
    return statvfs(path, &system) == 0 && !(system.f_flag & ST_NOEXEC);
}
