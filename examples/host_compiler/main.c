// A small host compiler: host_compiler block.mlir [DEVICE]
//
// It parses a model in linalg, has norm outline the memory-bound layers, and runs the model with
// those as kernels. It then differentiates the last outlined function, and runs and checks its
// backward.
#include "execute.h"

#include <norm/Gradient.h>

#include <stdio.h>
#include <stdlib.h>

static MlirStringRef text(const char *string) {
  return mlirStringRefCreateFromCString(string);
}

static void printError(MlirStringRef message, void *unused) {
  (void)unused;
  fwrite(message.data, 1, message.length, stderr);
}

// Compiling

static MlirContext createContext(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  normRegisterDialects(registry); // A host adds its own here.
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  return context;
}

static void outline(MlirModule module) {
  normRegisterPasses();
  MlirPassManager manager = mlirPassManagerCreate(mlirModuleGetContext(module));
  if (mlirLogicalResultIsFailure(mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(manager),
                                                       text("builtin.module(norm-outline)"),
                                                       printError, NULL)) ||
      mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(manager, mlirModuleGetOperation(module))))
    fail("cannot outline");
  mlirPassManagerDestroy(manager);
}

static MlirBlock bodyOfFirstFunction(MlirModule module) {
  MlirOperation function = mlirBlockGetFirstOperation(mlirModuleGetBody(module));
  MlirBlock body = {NULL};
  if (!mlirOperationIsNull(function) && isNamed(function, "func.func"))
    body = mlirRegionGetFirstBlock(mlirOperationGetRegion(function, 0));
  if (mlirBlockIsNull(body))
    fail("the file must start with a function");
  return body;
}

// Running

// Stands in for real data: numbers from -1/4 to 1/4.
static void makeUp(const NormArgument *tensor, size_t seed) {
  for (size_t i = 0; i < countElements(tensor); i++)
    ((float *)tensor->data)[i] = (float)((i * i + 31 * i + 17 * seed) % 101) / 200 - 0.25F;
}

static void show(const char *name, const NormArgument *tensor) {
  printf("%s starts with", name);
  for (size_t i = 0; i < 4 && i < countElements(tensor); i++)
    printf(" %.3f", ((const float *)tensor->data)[i]);
  printf("\n");
}

static void runForward(Host *host, MlirBlock body) {
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
    makeUp(hostDefine(host, mlirBlockGetArgument(body, i)), (size_t)i);
  hostExecute(host, body);
  MlirOperation end = mlirBlockGetTerminator(body);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
    show("the result", hostFind(host, mlirOperationGetOperand(end, i)));
}

// Differentiating

static void allocate(NormArgument *tensor) {
  tensor->data = calloc(countElements(tensor) + 1, sizeof(float));
  if (!tensor->data)
    fail("out of memory");
}

// The derived forward also gives the values that it saves for the backward. Returns the count of
// `out_arguments`, whose results the caller frees.
static size_t runSavingForward(Host *host, MlirOperation call, NormProgram *forward,
                               NormArgument *out_arguments) {
  const NormSignature *signature = normProgramGetSignature(forward);
  size_t inputs = normSignatureGetInputCount(signature);
  size_t count = normSignatureGetParameterCount(signature);
  for (size_t i = 0; i < inputs; i++)
    out_arguments[i] = *hostFind(host, mlirOperationGetOperand(call, (intptr_t)i));
  require(normSignatureInferResults(signature, out_arguments, count));
  for (size_t i = inputs; i < count; i++)
    allocate(&out_arguments[i]);
  hostLaunch(host, forward, out_arguments);
  return count;
}

static bool isGradient(const NormGradientLink *link) {
  return link->kind == NORM_LINK_RESULT_GRADIENT || link->kind == NORM_LINK_ARGUMENT_GRADIENT;
}

// Each parameter of the backward is linked to one of the forward: it is that, or its gradient.
static void runBackward(Host *host, const NormGradient *gradient, const NormArgument *forward) {
  NormProgram *backward = normGradientGetBackward(gradient);
  const NormSignature *signature = normProgramGetSignature(backward);
  size_t count = normSignatureGetParameterCount(signature);
  NormArgument arguments[NORM_MAX_PARAMETERS];
  for (size_t i = 0; i < count; i++) {
    const NormGradientLink *link = normGradientGetLink(gradient, i);
    arguments[i] = forward[link->parameter];
    if (isGradient(link))
      allocate(&arguments[i]);
    if (link->kind == NORM_LINK_RESULT_GRADIENT)
      makeUp(&arguments[i], (size_t)link->parameter);
  }
  hostLaunch(host, backward, arguments);
  printf("launched %s %s\n", normProgramGetName(backward), normSignatureGetText(signature));
  for (size_t i = normSignatureGetInputCount(signature); i < count; i++)
    show(normSignatureGetParameter(signature, i)->name, &arguments[i]);
  require(normProgramCheck(backward, NULL, arguments, count));
  require(normGradientCheck(gradient, NULL, arguments, count));
  puts("the gradients agree with finite differences");
  for (size_t i = 0; i < count; i++)
    if (isGradient(normGradientGetLink(gradient, i)))
      free(arguments[i].data);
}

static void differentiate(Host *host, MlirOperation call) {
  NormProgram *program = hostProgramOf(host, call);
  NormGradient *gradient = NULL;
  require(normGradientCreate(program, NULL, &gradient));
  NormArgument forward[NORM_MAX_PARAMETERS];
  size_t count = runSavingForward(host, call, normGradientGetForward(gradient), forward);
  runBackward(host, gradient, forward);
  for (size_t i = (size_t)mlirOperationGetNumOperands(call); i < count; i++)
    free(forward[i].data);
  normGradientDestroy(gradient);
  normProgramRelease(program);
}

static MlirOperation lastCall(MlirBlock body) {
  MlirOperation last = {NULL};
  for (MlirOperation op = mlirBlockGetFirstOperation(body); !mlirOperationIsNull(op);
       op = mlirOperationGetNextInBlock(op))
    if (isNamed(op, "func.call"))
      last = op;
  if (mlirOperationIsNull(last))
    fail("there is nothing to differentiate");
  return last;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3)
    fail("usage: host_compiler FILE [DEVICE]");
  static Host host;
  MlirContext context = createContext();
  host.module = mlirModuleCreateParseFromFile(context, text(argv[1]));
  if (mlirModuleIsNull(host.module))
    fail("cannot read %s", argv[1]);
  outline(host.module);

  require(normDeviceOpenOrSimulate(argv[2], &host.device));
  MlirBlock body = bodyOfFirstFunction(host.module);
  runForward(&host, body);
  differentiate(&host, lastCall(body));

  hostClear(&host);
  normDeviceRelease(host.device);
  mlirModuleDestroy(host.module);
  mlirContextDestroy(context);
  return EXIT_SUCCESS;
}
