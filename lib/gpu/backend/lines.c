// Line information for profilers and debuggers. Up to here an instruction's debug line is the
// number of its site; this gives it the site's own file, line and column.
#include "lib/gpu/backend/job.h"

#include "lib/support/map.h"

#include <limits.h>
#include <llvm-c/DebugInfo.h>
#include <stdlib.h>
#include <string.h>

/// LLVM's DebugDirectivesOnly, which its C API passes on but does not name.
enum { EMIT_DIRECTIVES_ONLY = 3 };

typedef struct Placed {
  LLVMValueRef value; // A kernel, or an instruction of the last kernel before it.
  Site site;
} Placed;

typedef struct Describer {
  Job *job;
  LLVMDIBuilderRef builder;
  LLVMMetadataRef function;
  Map files; // By the address of a name, which is uniqued.
} Describer;

// A tool that shows the source may run in another folder.
static LLVMMetadataRef fileOf(Describer *describer, Site site) {
  static const char unknown[] = "<unknown>";
  const char *name = site.file ? site.file : unknown;
  LLVMMetadataRef file = mapGet(&describer->files, name);
  if (file)
    return file;
  char whole[PATH_MAX];
  const char *path = realpath(name, whole) ? whole : name;
  file = LLVMDIBuilderCreateFile(describer->builder, path, strlen(path), "", 0);
  mapSet(&describer->job->arena, &describer->files, name, file);
  return file;
}

static void describeUnit(Describer *describer, Site site) {
  static const char producer[] = "norm";
  int kind = describer->job->toolchain->takesLineDirectives ? EMIT_DIRECTIVES_ONLY
                                                            : LLVMDWARFEmissionLineTablesOnly;
  LLVMDIBuilderCreateCompileUnit(describer->builder, LLVMDWARFSourceLanguageC,
                                 fileOf(describer, site), producer, strlen(producer), true, "", 0,
                                 0, "", 0, (LLVMDWARFEmissionKind)kind, 0, false, false, "", 0, "",
                                 0);
}

static void describeKernel(Describer *describer, Placed kernel) {
  LLVMMetadataRef file = fileOf(describer, kernel.site);
  LLVMMetadataRef type =
      LLVMDIBuilderCreateSubroutineType(describer->builder, file, NULL, 0, LLVMDIFlagZero);
  const char *name = llvmName(kernel.value);
  describer->function = LLVMDIBuilderCreateFunction(
      describer->builder, file, name, strlen(name), name, strlen(name), file, kernel.site.line,
      type, false, true, kernel.site.line, LLVMDIFlagZero, true);
  LLVMSetSubprogram(kernel.value, describer->function);
}

static void describeInstruction(Describer *describer, Placed instruction) {
  Site site = instruction.site;
  LLVMMetadataRef scope = describer->function;
  if (site.file && fileOf(describer, site) != LLVMDIScopeGetFile(scope))
    scope =
        LLVMDIBuilderCreateLexicalBlockFile(describer->builder, scope, fileOf(describer, site), 0);
  LLVMInstructionSetDebugLoc(instruction.value,
                             LLVMDIBuilderCreateDebugLocation(describer->job->context, site.line,
                                                              site.column, scope, NULL));
}

void jobResolveLines(Job *job) {
  ARRAY(Placed) all = {0};
  FOR_EACH_FUNCTION (function, job->module) {
    if (!job->keepsLines || !llvmIsKernel(function))
      continue;
    ARRAY_PUSH(&job->arena, all, (Placed){function, siteAt(job->sites, siteOf(function))});
    FOR_EACH_INSTRUCTION (instruction, function)
      ARRAY_PUSH(&job->arena, all, (Placed){instruction, siteAt(job->sites, siteOf(instruction))});
  }
  LLVMStripModuleDebugInfo(job->module);
  if (!all.count)
    return;
  Describer describer = {.job = job, .builder = LLVMCreateDIBuilder(job->module)};
  describeUnit(&describer, all.items[0].site);
  for (size_t i = 0; i < all.count; i++) {
    if (LLVMIsAFunction(all.items[i].value))
      describeKernel(&describer, all.items[i]);
    else
      describeInstruction(&describer, all.items[i]);
  }
  LLVMDIBuilderFinalize(describer.builder);
  LLVMDisposeDIBuilder(describer.builder);
}
