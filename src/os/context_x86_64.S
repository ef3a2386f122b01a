/* The stack switch for x86-64. See context.c. */
#if defined(__x86_64__) && defined(__LP64__)
	.text
	.globl ringpool__context_switch
	.hidden ringpool__context_switch
	.type ringpool__context_switch, @function
	.p2align 4
ringpool__context_switch:
	push %rbp
	push %rbx
	push %r12
	push %r13
	push %r14
	push %r15
	mov (%rdi), %rax
	mov %rsp, (%rdi)
	mov %rax, %rsp
	pop %r15
	pop %r14
	pop %r13
	pop %r12
	pop %rbx
	pop %rbp
	ret
	.size ringpool__context_switch, . - ringpool__context_switch

	.globl ringpool__context_first_frame
	.hidden ringpool__context_first_frame
	.type ringpool__context_first_frame, @function
ringpool__context_first_frame:
	lea -56(%rdi), %rax
	lea entry(%rip), %rcx
	mov %rcx, 48(%rax)
	movq $0, 40(%rax)
	mov %rsi, 32(%rax)
	mov %rdx, 24(%rax)
	ret
	.size ringpool__context_first_frame, . - ringpool__context_first_frame

entry:
	.cfi_startproc
	.cfi_undefined rip
	mov %r12, %rdi
	call *%rbx
	ud2
	.cfi_endproc
#endif
	.section .note.GNU-stack, "", %progbits
