// AMD's toolchain: LLVM writes an object, and ld.lld makes an hsaco.
#include "lib/gpu/backend/job.h"

#include "dialect/llvm_shims.h"

#include <elf.h>
#include <llvm-c/Object.h>
#include <llvm/Config/llvm-config.h>
#include <string.h>

#define QUOTE(token) #token
#define QUOTE_VALUE(macro) QUOTE(macro)
#define LLVM_MAJOR QUOTE_VALUE(LLVM_VERSION_MAJOR)

/// The oldest that has the block counts among its hidden arguments; ROCm 5 to 7 load it.
enum { CODE_OBJECT_VERSION = 500 };

static const char *gpuTarget(Arena *arena, const Chip *chip) {
  return arenaFormat(arena, "#rocdl.target<O = 3, chip = \"%s\"%s>", chip->name,
                     chip->lanes == 32 ? ", flags = {no_wave64}" : "");
}

static void setLaunchBounds(Job *job, LLVMValueRef function, const NormKernelInfo *info) {
  llvmSetAttribute(function, "amdgpu-flat-work-group-size",
                   arenaFormat(&job->arena, "%d,%d", info->threads, info->threads));
}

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
    kernelSetOccupancy(job->chip, info);
  }
  LLVMDisposeBinary(object);
  return normStatusOk();
}

static NormStatus linkCodeObject(Job *job) {
  const char *arguments[] = {NULL, "-shared", "--no-undefined", "--threads=1", NULL};
  RETURN_IF_FAILED(toolFind(&job->toolchain->tool, &job->arena, &arguments[0]));
  Text log = {0};
  NormStatus status = jobRunTool(job, arguments, NORM_CODE_HSACO, &log);
  textDestroy(&log);
  return normStatusIsOk(status) ? readNotes(job) : status;
}

static NormStatus emit(Job *job) {
  static const char flag[] = "amdhsa_code_object_version";
  LLVMValueRef version = LLVMConstInt(LLVMInt32TypeInContext(job->context), CODE_OBJECT_VERSION, 0);
  if (!LLVMGetModuleFlag(job->module, flag, strlen(flag)))
    LLVMAddModuleFlag(job->module, LLVMModuleFlagBehaviorError, flag, strlen(flag),
                      LLVMValueAsMetadata(version));
  // The attributor finds the hidden arguments that go unused, and so frees their registers.
  RETURN_IF_FAILED(jobOptimize(job, ",amdgpu-attributor"));
  bool isText = job->output == BackendAssembly;
  RETURN_IF_FAILED(jobGenerate(job, isText ? LLVMAssemblyFile : LLVMObjectFile));
  return isText ? jobKeepEmitted(job, 0) : linkCodeObject(job);
}

const Toolchain amdgpuToolchain = {
    .dialect = "rocdl",
    .kernelConvention = LLVMAMDGPUKERNELCallConv,
    .allocaSpace = SPACE_PRIVATE,
    .scopes = {{"", 0}, {"agent", 0}, {"workgroup", 0}, {"wavefront", 0}},
    .threadId = "llvm.amdgcn.workitem.id.x",
    .assembly = NORM_EMIT_AMDGCN,
    .binary = NORM_EMIT_HSACO,
    .outputNames = "amdgcn or hsaco",
    .tool = {"NORM_LLD", (const char *const[]){"ld.lld-" LLVM_MAJOR, "ld.lld", NULL},
             (const char *const[]){("/usr/lib/llvm-" LLVM_MAJOR "/bin"), "$ROCM_PATH/llvm/bin",
                                   "$ROCM_PATH/lib/llvm/bin", "/opt/rocm/llvm/bin",
                                   "/opt/rocm/lib/llvm/bin", NULL},
             "an hsaco needs ld.lld, which was not found: install lld or ROCm"},
    .gpuTarget = gpuTarget,
    .setLaunchBounds = setLaunchBounds,
    .emit = emit,
};
