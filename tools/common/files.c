#include "tools/common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/common/tool.h"

static bool isStandardStream(const char *path) {
  return strcmp(path, "-") == 0;
}

const char *inputFileName(const char *path) {
  return isStandardStream(path) ? "<stdin>" : path;
}

static size_t guessCapacity(int descriptor, size_t sizeLimit) {
  struct stat info;
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode))
    return 1 << 16;
  return ((size_t)info.st_size < sizeLimit ? (size_t)info.st_size : sizeLimit) + 1;
}

FileContents inputFileRead(const char *path, size_t sizeLimit) {
  int descriptor = isStandardStream(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    toolFail("cannot open '%s': %s", path, strerror(errno));
  size_t capacity = guessCapacity(descriptor, sizeLimit);
  FileContents file = {toolResize(NULL, capacity, 1), 0};
  for (;;) {
    ssize_t count = read(descriptor, file.bytes + file.size, capacity - file.size);
    if (count < 0)
      toolFail("cannot read '%s': %s", inputFileName(path), strerror(errno));
    if (count == 0)
      break;
    file.size += (size_t)count;
    if (file.size > sizeLimit)
      toolFail("'%s' is larger than the limit of %zu bytes", inputFileName(path), sizeLimit);
    if (file.size == capacity) {
      capacity *= 2;
      file.bytes = toolResize(file.bytes, capacity, 1);
    }
  }
  close(descriptor);
  file.bytes[file.size] = '\0';
  return file;
}

FileView inputFileView(const char *path) {
  struct stat info;
  if (isStandardStream(path) || stat(path, &info) != 0 || !S_ISREG(info.st_mode) || !info.st_size) {
    FileContents file = inputFileRead(path, PTRDIFF_MAX / 2);
    return (FileView){file.bytes, file.size, .isMapped = false};
  }
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    toolFail("cannot open '%s': %s", path, strerror(errno));
  void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (bytes == MAP_FAILED)
    toolFail("cannot read '%s': %s", path, strerror(errno));
  close(descriptor);
  return (FileView){bytes, (size_t)info.st_size, .isMapped = true};
}

void inputFileClose(FileView view) {
  if (view.isMapped)
    munmap((void *)view.bytes, view.size);
  else
    free((void *)view.bytes);
}

struct OutputFile {
  char *path;
  char *temporaryPath; // null when the destination is written directly
  int descriptor;
  OutputFile *next;
};

// The files that are started and not yet in place. Exit and signal handlers remove them.
static OutputFile *volatile pendingFiles;

static void removePendingFiles(void) {
  for (const OutputFile *file = pendingFiles; file; file = file->next)
    if (file->temporaryPath)
      unlink(file->temporaryPath);
}

static void removePendingFilesOnSignal(int number) {
  removePendingFiles();
  signal(number, SIG_DFL);
  raise(number);
}

static void installCleanup(void) {
  static bool isInstalled;
  if (isInstalled)
    return;
  isInstalled = true;
  atexit(removePendingFiles);
  const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    if (signal(numbers[i], removePendingFilesOnSignal) == SIG_IGN)
      signal(numbers[i], SIG_IGN);
}

static _Noreturn void failToWrite(const char *path) {
  toolFail("cannot write '%s': %s", isStandardStream(path) ? "<stdout>" : path, strerror(errno));
}

// Opens a new file beside the one that `file->path` names, through any symbolic link.
static int openTemporary(OutputFile *file, const struct stat *existing) {
  char *resolved = existing ? realpath(file->path, NULL) : NULL;
  if (resolved) {
    free(file->path);
    file->path = resolved;
  }
  mode_t mask = umask(0);
  umask(mask);
  file->temporaryPath = toolFormat("%s.XXXXXX", file->path);
  int descriptor = mkostemp(file->temporaryPath, O_CLOEXEC);
  if (descriptor >= 0)
    fchmod(descriptor, existing ? existing->st_mode & 0777 : 0666 & ~mask);
  return descriptor;
}

static int openDestination(OutputFile *file) {
  if (isStandardStream(file->path)) {
    toolFlushOutput();
    return dup(STDOUT_FILENO);
  }
  struct stat info;
  if (stat(file->path, &info) != 0)
    return openTemporary(file, NULL);
  if (!S_ISREG(info.st_mode))
    return open(file->path, O_WRONLY | O_CLOEXEC);
  return access(file->path, W_OK) == 0 ? openTemporary(file, &info) : -1;
}

OutputFile *outputFileCreate(const char *path) {
  installCleanup();
  OutputFile *file = toolAllocateZeroed(1, sizeof *file);
  file->path = toolFormat("%s", path);
  file->descriptor = openDestination(file);
  if (file->descriptor < 0)
    failToWrite(path);
  file->next = pendingFiles;
  pendingFiles = file;
  return file;
}

void outputFileWrite(OutputFile *file, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(file->descriptor, (const char *)bytes + done, size - done);
    if (count < 0)
      failToWrite(file->path);
    done += (size_t)count;
  }
}

// Makes a new name outlast a power cut. Not every folder can be opened or synced, and the file is
// whole under one name or the other in any case.
static void syncFolderOf(const char *path) {
  char *copy = toolFormat("%s", path);
  int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  free(copy);
  if (folder < 0)
    return;
  fsync(folder);
  close(folder);
}

void outputFilesCommit(void) {
  for (const OutputFile *file = pendingFiles; file; file = file->next)
    if ((file->temporaryPath && fsync(file->descriptor) != 0) || close(file->descriptor) != 0)
      failToWrite(file->path);
  while (pendingFiles) {
    OutputFile *file = pendingFiles;
    if (file->temporaryPath && rename(file->temporaryPath, file->path) != 0)
      failToWrite(file->path);
    pendingFiles = file->next;
    if (file->temporaryPath)
      syncFolderOf(file->path);
    free(file->temporaryPath);
    free(file->path);
    free(file);
  }
}
