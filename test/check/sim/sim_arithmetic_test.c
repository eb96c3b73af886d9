// Every arithmetic op and generic intrinsic, on every type: the simulator gives what LLVM's
// constant folder gives, and each code generator takes it.
#include "test/gpu/backend/backend_harness.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Transforms/PassBuilder.h>

enum { EDGES = 12, CASES = EDGES * EDGES };

typedef struct Type {
  const char *name;
  int bits;
  int fractionBits; // 0 for an integer.
} Type;

static const Type types[] = {{"i1", 1, 0},    {"i8", 8, 0},   {"i16", 16, 0},  {"i24", 24, 0},
                             {"i32", 32, 0},  {"i64", 64, 0}, {"f16", 16, 10}, {"bf16", 16, 7},
                             {"f32", 32, 23}, {"f64", 64, 52}};

// In a form, A stands for the operands' type and R for the result's. %d is never 0 or -1.
typedef struct Form {
  const char *text;
  char from; // 'i' or 'f'.
  char to;   // Those, '=' for the operands' type, '1' for i1, or '<' and '>' for the same kind.
} Form;

#define PLAIN(op, kind) {"llvm." op " %a, %b : A", kind, '='}
#define DIVIDE(op) {"llvm." op " %a, %d : A", 'i', '='}
#define UNARY(op, kind) {"llvm.intr." op "(%a) : (A) -> A", kind, '='}
#define BINARY(op, kind) {"llvm.intr." op "(%a, %b) : (A, A) -> A", kind, '='}
#define TERNARY(op, kind) {"llvm.intr." op "(%a, %b, %c) : (A, A, A) -> A", kind, '='}
#define FLAGGED(op, flag) {"\"llvm.intr." op "\"(%a) <{" flag " = false}> : (A) -> A", 'i', '='}
#define COMPARE(op, predicate, kind) {"llvm." op " \"" predicate "\" %a, %b : A", kind, '1'}
#define CAST(op, from, to) {"llvm." op " %a : A to R", from, to}
#define SATURATE(op) {"llvm.call_intrinsic \"llvm." op ".sat\"(%a) : (A) -> R", 'f', 'i'}

// clang-format off
static const Form forms[] = {
    PLAIN("add", 'i'), PLAIN("sub", 'i'), PLAIN("mul", 'i'), PLAIN("and", 'i'), PLAIN("or", 'i'),
    PLAIN("xor", 'i'), PLAIN("shl", 'i'), PLAIN("lshr", 'i'), PLAIN("ashr", 'i'), DIVIDE("udiv"),
    DIVIDE("sdiv"), DIVIDE("urem"), DIVIDE("srem"), BINARY("smin", 'i'), BINARY("smax", 'i'),
    BINARY("umin", 'i'), BINARY("umax", 'i'), UNARY("ctpop", 'i'), UNARY("bitreverse", 'i'),
    TERNARY("fshl", 'i'), TERNARY("fshr", 'i'), FLAGGED("abs", "is_int_min_poison"),
    FLAGGED("ctlz", "is_zero_poison"), FLAGGED("cttz", "is_zero_poison"),
    COMPARE("icmp", "ne", 'i'), COMPARE("icmp", "slt", 'i'), COMPARE("icmp", "sge", 'i'),
    COMPARE("icmp", "ugt", 'i'), COMPARE("icmp", "ule", 'i'),
    PLAIN("fadd", 'f'), PLAIN("fsub", 'f'), PLAIN("fmul", 'f'), PLAIN("fdiv", 'f'),
    {"llvm.fneg %a : A", 'f', '='}, UNARY("fabs", 'f'), UNARY("floor", 'f'),
    UNARY("ceil", 'f'), UNARY("trunc", 'f'), UNARY("round", 'f'), UNARY("roundeven", 'f'),
    UNARY("sqrt", 'f'), BINARY("copysign", 'f'), BINARY("minimum", 'f'), BINARY("maximum", 'f'),
    BINARY("minnum", 'f'), BINARY("maxnum", 'f'), TERNARY("fma", 'f'),
    COMPARE("fcmp", "oeq", 'f'), COMPARE("fcmp", "olt", 'f'), COMPARE("fcmp", "uge", 'f'),
    COMPARE("fcmp", "one", 'f'), COMPARE("fcmp", "uno", 'f'),
    CAST("trunc", 'i', '<'), CAST("zext", 'i', '>'), CAST("sext", 'i', '>'),
    CAST("fptrunc", 'f', '<'), CAST("fpext", 'f', '>'), CAST("sitofp", 'i', 'f'),
    CAST("uitofp", 'i', 'f'), CAST("fptosi", 'f', 'i'), CAST("fptoui", 'f', 'i'),
    SATURATE("fptosi"), SATURATE("fptoui"),
};
// clang-format on

static char kindOf(const Type *type) {
  return type->fractionBits ? 'f' : 'i';
}

static bool applies(const Form *form, const Type *from, const Type *to) {
  if (kindOf(from) != form->from || (from->bits == 1 && strstr(form->text, "%d")))
    return false;
  if (form->to == '<' || form->to == '>')
    return kindOf(to) == form->from && to->bits != from->bits &&
           (to->bits < from->bits) == (form->to == '<');
  return form->to == '=' ? to == from : form->to == '1' ? to->bits == 1 : kindOf(to) == form->to;
}

static uint64_t infinityOf(const Type *type) {
  return lowBits((uint64_t)type->bits - 1) & ~lowBits((uint64_t)type->fractionBits);
}

static uint64_t edge(const Type *type, int index) {
  uint64_t sign = UINT64_C(1) << (type->bits - 1), unit = UINT64_C(1) << type->fractionBits;
  uint64_t infinity = infinityOf(type), one = infinity >> 1 & infinity;
  uint64_t noise = UINT64_C(0x9e3779b97f4a7c15);
  const uint64_t integers[EDGES] = {0,        1,        2,     5,          7,  UINT64_MAX,
                                    sign - 1, sign + 1, noise, noise >> 9, 31, sign};
  const uint64_t reals[EDGES] = {0,
                                 sign,
                                 3,
                                 one + 1,
                                 sign + one - unit,
                                 one + unit + unit / 4,
                                 infinity - 1,
                                 sign + infinity,
                                 infinity + unit / 2,
                                 one + 7 * unit + noise % unit,
                                 sign + one + noise / 7 % unit,
                                 unit};
  return (type->fractionBits ? reals : integers)[index % EDGES] & lowBits((uint64_t)type->bits);
}

static void appendType(Text *text, const Type *type, int count) {
  if (count > 1)
    textAppend(text, "vector<%dx%s>", count, type->name);
  else
    textAppend(text, "%s", type->name);
}

// Appends `pattern` with the types put in, and `id` after each value's name.
static void appendForm(Text *text, const char *pattern, const Type *from, const Type *to, int count,
                       int id) {
  for (const char *c = pattern; *c; c++) {
    if (*c == 'A' || *c == 'R')
      appendType(text, *c == 'A' ? from : to, count);
    else if (*c == '%' && c[1] != 'p')
      textAppend(text, "%%%c%d", *++c, id);
    else
      textAppendBytes(text, c, 1);
  }
}

// The freeze keeps the translation from folding the op itself.
static void appendOperand(Text *text, char name, const Type *type) {
  textAppend(text, "%%k%c = llvm.mlir.constant(dense<[", name);
  for (int i = 0; i < CASES; i++) {
    uint64_t value = edge(type, name == 'a' ? i / EDGES : name == 'c' ? i / 5 : i);
    value = name == 'd' && (!value || value == lowBits((uint64_t)type->bits)) ? 3 : value;
    textAppend(text, "%s0x%llx", i ? ", " : "", (unsigned long long)value);
  }
  textAppend(text, "]> : vector<%dx%s>) : vector<%dx%s>\n", CASES, type->name, CASES, type->name);
  textAppend(text, "%%%c0 = llvm.freeze %%k%c : vector<%dx%s>\n", name, name, CASES, type->name);
}

static void appendStoreAsWords(Text *text, const Type *type) {
  textAppend(text, "\n%%bits = llvm.bitcast %%r0 : vector<%dx%s> to vector<%dxi%d>\n", CASES,
             type->name, CASES, type->bits);
  textAppend(text, "%%words = llvm.%s %%bits : vector<%dxi%d> to vector<%dxi64>\n",
             type->bits < 64 ? "zext" : "bitcast", CASES, type->bits, CASES);
  textAppend(text, "llvm.store %%words, %%p {alignment = 8} : vector<%dxi64>, !llvm.ptr<1>", CASES);
}

// Sets the results that LLVM folds to a number, and returns how many it did.
static int fold(const BackendCode *code, uint64_t *out_words, bool *out_isKnown) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRange(code->bytes, code->size, "", 0);
  LLVMModuleRef module;
  EXPECTF(!LLVMParseBitcodeInContext2(context, buffer, &module), "bad bitcode");
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  EXPECTF(!LLVMRunPasses(module, "instsimplify", NULL, options), "no such pass");
  LLVMValueRef store = llvmFirstInstruction(LLVMGetNamedFunction(module, "k"));
  int known = 0;
  for (unsigned i = 0; i < CASES && LLVMIsAStoreInst(store); i++) {
    LLVMValueRef word = LLVMGetAggregateElement(LLVMGetOperand(store, 0), i);
    out_isKnown[i] = LLVMIsAConstantInt(word);
    out_words[i] = out_isKnown[i] ? LLVMConstIntGetZExtValue(word) : 0;
    known += out_isKnown[i];
  }
  LLVMDisposePassBuilderOptions(options);
  LLVMDisposeMemoryBuffer(buffer);
  LLVMContextDispose(context);
  return known;
}

static bool isNan(const Type *type, uint64_t bits) {
  return type->fractionBits && (bits & lowBits((uint64_t)type->bits - 1)) > infinityOf(type);
}

static int compareWithFolder(MlirContext context, const Form *form, const Type *from,
                             const Type *to) {
  Text body = {0};
  for (const char *name = "abcd"; *name; name++)
    if (strstr(form->text, (char[]){'%', *name, 0}))
      appendOperand(&body, *name, from);
  textAppend(&body, "%%r0 = ");
  appendForm(&body, form->text, from, to, CASES, 0);
  appendStoreAsWords(&body, to);
  const Chip *chip = chipFind("sm_90");
  BackendCode code;
  EXPECT_OK(compileBody(context, textString(&body), chip, BackendSimulator, &code));
  uint64_t got[CASES], wanted[CASES];
  bool isKnown[CASES] = {0};
  simulate(code.bytes, code.size, chip, got, sizeof got);
  int known = fold(&code, wanted, isKnown);
  for (int i = 0; i < CASES; i++)
    EXPECTF(!isKnown[i] || got[i] == wanted[i] || (isNan(to, got[i]) && isNan(to, wanted[i])),
            "%s from %s to %s, case %d: got %llx, not %llx", form->text, from->name, to->name, i,
            (unsigned long long)got[i], (unsigned long long)wanted[i]);
  backendCodeDestroy(&code);
  textDestroy(&body);
  return known;
}

// Odd widths go through memory as i32.
static const Type *storedType(const Type *type) {
  static const Type word = {"i32", 32, 0};
  return type->bits == 1 || type->bits == 24 ? &word : type;
}

static void appendUse(Text *body, const Form *form, const Type *from, const Type *to, int count,
                      int id) {
  const Type *loaded = storedType(from), *stored = storedType(to);
  for (const char *name = "abcd"; *name; name++) {
    if (!strstr(form->text, (char[]){'%', *name, 0}))
      continue;
    char pattern[128];
    snprintf(pattern, sizeof pattern,
             "%%%c = llvm.load volatile %%p : !llvm.ptr<1> -> A\n%%%c = llvm.%s %%%c : A to R\n",
             *name + 4, *name, loaded == from ? "bitcast" : "trunc", *name + 4);
    appendForm(body, pattern, loaded, from, count, id);
  }
  appendForm(body, "%r = ", from, to, count, id);
  appendForm(body, form->text, from, to, count, id);
  appendForm(body, stored == to ? "\n%s = llvm.bitcast" : "\n%s = llvm.zext", to, stored, count,
             id);
  appendForm(body, " %r : A to R\nllvm.store volatile %s, %p : R, !llvm.ptr<1>\n", to, stored,
             count, id);
}

static void generateEverywhere(MlirContext context, const char *body) {
  for (size_t i = 0; i < COUNT_OF(testedChips); i++) {
    BackendCode code;
    EXPECT_OK(compileBody(context, body, chipFind(testedChips[i]), BackendAssembly, &code));
    backendCodeDestroy(&code);
  }
}

int main(void) {
  MlirContext context = createContext();
  int compared = 0;
  for (const Form *form = forms; form < forms + COUNT_OF(forms); form++) {
    Text uses = {0};
    int id = 0;
    for (const Type *from = types; from < types + COUNT_OF(types); from++) {
      for (const Type *to = types; to < types + COUNT_OF(types); to++) {
        if (!applies(form, from, to))
          continue;
        compared += compareWithFolder(context, form, from, to);
        appendUse(&uses, form, from, to, 1, id++);
        appendUse(&uses, form, from, to, 2, id++);
      }
    }
    generateEverywhere(context, textString(&uses));
    textDestroy(&uses);
  }
  EXPECTF(compared > 50000, "LLVM folded only %d results", compared);
  mlirContextDestroy(context);
  return 0;
}
