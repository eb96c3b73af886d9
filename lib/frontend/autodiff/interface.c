#include "lib/frontend/autodiff/interface.h"

#include <ctype.h>
#include <string.h>

static MlirAttribute entryOf(MlirAttribute dictionary, const char *name) {
  return dictionary.ptr ? mlirDictionaryAttrGetElementByName(dictionary, irString(name))
                        : noAttribute;
}

static void readList(Arena *arena, MlirOperation function, bool isResult, Interface *interface) {
  MlirType type = mlirTypeAttrGetValue(opAttribute(function, "function_type"));
  MlirAttribute all = opAttribute(function, isResult ? "res_attrs" : "arg_attrs");
  intptr_t count =
      isResult ? mlirFunctionTypeGetNumResults(type) : mlirFunctionTypeGetNumInputs(type);
  for (intptr_t i = 0; i < count; i++) {
    MlirAttribute own = all.ptr ? mlirArrayAttrGetElement(all, i) : noAttribute;
    const char *name = attributeString(entryOf(own, "norm.name"));
    ARRAY_PUSH(
        arena, *interface,
        (Parameter){.name = name ? name
                                 : arenaFormat(arena, "%s%d", isResult ? "result" : "arg", (int)i),
                    .type = isResult ? mlirFunctionTypeGetResult(type, i)
                                     : mlirFunctionTypeGetInput(type, i),
                    .attributes = own,
                    .isResult = isResult,
                    .isOverwritten = entryOf(own, "norm.overwritten_by").ptr != NULL,
                    .hasNoGradient = entryOf(own, "norm.no_gradient").ptr != NULL});
  }
}

Interface interfaceRead(Arena *arena, MlirOperation function) {
  Interface interface = {0};
  readList(arena, function, false, &interface);
  readList(arena, function, true, &interface);
  return interface;
}

size_t interfaceArgumentCount(const Interface *interface) {
  size_t count = 0;
  while (count < interface->count && !interface->items[count].isResult)
    count++;
  return count;
}

static const Parameter *find(const Interface *interface, const char *name, size_t length) {
  for (size_t i = 0; i < interface->count; i++)
    if (irStringIs(mlirStringRefCreate(name, length), interface->items[i].name))
      return &interface->items[i];
  return NULL;
}

void interfaceAdd(Arena *arena, Interface *interface, const char *name, MlirType type,
                  bool isResult) {
  const char *unique = name;
  for (int number = 2; find(interface, unique, strlen(unique)); number++)
    unique = arenaFormat(arena, "%s_%d", name, number);
  ARRAY_PUSH(arena, *interface, (Parameter){.name = unique, .type = type, .isResult = isResult});
}

static MlirAttribute attributesOf(Builder *b, const Parameter *parameter) {
  if (parameter->attributes.ptr)
    return parameter->attributes;
  MlirNamedAttribute name =
      mlirNamedAttributeGet(mlirIdentifierGet(b->context, irString("norm.name")),
                            attributeFromString(b, parameter->name));
  return mlirDictionaryAttrGet(b->context, 1, &name);
}

void interfaceWrite(Builder *b, const Interface *interface, MlirOperation function) {
  MlirType types[interface->count + 1];
  MlirAttribute attributes[interface->count + 1];
  for (size_t i = 0; i < interface->count; i++) {
    types[i] = interface->items[i].type;
    attributes[i] = attributesOf(b, &interface->items[i]);
  }
  intptr_t inputs = (intptr_t)interfaceArgumentCount(interface);
  intptr_t results = (intptr_t)interface->count - inputs;
  opSetAttribute(
      function, "function_type",
      mlirTypeAttrGet(mlirFunctionTypeGet(b->context, inputs, types, results, types + inputs)));
  opSetAttribute(function, "arg_attrs", mlirArrayAttrGet(b->context, inputs, attributes));
  opSetAttribute(function, "res_attrs", mlirArrayAttrGet(b->context, results, attributes + inputs));
}

// A tensor's name outside size(...) stands for its address or its strides.
static bool speaksOfArgumentSizes(const Interface *interface, const char *fact) {
  bool isInSize = false;
  for (size_t length = 0; *fact; fact += length ? length : 1) {
    for (length = 0; isalnum((unsigned char)fact[length]) || fact[length] == '_';)
      length++;
    const Parameter *parameter = find(interface, fact, length);
    if (parameter && (parameter->isResult || (mlirTypeIsAShaped(parameter->type) && !isInSize)))
      return false;
    if (length)
      isInSize = irStringIs(mlirStringRefCreate(fact, length), "size");
  }
  return true;
}

void interfaceKeepSizeFacts(Builder *b, const Interface *interface, MlirOperation function) {
  MlirAttribute all = opAttribute(function, "norm.facts");
  intptr_t total = all.ptr ? mlirArrayAttrGetNumElements(all) : 0, count = 0;
  MlirAttribute kept[total + 1];
  for (intptr_t i = 0; i < total; i++)
    if (speaksOfArgumentSizes(interface, attributeString(mlirArrayAttrGetElement(all, i))))
      kept[count++] = mlirArrayAttrGetElement(all, i);
  opSetAttribute(function, "norm.facts",
                 count ? mlirArrayAttrGet(b->context, count, kept) : noAttribute);
}
