#include "lib/gpu/backend/sites.h"

#include "lib/gpu/backend/llvm_ir.h"
#include "lib/ir/ir.h"
#include "lib/support/map.h"

#include <stdint.h>

#define SITES_METADATA "norm.sites"

static const Site unknownSite = {.location = "<unknown location>", .message = ""};

// The first file location inside `location`, or a null one.
static MlirLocation findFileLocation(Arena *arena, MlirLocation location) {
  if (mlirLocationIsAFileLineColRange(location))
    return location;
  if (mlirLocationIsAName(location))
    return findFileLocation(arena, mlirLocationNameGetChildLoc(location));
  if (mlirLocationIsACallSite(location))
    return findFileLocation(arena, mlirLocationCallSiteGetCallee(location));
  MlirLocation found = {0};
  if (mlirLocationIsAFused(location)) {
    unsigned count = mlirLocationFusedGetNumLocations(location);
    MlirLocation *parts = ARENA_NEW(arena, MlirLocation, count);
    mlirLocationFusedGetLocations(location, parts);
    for (unsigned i = 0; i < count && mlirLocationIsNull(found); i++)
      found = findFileLocation(arena, parts[i]);
  }
  return found;
}

const char *siteDescribe(Arena *arena, MlirLocation location) {
  location = findFileLocation(arena, location);
  if (mlirLocationIsNull(location))
    return unknownSite.location;
  MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location));
  return arenaFormat(arena, "%.*s:%d:%d", (int)file.length, file.data,
                     mlirLocationFileLineColRangeGetStartLine(location),
                     mlirLocationFileLineColRangeGetStartColumn(location));
}

static Site createSite(Arena *arena, MlirLocation location, const char *message) {
  Site site = {.location = siteDescribe(arena, location), .message = message};
  location = findFileLocation(arena, location);
  if (mlirLocationIsNull(location))
    return site;
  site.file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location)).data;
  site.line = (unsigned)mlirLocationFileLineColRangeGetStartLine(location);
  site.column = (unsigned)mlirLocationFileLineColRangeGetStartColumn(location);
  return site;
}

typedef struct SiteAssigner {
  Arena *arena;
  SiteTable sites;
  Map replacements; ///< From a location to the one with its site.
} SiteAssigner;

static MlirLocation locationWithSite(SiteAssigner *assigner, MlirOperation op) {
  MlirLocation source = mlirOperationGetLocation(op);
  const char *message =
      attributeString(mlirOperationGetDiscardableAttributeByName(op, irString("norm.message")));
  MlirLocation location = {message ? NULL : mapGet(&assigner->replacements, source.ptr)};
  if (!mlirLocationIsNull(location))
    return location;
  location = mlirLocationFileLineColGet(mlirOperationGetContext(op), irString("sites"),
                                        (unsigned)assigner->sites.count, 0);
  ARRAY_PUSH(assigner->arena, assigner->sites,
             createSite(assigner->arena, source, message ? message : ""));
  if (!message)
    mapSet(assigner->arena, &assigner->replacements, source.ptr, location.ptr);
  return location;
}

// The translation keeps lines only in a function that has a scope of its own.
static void addDebugScope(Arena *arena, MlirOperation function, unsigned line) {
  MlirContext context = mlirOperationGetContext(function);
  const char *text = arenaFormat(
      arena,
      "#llvm.di_subprogram<id = distinct[0]<>, compileUnit = <id = distinct[1]<>, "
      "sourceLanguage = DW_LANG_C, file = <\"sites\" in \"\">, isOptimized = false, "
      "emissionKind = LineTablesOnly>, name = \"f\", file = <\"sites\" in \"\">, line = %u, "
      "subprogramFlags = Definition, type = <>>",
      line);
  MlirLocation location = mlirOperationGetLocation(function);
  MlirAttribute scope = mlirAttributeParseGet(context, irString(text));
  mlirOperationSetLocation(function, mlirLocationFusedGet(context, 1, &location, scope));
}

SiteTable sitesAssign(Arena *arena, MlirOperation module) {
  SiteAssigner assigner = {.arena = arena};
  ARRAY_PUSH(arena, assigner.sites, unknownSite);
  OpArray ops = opCollect(arena, module, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    MlirLocation location = locationWithSite(&assigner, op);
    mlirOperationSetLocation(op, location);
    if (opIs(op, "llvm.func") && !mlirBlockIsNull(opBlock(op, 0)))
      addDebugScope(arena, op, siteOfLocation(location));
  }
  return assigner.sites;
}

void sitesWrite(SiteTable sites, LLVMModuleRef module) {
  for (size_t i = 0; i < sites.count; i++)
    llvmAddStrings(module, SITES_METADATA, sites.items[i].location, sites.items[i].message);
}

SiteTable sitesRead(Arena *arena, LLVMModuleRef module) {
  size_t count;
  StringPair *pairs = llvmGetStrings(arena, module, SITES_METADATA, &count);
  SiteTable sites = {0};
  for (size_t i = 0; i < count; i++)
    ARRAY_PUSH(arena, sites, (Site){.location = pairs[i][0], .message = pairs[i][1]});
  return sites;
}

unsigned siteOf(LLVMValueRef value) {
  return LLVMIsAInstruction(value) || LLVMIsAFunction(value) ? LLVMGetDebugLocLine(value) : 0;
}

unsigned siteOfLocation(MlirLocation location) {
  if (mlirLocationIsAFused(location) && mlirLocationFusedGetNumLocations(location) == 1)
    mlirLocationFusedGetLocations(location, &location);
  return mlirLocationIsAFileLineColRange(location)
             ? (unsigned)mlirLocationFileLineColRangeGetStartLine(location)
             : 0;
}

Site siteAt(SiteTable sites, size_t number) {
  return number < sites.count ? sites.items[number] : unknownSite;
}
