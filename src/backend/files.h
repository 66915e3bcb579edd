/* Whole files and folders. Each function fails by giving false or NULL, with errno set. */
#ifndef PLAIT_BACKEND_FILES_H
#define PLAIT_BACKEND_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

bool write_all(int file, const void *bytes, size_t size);

/* Makes a file that did not exist, for this user alone. */
bool write_new_file(const char *path, const void *bytes, size_t size);

/* Reads exactly `size` bytes from the start of a file. */
bool read_file_start(const char *path, void *bytes, size_t size);

/* Makes the folders that are missing, for this user alone. */
bool make_folders(const char *path);

/* Removes a folder that holds only files. It needs no memory. */
void remove_folder(const char *path);

/* Whether users other than its owner can rename what is in a folder. A group with the user's own
 * number is taken to have no other member. */
bool others_can_replace(const struct stat *folder);

/* Whether code can be loaded from the file system that holds `path`. */
bool allows_code(const char *path);

#endif
