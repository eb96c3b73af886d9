// Source locations that survive the translation to LLVM IR and bitcode. Each op gets a site number
// as its debug line, and the module's metadata holds the text of each site.
#ifndef NORM_GPU_BACKEND_SITES_H
#define NORM_GPU_BACKEND_SITES_H

#include "lib/support/arena.h"

#include <llvm-c/Core.h>
#include <mlir-c/IR.h>

typedef struct Site {
  const char *location; ///< "file:line:column".
  const char *message;  ///< The op's `norm.message`, or "". That of a store may be "collides".
  /// The parts of `location`, in a table that sitesAssign made. `file` is NULL if it is unknown.
  const char *file;
  unsigned line, column;
} Site;

typedef ARRAY(Site) SiteTable;

/// "file:line:column" for the first file location inside `location`.
const char *siteDescribe(Arena *arena, MlirLocation location);

/// Replaces the location of every op in `module` with a site.
SiteTable sitesAssign(Arena *arena, MlirOperation module);

void sitesWrite(SiteTable sites, LLVMModuleRef module);
SiteTable sitesRead(Arena *arena, LLVMModuleRef module);

/// The site number of an instruction or a function; 0 if it has none.
unsigned siteOf(LLVMValueRef value);
/// The site number in a location that sitesAssign made.
unsigned siteOfLocation(MlirLocation location);

/// Any number is valid: one that is not in the table gives an unknown location.
Site siteAt(SiteTable sites, size_t number);

#endif
