// norm's ops within a host's gpu.module or gpu.launch. Each is replaced where it stands, and the
// code around it is left for the host's own passes.
#include "lib/gpu/lower/lowering.h"

/// The type that arith converts a host's scalar or vector to, so that llvm ops can take it.
static MlirType plainType(Lowering *l, MlirType type) {
  MlirType element = scalarType(l, typeElement(type));
  return mlirTypeIsAVector(type) ? codeVectorType(element, tileRegisterCount(type)) : element;
}

static MlirValue castPlain(Lowering *l, MlirValue value, MlirType to) {
  bool hasIndex = mlirTypeIsAIndex(valueElementType(value)) || mlirTypeIsAIndex(typeElement(to));
  return codeCast(l->c, hasIndex ? "arith.index_cast" : "arith.bitcast", value, to);
}

/// Accesses take a buffer to be aligned to 16 bytes, so one that a gpu.func declares is made so.
static void alignAttribution(Lowering *l, MlirValue memref) {
  if (!mlirValueIsABlockArgument(memref))
    return;
  MlirOperation function = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(memref));
  if (!opIs(function, "gpu.func"))
    return;
  MlirType type = mlirTypeAttrGetValue(opAttribute(function, "function_type"));
  intptr_t position = mlirBlockArgumentGetArgNumber(memref) - mlirFunctionTypeGetNumInputs(type);
  intptr_t count = opInteger(function, "workgroup_attributions", 0);
  if (position < 0 || position >= count)
    return;
  MlirContext context = l->b->context;
  MlirAttribute old = opAttribute(function, "workgroup_attrib_attrs");
  MlirAttribute *all = ARENA_NEW(l->arena, MlirAttribute, (size_t)count);
  for (intptr_t i = 0; i < count; i++)
    all[i] = old.ptr && i < mlirArrayAttrGetNumElements(old)
                 ? mlirArrayAttrGetElement(old, i)
                 : mlirDictionaryAttrGet(context, 0, NULL);
  MlirAttribute given = mlirDictionaryAttrGetElementByName(all[position], irString("llvm.align"));
  if (given.ptr && mlirAttributeIsAInteger(given) &&
      mlirIntegerAttrGetValueInt(given) >= LAYOUT_ACCESS_BYTES)
    return;
  ARRAY(MlirNamedAttribute) entries = {0};
  MlirIdentifier align = mlirIdentifierGet(context, irString("llvm.align"));
  ARRAY_PUSH(l->arena, entries,
             mlirNamedAttributeGet(align, attributeI64(l->b, LAYOUT_ACCESS_BYTES)));
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(all[position]); i++)
    if (!mlirIdentifierEqual(mlirDictionaryAttrGetElement(all[position], i).name, align))
      ARRAY_PUSH(l->arena, entries, mlirDictionaryAttrGetElement(all[position], i));
  all[position] = mlirDictionaryAttrGet(context, (intptr_t)entries.count, entries.items);
  opSetAttribute(function, "workgroup_attrib_attrs", mlirArrayAttrGet(context, count, all));
}

static void importMemref(Lowering *l, MlirValue memref) {
  alignAttribution(l, memref);
  MlirValue address =
      codeCast(l->c, "memref.extract_aligned_pointer_as_index", memref, l->b->index);
  MlirValue pointer = codeCast(l->c, "llvm.inttoptr", castPlain(l, address, l->b->i32),
                               codePointerType(l->c, LOCAL_ADDRESS_SPACE));
  Tile *tile = tileCreate(l, pointerTypeGet(valueElementType(memref)));
  tileSet(tile, 0, (Element){.value = pointer});
  tileBind(l, memref, tile);
}

static void importValue(Lowering *l, MlirValue value) {
  MlirType type = mlirValueGetType(value);
  int64_t constant = 0;
  if (mlirTypeIsAMemRef(type)) {
    importMemref(l, value);
  } else if (!mlirTypeIsAFloat(typeElement(type)) && matchInt(value, &constant)) {
    tileBindUniform(l, value, elementOfBits(l, typeElement(type), (uint64_t)constant));
  } else {
    Tile *tile = tileCreate(l, type);
    MlirValue plain = castPlain(l, value, plainType(l, type));
    for (int reg = 0; reg < tile->count; reg++)
      tileSet(tile, reg,
              elementOfValue(l, tile->type,
                             mlirTypeIsAVector(type) ? codeExtract(l->c, plain, reg) : plain));
    tileBind(l, value, tile);
  }
}

static MlirValue exportValue(Lowering *l, MlirValue result) {
  MlirType type = mlirValueGetType(result);
  Tile *tile = tileOf(l, result);
  MlirValue *elements = ARENA_NEW(l->arena, MlirValue, (size_t)tile->count);
  for (int64_t reg = 0; reg < tile->count; reg++)
    elements[reg] = tileValue(l, tile, reg);
  MlirValue plain = mlirTypeIsAVector(type)
                        ? codeVector(l->c, (ValueList){elements, (size_t)tile->count})
                        : elements[0];
  return castPlain(l, plain, type);
}

static MlirValue alongAxis(Lowering *l, const char *name, const char *axis) {
  return codeLeaf(l->c, name, l->b->index, ATTRIBUTES({"dimension", codeAttribute(l->c, axis)}));
}

/// A host's block may have three dimensions; warps are made of threads in this order.
static MlirValue linearThreadId(Lowering *l) {
  static const char *const axes[] = {"#gpu<dim z>", "#gpu<dim y>", "#gpu<dim x>"};
  MlirValue id = alongAxis(l, "gpu.thread_id", axes[0]);
  for (size_t i = 1; i < COUNT_OF(axes); i++) {
    id = codeBinary(l->c, "arith.muli", id, alongAxis(l, "gpu.block_dim", axes[i]));
    id = codeBinary(l->c, "arith.addi", id, alongAxis(l, "gpu.thread_id", axes[i]));
  }
  return castPlain(l, id, l->b->i32);
}

static bool hasHostTypes(MlirOperation op) {
  intptr_t operands = mlirOperationGetNumOperands(op);
  for (intptr_t i = 0; i < operands + mlirOperationGetNumResults(op); i++) {
    MlirType type = mlirValueGetType(i < operands ? mlirOperationGetOperand(op, i)
                                                  : mlirOperationGetResult(op, i - operands));
    if (mlirTypeIsATensor(type) || !typeToElementType(typeElement(type)) ||
        elementIsNibble(tileElementSize(type)))
      return false;
  }
  return true;
}

static bool isAllowed(MlirOperation op) {
  static const char *const names[] = {
      "norm.lane_rank", "norm.local_store", "norm.local_load", "norm.warp_reduce", "norm.shuffle",
      "norm.lane_id",   "norm.lane_count",  "norm.thread_id",  "norm.pack",        "norm.unpack",
      "norm.opaque",    "norm.barrier",     "norm.convert"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (opIs(op, names[i]) || opIsVote(op))
      return hasHostTypes(op) && !opHasAttribute(op, "all_peers") &&
             !(opIs(op, "norm.local_store") && opOptionalOperand(op, 4).ptr);
  return false;
}

void lowerHostOp(Lowering l, MlirOperation op) {
  builderSetBefore(l.b, op);
  if (!isAllowed(op)) {
    builderFail(l.b,
                "this form of '%s' needs a norm.kernel; a host's code has no tiles, "
                "buffers of norm's own or clusters",
                opName(op));
    return;
  }
  Code code = codeCreate(l.arena, l.b, (MlirRegion){0}, l.b->at);
  l.c = &code;
  l.cluster = 1;
  l.isChecked = false;
  l.threadId = linearThreadId(&l);
  codeFence(l.c, valueDefinition(l.threadId));
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    importValue(&l, mlirOperationGetOperand(op, i));
  lowerOp(&l, op);
  if (l.b->failed)
    return;
  intptr_t count = mlirOperationGetNumResults(op);
  MlirValue *results = ARENA_NEW(l.arena, MlirValue, (size_t)count);
  for (intptr_t i = 0; i < count; i++)
    results[i] = exportValue(&l, mlirOperationGetResult(op, i));
  opReplace(op, results);
}
