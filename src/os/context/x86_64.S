/* The stack switch for x86-64. jump.h declares these, and says what they do.
 *
 * The .cfi lines tell an unwinder where the caller is. They hold at every instruction, since a
 * profiler's signal may come at any. */

/* It marks this object as fit for CET. One object without the mark takes it from the library. */
#ifdef __CET__
#include <cet.h>
#endif

#ifdef __LP64__

/* struct jump_state */
#define SP 0
#define FP 8
#define BASE 16
#define PC 24

	.macro function name
	.globl \name
	.hidden \name
	.type \name, @function
\name:
	.endm

	.text

/* %rdi: the state. %rcx: where the caller goes on. */
	.p2align 6
	function ringpool__jump_exchange
	.cfi_startproc
	.cfi_def_cfa %rsp, 0
	.cfi_register %rip, %rcx
	mov SP(%rdi), %r8
	mov FP(%rdi), %r9
	mov BASE(%rdi), %r10
	mov PC(%rdi), %r11
	mov %rsp, SP(%rdi)
	mov %rbp, FP(%rdi)
	mov %rbx, BASE(%rdi)
	mov %rcx, PC(%rdi)

	/* From here on, the caller is the other side. */
	.cfi_def_cfa %r8, 0
	.cfi_register %rbp, %r9
	.cfi_register %rbx, %r10
	.cfi_register %rip, %r11
	mov %r8, %rsp
	mov %r9, %rbp
	mov %r10, %rbx
	jmp *%r11
	.cfi_endproc
	.size ringpool__jump_exchange, . - ringpool__jump_exchange

/* %rdi: the state. %rbx: the function. %rbp: its argument. */
	.p2align 4
	.cfi_startproc
	.cfi_undefined %rip
	nop /* an unwinder looks up the byte before a return address */
	function ringpool__context_entry
	endbr64
	mov %rdi, %r12
	mov %rbp, %rdi
	xor %ebp, %ebp /* ends the chain of frame pointers */
	call *%rbx
	mov %r12, %rdi
	xor %ecx, %ecx
	jmp ringpool__jump_exchange
	.cfi_endproc
	.size ringpool__context_entry, . - ringpool__context_entry

/* %rdi: the argument. %rsi: the function. %rdx: the top of the stack. */
	.p2align 4
	function ringpool__context_call
	.cfi_startproc
	.cfi_undefined %rip
	endbr64
	push %rbp
	push %rbx
	mov %rsp, %rbx
	mov %rdx, %rsp
	xor %ebp, %ebp
	call *%rsi
	mov %rbx, %rsp
	pop %rbx
	pop %rbp
	ret
	.cfi_endproc
	.size ringpool__context_call, . - ringpool__context_call

#endif

/* Without this, the linker would make every stack executable. */
	.section .note.GNU-stack, "", @progbits
