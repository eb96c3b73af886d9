// The last step, by the vendors' tools: ptxas makes a cubin, and ld.lld an hsaco.
#include "lib/gpu/backend/job.h"

#include "dialect/llvm_shims.h"
#include "lib/gpu/backend/tool.h"

#include <elf.h>
#include <llvm-c/Object.h>
#include <llvm/Config/llvm-config.h>
#include <stdlib.h>
#include <string.h>

#define QUOTE(token) #token
#define QUOTE_VALUE(macro) QUOTE(macro)
#define LLVM_MAJOR QUOTE_VALUE(LLVM_VERSION_MAJOR)

static const ToolSearch ptxasSearch = {
    "NORM_PTXAS", (const char *const[]){"ptxas", NULL},
    (const char *const[]){"$CUDA_HOME/bin", "$CUDA_PATH/bin", "/usr/local/cuda/bin", NULL},
    "a cubin needs ptxas, which was not found: install the CUDA Toolkit"};

static const ToolSearch linkerSearch = {
    "NORM_LLD", (const char *const[]){"ld.lld-" LLVM_MAJOR, "ld.lld", NULL},
    (const char *const[]){("/usr/lib/llvm-" LLVM_MAJOR "/bin"), "$ROCM_PATH/llvm/bin",
                          "$ROCM_PATH/lib/llvm/bin", "/opt/rocm/llvm/bin", "/opt/rocm/lib/llvm/bin",
                          NULL},
    "an hsaco needs ld.lld, which was not found: install lld or ROCm"};

void backendDescribeTool(const Chip *chip, Text *out_text) {
  Arena arena = {0};
  const char *path = NULL;
  NormStatus status = toolFind(
      chip->primitives == ChipPrimitivesNvvm ? &ptxasSearch : &linkerSearch, &arena, &path);
  if (normStatusIsOk(status))
    status = toolAskVersion(path, out_text);
  if (!normStatusIsOk(status))
    textAppend(out_text, "%s", normStatusGetMessage(status));
  normStatusDestroy(status);
  arenaDestroy(&arena);
}

static NormStatus convert(Job *job, const char *const *arguments, NormCodeFormat format,
                          Text *log) {
  Text output = {0};
  NormStatus status = toolRun(arguments, LLVMGetBufferStart(job->emitted),
                              LLVMGetBufferSize(job->emitted), &output, log);
  if (normStatusIsOk(status)) {
    job->code->format = format;
    job->code->size = output.length;
    job->code->bytes = textTake(&output);
  }
  textDestroy(&output);
  return status;
}

// On CDNA the count includes accumulation registers, so it may pass the most that we plan for.
static void setOccupancy(const Chip *chip, NormKernelInfo *info) {
  NormResources *resources = &info->resources;
  Chip roomy = *chip;
  roomy.maxRegistersPerThread = resources->registers;
  resources->blocksPerProcessor =
      chipResidentBlocks(&roomy, info->threads, resources->registers, resources->localBytes);
}

// NVIDIA

// The number just before the first `unit` in `text`; 0 if there is none.
static int32_t numberBefore(const char *text, const char *unit) {
  const char *start = strstr(text, unit);
  if (!start)
    return 0;
  while (start > text && start[-1] >= '0' && start[-1] <= '9')
    start--;
  return (int32_t)strtol(start, NULL, 10);
}

//   ptxas info    : Function properties for NAME
//       0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
//   ptxas info    : Used 32 registers, used 1 barriers, 128 bytes smem
static void readPtxasLog(const Chip *chip, const char *log, NormKernelInfo *info) {
  static const char heading[] = "Function properties for ";
  size_t length = strlen(info->name);
  for (const char *at = strstr(log, heading); at; at = strstr(at, heading)) {
    at += strlen(heading);
    if (strncmp(at, info->name, length) != 0 || at[length] != '\n')
      continue;
    info->resources.spillBytes = numberBefore(at, " bytes stack frame");
    info->resources.registers = numberBefore(at, " registers");
    setOccupancy(chip, info);
  }
}

static bool isTooOld(const char *log) {
  return strstr(log, "Unsupported .version") || strstr(log, "is not defined for option 'gpu-name'");
}

NormStatus jobAssemblePtx(Job *job) {
  const char *arguments[] = {NULL, "--verbose", "--gpu-name", job->chip->name, NULL};
  RETURN_IF_FAILED(toolFind(&ptxasSearch, &job->arena, &arguments[0]));
  Text log = {0};
  NormStatus status = convert(job, arguments, NORM_CODE_CUBIN, &log);
  for (size_t i = 0; normStatusIsOk(status) && i < job->code->kernelCount; i++)
    readPtxasLog(job->chip, textString(&log), &job->code->kernels[i].info);
  if (!normStatusIsOk(status) && isTooOld(textString(&log))) {
    normStatusDestroy(status);
    status = normStatusCreate(NORM_UNAVAILABLE, "%s is too old for %s, which needs PTX %d.%d",
                              arguments[0], job->chip->name, job->chip->ptxVersion / 10,
                              job->chip->ptxVersion % 10);
  } else if (!normStatusIsOk(status)) {
    NormStatus cause = status;
    status = normStatusCreate(
        normStatusGetCode(cause),
        "%s\nNORM_PTXAS can name another ptxas; if it is empty, the driver compiles the PTX",
        normStatusGetMessage(cause));
    normStatusDestroy(cause);
  }
  textDestroy(&log);
  return status;
}

bool backendDriverLoads(const BackendCode *code, int driverVersion) {
  static const char mark[] = "Cuda compilation tools, release ";
  const char *at = code->format == NORM_CODE_CUBIN && driverVersion > 0
                       ? memmem(code->bytes, code->size, mark, strlen(mark))
                       : NULL;
  return !at || strtol(at + strlen(mark), NULL, 10) <= driverVersion / 1000;
}

// AMD

// The contents of the first note in a section, which LLVM wrote.
static MlirStringRef firstNote(const char *section) {
  Elf64_Nhdr header;
  memcpy(&header, section, sizeof header);
  size_t nameBytes = ((size_t)header.n_namesz + 3) / 4 * 4;
  return mlirStringRefCreate(section + sizeof header + nameBytes, header.n_descsz);
}

static MlirStringRef findMetadata(LLVMBinaryRef object) {
  MlirStringRef metadata = {"", 0};
  LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(object);
  for (; !LLVMObjectFileIsSectionIteratorAtEnd(object, section); LLVMMoveToNextSection(section)) {
    const char *name = LLVMGetSectionName(section);
    if (name && !strcmp(name, ".note") && LLVMGetSectionSize(section) > sizeof(Elf64_Nhdr))
      metadata = firstNote(LLVMGetSectionContents(section));
  }
  LLVMDisposeSectionIterator(section);
  return metadata;
}

static int32_t field(MlirStringRef metadata, const NormKernelInfo *info, const char *name) {
  return (int32_t)shimKernelMetadata(metadata, info->name, name);
}

static NormStatus readNotes(Job *job) {
  char *message = NULL;
  LLVMBinaryRef object = LLVMCreateBinary(job->emitted, job->context, &message);
  LLVMDisposeMessage(message);
  if (!object)
    return normStatusCreate(NORM_INTERNAL, "LLVM cannot read the object that it wrote");
  MlirStringRef metadata = findMetadata(object);
  for (size_t i = 0; i < job->code->kernelCount; i++) {
    NormKernelInfo *info = &job->code->kernels[i].info;
    info->resources.registers = field(metadata, info, ".vgpr_count");
    info->resources.scalarRegisters = field(metadata, info, ".sgpr_count");
    info->resources.spillBytes = field(metadata, info, ".private_segment_fixed_size");
    info->resources.localBytes =
        field(metadata, info, ".group_segment_fixed_size") + info->dynamicLocalBytes;
    setOccupancy(job->chip, info);
  }
  LLVMDisposeBinary(object);
  return normStatusOk();
}

NormStatus jobLinkCodeObject(Job *job) {
  const char *arguments[] = {NULL, "-shared", "--no-undefined", "--threads=1", NULL};
  RETURN_IF_FAILED(toolFind(&linkerSearch, &job->arena, &arguments[0]));
  Text log = {0};
  NormStatus status = convert(job, arguments, NORM_CODE_HSACO, &log);
  textDestroy(&log);
  return normStatusIsOk(status) ? readNotes(job) : status;
}
