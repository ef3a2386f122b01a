/* The quick way to change stacks, on x86-64 and ARM64.
 *
 * A processor predicts returns from a list of its latest calls. A switch that is called, and
 * returns on the other stack, is itself mispredicted. One that is called, and leaves by a jump,
 * puts the list out of step, so that every later return is mispredicted. This one is entered and
 * left by jumps, and inlined, so the list stays as it was. A context that resumes often finds its
 * own calls still there, or the same ones of the context before it.
 *
 * The compiler is told that all registers are lost, and so saves just those that matter. The signal
 * mask and the floating-point mode are left alone. */
#pragma once

#include "os/stack.h"

#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__)
#define CAN_JUMP 1
#else
#define CAN_JUMP 0
#endif

/* The registers that a compiler cannot give up, of whichever side is not running. The assembly
 * files know this layout. */
struct jump_state {
	uintptr_t sp, fp;
	uintptr_t base; /* clang may address a frame through it: rbx, or x19 */
	uintptr_t pc;   /* 0 once the function has returned */
};

/* Aligned for a call, and strictly within the stack, where Valgrind looks for it. */
static inline uintptr_t stack_start(struct stack_bounds stack)
{
	return (stack.low + stack.size - 1) & ~(uintptr_t)15;
}

#if CAN_JUMP
/* Only jump() may go there. */
void jump_exchange(void) SYMBOL(jump_exchange);

/* Where the first jump lands. It calls the function, and then jumps back for good. It is the
 * outermost frame, so a backtrace ends there, and so does a C++ exception's search for a handler.
 */
void context_entry(void) SYMBOL(context_entry);

/* Calls `fn(arg)` on another stack, and returns as usual. It is an outermost frame too. */
void context_call(void *arg, void (*fn)(void *), uintptr_t start) SYMBOL(context_call);

static inline void jump_init(struct jump_state *state, struct stack_bounds stack,
			     void (*fn)(void *), void *arg)
{
	*state = (struct jump_state){
		.sp = stack_start(stack),
		.fp = (uintptr_t)arg,
		.base = (uintptr_t)fn,
		.pc = (uintptr_t)context_entry,
	};
}

/* clang-format off */
#ifdef __x86_64__
#ifdef __AVX512F__
#define AVX512_REGISTERS \
	"xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", \
	"xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", \
	"k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#else
#define AVX512_REGISTERS
#endif

#ifdef __APX_F__
#define APX_REGISTERS \
	"r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", \
	"r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31",
#else
#define APX_REGISTERS
#endif

/* Exchanges the caller's registers with `*state`. */
static ALWAYS_INLINE void jump(struct jump_state *state)
{
	__asm__ volatile(
		"lea 1f(%%rip), %%rcx\n\t"
		"jmp ringpool__jump_exchange\n"
		"1:\tendbr64"
		: "+D"(state)
		:
		: "rax", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
		  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
		  "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
		  "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)",
		  AVX512_REGISTERS APX_REGISTERS "cc", "memory");
}
#else
#ifdef __ARM_FEATURE_SVE
#define SVE_REGISTERS \
	"p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", \
	"p8", "p9", "p10", "p11", "p12", "p13", "p14", "p15",
#else
#define SVE_REGISTERS
#endif

static ALWAYS_INLINE void jump(struct jump_state *state)
{
	register struct jump_state *x0 __asm__("x0") = state;

	__asm__ volatile(
		"adr x30, 1f\n\t"
		"b ringpool__jump_exchange\n"
		"1:\thint 36" /* bti j */
		: "+r"(x0)
		:
		: "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
		  "x14", "x15", "x16", "x17", "x18", "x20", "x21", "x22", "x23", "x24", "x25",
		  "x26", "x27", "x28", "x30",
		  "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11",
		  "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21",
		  "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
		  SVE_REGISTERS "cc", "memory");
}
#endif
/* clang-format on */
#endif
