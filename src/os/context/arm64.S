/* The stack switch for ARM64. jump.h declares these, and says what they do.
 *
 * The .cfi lines tell an unwinder where the caller is. They hold at every instruction, since a
 * profiler's signal may come at any. */

/* As hints, which any assembler takes, and a processor without the feature ignores. */
#define BTI_C hint 34 /* a call may land here */
#define BTI_J hint 36 /* a jump may land here */
#define PACIASP hint 25 /* signs the return address; a call may land here */
#define AUTIASP hint 29 /* checks it */

#ifdef __LP64__

/* struct jump_state, in pairs */
#define SP_AND_FP 0
#define BASE_AND_PC 16

	.macro function name
	.globl \name
	.hidden \name
	.type \name, %function
\name:
	.endm

	.text

/* x0: the state. x30: where the caller goes on. */
	.p2align 6
	function ringpool__jump_exchange
	.cfi_startproc
	BTI_C /* in a large program, the linker may get here through a register */
	ldp x1, x2, [x0, SP_AND_FP]
	ldp x3, x4, [x0, BASE_AND_PC]
	mov x5, sp
	stp x5, x29, [x0, SP_AND_FP]
	stp x19, x30, [x0, BASE_AND_PC]

	/* From here on, the caller is the other side. */
	.cfi_def_cfa x1, 0
	.cfi_register x29, x2
	.cfi_register x19, x3
	.cfi_register x30, x4
	mov sp, x1
	mov x29, x2
	mov x19, x3
	br x4
	.cfi_endproc
	.size ringpool__jump_exchange, . - ringpool__jump_exchange

/* x0: the state. x19: the function. x29: its argument. */
	.p2align 4
	.cfi_startproc
	.cfi_undefined x30
	nop /* an unwinder looks up the byte before a return address */
	function ringpool__context_entry
	BTI_J
	mov x20, x0
	mov x0, x29
	mov x29, xzr /* ends the chain of frame pointers */
	blr x19
	mov x0, x20
	mov x30, xzr
	b ringpool__jump_exchange
	.cfi_endproc
	.size ringpool__context_entry, . - ringpool__context_entry

/* x0: the argument. x1: the function. x2: the top of the stack. */
	.p2align 4
	function ringpool__context_call
	.cfi_startproc
	.cfi_undefined x30
	PACIASP
	stp x29, x30, [sp, -32]!
	str x19, [sp, 16]
	mov x19, sp
	mov sp, x2
	mov x29, xzr
	blr x1
	mov sp, x19
	ldr x19, [sp, 16]
	ldp x29, x30, [sp], 32
	AUTIASP
	ret
	.cfi_endproc
	.size ringpool__context_call, . - ringpool__context_call

/* The marks that -mbranch-protection gives to C. One object without them takes them from the
 * library. */
	.set .Lmarks, 0
#ifdef __ARM_FEATURE_BTI_DEFAULT
	.set .Lmarks, .Lmarks | 1
#endif
#ifdef __ARM_FEATURE_PAC_DEFAULT
	.set .Lmarks, .Lmarks | 2
#endif
#ifdef __ARM_FEATURE_GCS_DEFAULT
	.set .Lmarks, .Lmarks | 4
#endif

	.if .Lmarks
	.section .note.gnu.property, "a", %note
	.p2align 3
	.long 4, 16, 5 /* the sizes of the owner and of the rest; NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, and its size */
	.long .Lmarks, 0
	.endif

#endif

/* Without this, the linker would make every stack executable. */
	.section .note.GNU-stack, "", %progbits
