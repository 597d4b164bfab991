// A bytecode interpreter whose handlers tail-call each other through a table. Its guest sieves the primes, and walks
// the Collatz sequence of each in a subroutine.
#include "workload.h"

#define OPCODES(X) X(PUSH) X(GET) X(SET) X(DUP) X(DROP) X(LOAD) X(STORE) X(ADD) X(MUL) X(AND) X(SHR) X(LESS) \
    X(JUMP) X(UNLESS) X(CALL) X(RETURN) X(HALT)

#define ENUMERATE(name) name,
enum { OPCODES(ENUMERATE) LABEL };

typedef struct { int32_t opcode, operand; } Instruction;

// The top of the stack travels in an argument. The return address lies just below a frame's locals.
#define STATE const Instruction *pc, int64_t top, int64_t *stack, int64_t *frame, uint8_t *heap
static int64_t (*handlers[LABEL])(STATE);

#define HANDLER(name, effect)                                                   \
    static int64_t do_##name(STATE) {                                           \
        int32_t operand = pc++->operand;                                        \
        effect;                                                                 \
        __attribute__((musttail)) return handlers[pc->opcode](pc, top, stack, frame, heap); \
    }

enum { FRAME_SIZE = 8 };

HANDLER(PUSH, *stack++ = top; top = operand)
HANDLER(GET, *stack++ = top; top = frame[operand])
HANDLER(SET, frame[operand] = top; top = *--stack)
HANDLER(DUP, *stack++ = top)
HANDLER(DROP, top = *--stack)
HANDLER(LOAD, top = heap[top])
HANDLER(STORE, heap[top] = *--stack; top = *--stack)
HANDLER(ADD, top += *--stack)
HANDLER(MUL, top *= *--stack)
HANDLER(AND, top &= *--stack)
HANDLER(SHR, top >>= operand)
HANDLER(LESS, top = *--stack < top)
HANDLER(JUMP, pc += operand)
HANDLER(UNLESS, if (!top) pc += operand; top = *--stack)
HANDLER(CALL, frame += FRAME_SIZE; frame[-1] = (uintptr_t)pc; pc += operand)
HANDLER(RETURN, pc = (const Instruction *)(uintptr_t)frame[-1]; frame -= FRAME_SIZE)
static int64_t do_HALT(STATE) { return top; }

enum { LIMIT, CANDIDATE, MULTIPLE, TOTAL, STEPS = 0 };
enum { SEARCH, STRIKE, STRUCK, ADVANCE, DONE, COLLATZ, STEP, EVEN, COUNT, ARRIVED, LABELS };

static const Instruction source[] = {
    {SET, LIMIT}, {PUSH, 2}, {SET, CANDIDATE},
    {LABEL, SEARCH}, {GET, CANDIDATE}, {GET, LIMIT}, {LESS}, {UNLESS, DONE},
    {GET, CANDIDATE}, {LOAD}, {PUSH, 1}, {LESS}, {UNLESS, ADVANCE},
    {GET, CANDIDATE}, {DUP}, {MUL}, {SET, MULTIPLE},
    {LABEL, STRIKE}, {GET, MULTIPLE}, {GET, LIMIT}, {LESS}, {UNLESS, STRUCK},
    {PUSH, 1}, {GET, MULTIPLE}, {STORE}, {GET, MULTIPLE}, {GET, CANDIDATE}, {ADD}, {SET, MULTIPLE}, {JUMP, STRIKE},
    {LABEL, STRUCK}, {GET, CANDIDATE}, {CALL, COLLATZ}, {GET, TOTAL}, {ADD}, {SET, TOTAL},
    {LABEL, ADVANCE}, {GET, CANDIDATE}, {PUSH, 1}, {ADD}, {SET, CANDIDATE}, {JUMP, SEARCH},
    {LABEL, DONE}, {GET, TOTAL}, {HALT},

    {LABEL, COLLATZ}, {PUSH, 0}, {SET, STEPS},
    {LABEL, STEP}, {DUP}, {SHR, 1}, {UNLESS, ARRIVED},
    {DUP}, {PUSH, 1}, {AND}, {UNLESS, EVEN}, {PUSH, 3}, {MUL}, {PUSH, 1}, {ADD}, {JUMP, COUNT},
    {LABEL, EVEN}, {SHR, 1},
    {LABEL, COUNT}, {GET, STEPS}, {PUSH, 1}, {ADD}, {SET, STEPS}, {JUMP, STEP},
    {LABEL, ARRIVED}, {DROP}, {GET, STEPS}, {RETURN},
};

// Takes out the labels, and makes each reference to one relative to the instruction that follows it.
static Instruction *assemble(void) {
    Instruction *code = malloc(sizeof source);
    int places[LABELS], length = 0;
    for (size_t i = 0; i < sizeof source / sizeof *source; i++)
        if (source[i].opcode == LABEL) places[source[i].operand] = length;
        else code[length++] = source[i];
    for (int i = 0; i < length; i++)
        if (code[i].opcode == JUMP || code[i].opcode == UNLESS || code[i].opcode == CALL)
            code[i].operand = places[code[i].operand] - (i + 1);
    return code;
}

static void run(int limit, int rounds) {
#define INSTALL(name) handlers[name] = do_##name;
    OPCODES(INSTALL)
    const Instruction *code = assemble();
    for (int round = 0; round < rounds; round++, limit++) {
        int64_t stack[16] = {0}, frames[2 * FRAME_SIZE] = {0};
        uint8_t *heap = calloc(limit, 1);
        record(handlers[code->opcode](code, limit, stack + 1, frames, heap));
        free(heap);
    }
}
