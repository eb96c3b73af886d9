// norm-outline: moves each row program of a larger function into a function of its own.
//
//   func.func @layer(%x, %a, %w, %b) {
//     %h = linalg.matmul ins(%x, %a) ...
//     %sum = arith.addf %h, %x
//     %n = norm.rms_norm %sum weight(%w) ...
//     %y = linalg.matmul ins(%n, %b) ...
//
// becomes
//
//   func.func @layer(%x, %a, %w, %b) attributes {norm.host} {
//     %h = linalg.matmul ins(%x, %a) ...
//     %n = func.call @layer_rows(%h, %x, %w)
//     %y = linalg.matmul ins(%n, %b) ...
//   func.func private @layer_rows(%h, %x, %w) attributes {norm.outlined} {
//     %sum = arith.addf %h, %x
//     %n = norm.rms_norm %sum weight(%w) ...
//
// Fusable ops that use each other's results form a cluster, which grows until one of the host's ops
// uses it. So the call can stand where the last member stood, and none of the host's work moves. A
// cluster is outlined if it has a norm op, a reduction, a gather or a scatter. Whether it is one
// row program is asked of the analysis itself; if not, it is cut after the longest start that is.
#include "lib/frontend/outline/outline.h"
#include "dialect/dialect.h"
#include "dialect/host_shims.h"
#include "lib/frontend/linalg/from_linalg.h"
#include "lib/frontend/linalg/loops.h"
#include "lib/frontend/linalg/windows.h"
#include "lib/frontend/outline/declarations.h"
#include "lib/frontend/outline/extract.h"
#include "lib/frontend/outline/in_place.h"
#include "lib/ir/ops.h"
#include "lib/ir/tensor_ops.h"

#include <mlir-c/AffineMap.h>
#include <mlir-c/Diagnostics.h>
#include <pthread.h>

static const char *const rowOps[] = {
    "norm.rms_norm",
    "norm.layer_norm",
    "norm.group_norm",
    "norm.rms_norm_backward",
    "norm.layer_norm_backward",
    "norm.group_norm_backward",
    "norm.softmax",
    "norm.log_softmax",
    "norm.quantize",
    "norm.dequantize",
    "norm.swizzle",
    "norm.unswizzle",
    "norm.softmax_backward",
    "norm.log_softmax_backward",
    "norm.reduce",
    "norm.broadcast",
    "norm.iota",
    "norm.transpose",
    "norm.gather",
    "norm.reverse",
    "norm.argmax",
    "norm.argmin",
    "norm.top_k",
    "norm.scan",
    "norm.random",
    "norm.stop_gradient",
    "tensor.gather",
};

// A longer loop stays one, and the row programs in its body are outlined.
enum { MAX_OUTLINED_ITERATIONS = 32 };

// concat, and insert_slice at offsets that the host knows, stay with the host, which can do them
// without copying the rest.
static const char *const views[] = {"tensor.cast", "tensor.collapse_shape", "tensor.expand_shape",
                                    "tensor.extract_slice"};

typedef struct Cluster {
  struct Cluster *mergedInto;
  bool closed;
  OpArray members;
} Cluster;

typedef struct Outliner {
  Pass *pass;
  RowProgramTest accepts;
  MlirSymbolTable symbols;
  const char *name;       // Of the next function, before it is made unique.
  OutlinedArray outlined; // From the function at hand.
} Outliner;

static bool isOneOf(MlirOperation op, const char *const *names, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (opIs(op, names[i]))
      return true;
  return false;
}

// Trials

// The context's other threads may be reporting faults of their own.
static MlirLogicalResult dropIfFromThread(MlirDiagnostic diagnostic, void *thread) {
  (void)diagnostic;
  return pthread_equal(*(pthread_t *)thread, pthread_self()) ? mlirLogicalResultSuccess()
                                                             : mlirLogicalResultFailure();
}

static MlirModule beginTrial(const Outliner *outliner) {
  MlirModule trial = mlirModuleCreateEmpty(mlirOperationGetLocation(outliner->pass->module));
  builderSetAtEnd(outliner->pass->builder, mlirModuleGetBody(trial));
  return trial;
}

static bool endTrial(const Outliner *outliner, MlirModule trial) {
  MlirContext context = outliner->pass->builder->context;
  pthread_t thread = pthread_self();
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(context, dropIfFromThread, &thread, NULL);
  bool accepted = outliner->accepts(mlirModuleGetOperation(trial));
  mlirContextDetachDiagnosticHandler(context, handler);
  mlirModuleDestroy(trial);
  return accepted;
}

static bool isRowProgram(const Outliner *outliner, OpArray members) {
  Pass *pass = outliner->pass;
  Extraction extraction = extractionCreate(pass->arena, members);
  MlirModule trial = beginTrial(outliner);
  extractionBuildFunction(pass->arena, pass->builder, &extraction, "trial");
  return endTrial(outliner, trial);
}

static size_t longestRowProgram(const Outliner *outliner, OpArray members) {
  size_t good = 0;
  size_t bad = members.count + 1;
  for (size_t count = members.count; good + 1 < bad; count = (good + bad) / 2) {
    if (isRowProgram(outliner, (OpArray){members.items, count}))
      good = count;
    else
      bad = count;
  }
  return good;
}

// Which ops

static bool isFusable(const Outliner *outliner, MlirOperation op);

static bool isShortLoop(const Outliner *outliner, MlirOperation op) {
  int64_t count = opIs(op, "scf.for") ? loopCount(outliner->pass->arena, op) : -1;
  if (count < 1 || count > MAX_OUTLINED_ITERATIONS || !mlirOperationGetNumResults(op))
    return false;
  FOR_EACH_OP (inner, opBlock(op, 0))
    if (!opIs(inner, "scf.yield") && !opIsRecomputed(inner) && !isFusable(outliner, inner))
      return false;
  return isRowProgram(outliner, (OpArray){&op, 1});
}

static bool padsForScan(Arena *arena, MlirOperation op) {
  MlirOpOperand use = mlirValueGetFirstUse(opResult(op));
  return opIs(op, "tensor.pad") && !mlirOpOperandIsNull(use) &&
         mlirOpOperandIsNull(mlirOpOperandGetNextUse(use)) &&
         windowIsScan(arena, mlirOpOperandGetOwner(use));
}

// A body with branches or loops can be judged only after they are rewritten.
static bool needsRewriting(Arena *arena, MlirOperation op) {
  OpArray nested = opCollect(arena, op, NULL);
  for (size_t i = 0; i < nested.count; i++)
    if (opInDialect(nested.items[i], "scf") || opIs(nested.items[i], "affine.apply"))
      return true;
  return false;
}

// Upstream gives each of these a byte in a buffer, and norm's kernels take two to a byte.
static bool touchesNibbles(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (typeBits(mlirValueGetType(mlirOperationGetOperand(op, i))) == 4)
      return true;
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    if (typeBits(mlirValueGetType(mlirOperationGetResult(op, i))) == 4)
      return true;
  return false;
}

static bool isFusable(const Outliner *outliner, MlirOperation op) {
  Arena *arena = outliner->pass->arena;
  if (opIs(op, "norm.assert"))
    return true;
  if (!mlirOperationGetNumResults(op) || !valueIsTensor(opResult(op)) || !opHasRowTypes(op) ||
      touchesNibbles(op))
    return false;
  if (linalgConverts(op))
    return needsRewriting(arena, op) ? isRowProgram(outliner, (OpArray){&op, 1})
                                     : !linalgRefusal(arena, op);
  return elementOpNamed(opName(op)) || isOneOf(op, rowOps, COUNT_OF(rowOps)) ||
         isOneOf(op, views, COUNT_OF(views)) || opScatteredInto(arena, op).ptr ||
         padsForScan(arena, op) || isShortLoop(outliner, op);
}

static bool isLinalgReduction(MlirOperation op) {
  MlirAttribute maps = shimLinalgIndexingMaps(op);
  if (!maps.ptr)
    return opIs(op, "linalg.softmax");
  MlirAffineMap first = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, 0));
  for (intptr_t loop = 0; loop < mlirAffineMapGetNumDims(first); loop++)
    if (shimLinalgLoopReduces(op, loop))
      return true;
  return false;
}

static bool startsRowProgram(Arena *arena, MlirOperation op) {
  if (opIs(op, "scf.for"))
    FOR_EACH_OP (inner, opBlock(op, 0))
      if (startsRowProgram(arena, inner))
        return true;
  return opInDialect(op, "norm") || isLinalgReduction(op) || linalgGathers(arena, op) ||
         opIs(op, "tensor.gather") || opIs(op, "tensor.scatter");
}

static bool isWorthOutlining(Arena *arena, OpArray members) {
  for (size_t i = 0; i < members.count; i++)
    if (startsRowProgram(arena, members.items[i]))
      return true;
  return false;
}

// Clusters

static Cluster *clusterOf(const Map *clusters, MlirOperation op) {
  Cluster *cluster = op.ptr ? mapGet(clusters, op.ptr) : NULL;
  while (cluster && cluster->mergedInto)
    cluster = cluster->mergedInto;
  return cluster;
}

// Merges the open clusters that `op` uses and returns the result, or closes them.
static Cluster *joinOrClose(Arena *arena, const Map *clusters, MlirOperation op, bool joins) {
  Cluster *joined = NULL;
  ValueArray used = opUsedValues(arena, op);
  for (size_t i = 0; i < used.count; i++) {
    Cluster *cluster = clusterOf(clusters, valueDefinition(used.items[i]));
    if (!cluster || cluster->closed || cluster == joined)
      continue;
    if (!joins)
      cluster->closed = true;
    else if (joined)
      cluster->mergedInto = joined;
    else
      joined = cluster;
  }
  return joined;
}

typedef ARRAY(Cluster *) ClusterArray;

static bool checksElements(Arena *arena, MlirOperation op) {
  return opIs(op, "norm.assert") || opCollect(arena, op, "cf.assert").count;
}

// A recomputed op is no member, but it passes its operands' cluster on to its users.
static ClusterArray findClusters(const Outliner *outliner, MlirBlock block) {
  Arena *arena = outliner->pass->arena;
  Map clusters = {0};
  OpArray checks = {0};
  FOR_EACH_OP (op, block) {
    bool recomputed = opIsRecomputed(op);
    bool fusable = !recomputed && isFusable(outliner, op);
    Cluster *cluster =
        joinOrClose(arena, &clusters, op, recomputed || fusable || opIs(op, "cf.assert"));
    if (fusable && !cluster)
      cluster = ARENA_NEW(arena, Cluster, 1);
    if (cluster)
      mapSet(arena, &clusters, op.ptr, cluster);
    if (fusable && checksElements(arena, op))
      ARRAY_PUSH(arena, checks, op);
    // The host's work may rely on an assert before it, which must therefore not move past it.
    for (; checks.count && !recomputed && !fusable && !opIs(op, "cf.assert"); checks.count--)
      clusterOf(&clusters, checks.items[checks.count - 1])->closed = true;
  }
  ClusterArray found = {0};
  FOR_EACH_OP (op, block) {
    Cluster *cluster = opIsRecomputed(op) ? NULL : clusterOf(&clusters, op);
    if (cluster && !cluster->members.count)
      ARRAY_PUSH(arena, found, cluster);
    if (cluster)
      ARRAY_PUSH(arena, cluster->members, op);
  }
  return found;
}

// Outlining

static void outline(Outliner *outliner, OpArray members) {
  Pass *pass = outliner->pass;
  Builder *b = pass->builder;
  Extraction extraction = extractionCreate(pass->arena, members);
  if (!extraction.outputs.count)
    return;
  builderSetAtEnd(b, opBlock(pass->module, 0));
  MlirOperation function = extractionBuildFunction(pass->arena, b, &extraction, outliner->name);
  opSetAttribute(function, "norm.outlined", attributeUnit(b, true));
  const char *name = attributeString(mlirSymbolTableInsert(outliner->symbols, function));
  MlirOperation call = extractionReplaceByCall(b, &extraction, name);
  ARRAY_PUSH(pass->arena, outliner->outlined, (Outlined){function, call});
}

// An op that fails even alone stays with the host. A norm op cannot: compiling it will say why.
static void outlineCluster(Outliner *outliner, OpArray members) {
  Arena *arena = outliner->pass->arena;
  while (isWorthOutlining(arena, members)) {
    size_t accepted = longestRowProgram(outliner, members);
    OpArray start = {members.items, accepted ? accepted : 1};
    members = (OpArray){members.items + start.count, members.count - start.count};
    if (accepted ? isWorthOutlining(arena, start) : opInDialect(start.items[0], "norm"))
      outline(outliner, start);
  }
}

static void outlineRegions(Outliner *outliner, MlirOperation parent) {
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(parent); i++)
    for (MlirBlock block = opBlock(parent, i); block.ptr; block = mlirBlockGetNextInRegion(block)) {
      FOR_EACH_OP (op, block)
        if ((opInDialect(op, "scf") || opInDialect(op, "affine")) && !isShortLoop(outliner, op))
          outlineRegions(outliner, op);
      ClusterArray clusters = findClusters(outliner, block);
      for (size_t k = 0; k < clusters.count; k++)
        outlineCluster(outliner, clusters.items[k]->members);
    }
}

// A scatter that is not in place copies the whole tensor.
static void scatterInPlace(const Outliner *outliner, Outlined program) {
  Pass *pass = outliner->pass;
  for (intptr_t result = 0; result < mlirOperationGetNumResults(program.call); result++) {
    intptr_t argument = functionUpdatedArgument(pass->arena, program.function, result);
    if (argument < 0 || !declarationsOverwrite(pass, program, argument, result))
      continue;
    MlirModule trial = beginTrial(outliner);
    mlirBlockAppendOwnedOperation(mlirModuleGetBody(trial), mlirOperationClone(program.function));
    if (!endTrial(outliner, trial))
      declarationsKeep(program, argument);
  }
}

static bool outlineFunction(Outliner *outliner, MlirOperation host) {
  Pass *pass = outliner->pass;
  outliner->name = arenaFormat(pass->arena, "%s_rows", opString(host, "sym_name"));
  outliner->outlined = (OutlinedArray){0};
  outlineRegions(outliner, host);
  if (opIs(host, "func.func"))
    opSetAttribute(host, "norm.host", attributeUnit(pass->builder, true));
  if (!declarationsHandOver(pass, host, outliner->outlined))
    return false;
  for (size_t i = 0; i < outliner->outlined.count; i++)
    scatterInPlace(outliner, outliner->outlined.items[i]);
  return true;
}

// The --schedule flag gives every function its schedule, so it is enough that one of them uses it.
static bool checkScheduleApplies(Pass *pass, MlirOperation host, MlirAttribute schedule) {
  FOR_EACH_OP (op, opBlock(pass->module, 0))
    if (opHasAttribute(op, "norm.outlined") && opAttribute(op, "norm.schedule").ptr == schedule.ptr)
      return true;
  return irError(mlirOperationGetLocation(host),
                 "the schedule '%s' applies to nothing: this function has no norm op or reduction "
                 "to outline",
                 attributeString(schedule));
}

// Any dialect's function will do, but not one that runs in a kernel.
static bool isHost(MlirOperation op) {
  return shimOpIsFunction(op) && opBlock(op, 0).ptr && !opHasAttribute(op, "norm.outlined") &&
         !shimIsHelper(op);
}

bool outlineModule(Pass *pass, RowProgramTest accepts) {
  Outliner outliner = {
      .pass = pass, .accepts = accepts, .symbols = mlirSymbolTableCreate(pass->module)};
  OpArray hosts = {0};
  FOR_EACH_OP (op, opBlock(pass->module, 0))
    if (isHost(op))
      ARRAY_PUSH(pass->arena, hosts, op);
  MlirAttribute *schedules = ARENA_NEW(pass->arena, MlirAttribute, hosts.count + 1);
  bool succeeded = true;
  for (size_t i = 0; succeeded && i < hosts.count; i++) {
    schedules[i] = opAttribute(hosts.items[i], "norm.schedule");
    succeeded = outlineFunction(&outliner, hosts.items[i]);
  }
  for (size_t i = 0; succeeded && i < hosts.count; i++)
    succeeded = !schedules[i].ptr || checkScheduleApplies(pass, hosts.items[i], schedules[i]);
  mlirSymbolTableDestroy(outliner.symbols);
  return succeeded;
}
