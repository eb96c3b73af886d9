// Whole-file input, and output that appears complete or not at all. Failures end the process.
#ifndef NORM_TOOLS_COMMON_FILES_H
#define NORM_TOOLS_COMMON_FILES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  char *bytes; // followed by a zero byte; the caller frees it
  size_t size;
} FileContents;

// Reads `path`, or standard input for "-". A file of more than `sizeLimit` bytes is an error.
FileContents inputFileRead(const char *path, size_t sizeLimit);

typedef struct {
  const char *bytes;
  size_t size;
  bool isMapped;
} FileView;

// The same for a file of which only a part may be needed: the rest is not read, unless it is a
// pipe.
FileView inputFileView(const char *path);
void inputFileClose(FileView view);

// The name of `path` in messages.
const char *inputFileName(const char *path);

typedef struct OutputFile OutputFile;

// Starts a file that will replace `path`, or standard output for "-". Devices and pipes are
// written directly. If the process ends first, `path` stays as it was.
OutputFile *outputFileCreate(const char *path);
void outputFileWrite(OutputFile *file, const void *bytes, size_t size);

// Puts every started file in its place, once all are complete on the disk, and frees them.
void outputFilesCommit(void);

#endif
