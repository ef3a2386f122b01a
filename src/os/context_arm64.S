/* The stack switch for ARM64. See context.c. */
#if defined(__aarch64__) && defined(__LP64__)
	.text
	.globl ringpool__context_switch
	.hidden ringpool__context_switch
	.type ringpool__context_switch, %function
	.p2align 4
ringpool__context_switch:
	stp x29, x30, [sp, -160]!
	stp x19, x20, [sp, 16]
	stp x21, x22, [sp, 32]
	stp x23, x24, [sp, 48]
	stp x25, x26, [sp, 64]
	stp x27, x28, [sp, 80]
	stp d8, d9, [sp, 96]
	stp d10, d11, [sp, 112]
	stp d12, d13, [sp, 128]
	stp d14, d15, [sp, 144]
	ldr x1, [x0]
	mov x2, sp
	str x2, [x0]
	mov sp, x1
	ldp x19, x20, [sp, 16]
	ldp x21, x22, [sp, 32]
	ldp x23, x24, [sp, 48]
	ldp x25, x26, [sp, 64]
	ldp x27, x28, [sp, 80]
	ldp d8, d9, [sp, 96]
	ldp d10, d11, [sp, 112]
	ldp d12, d13, [sp, 128]
	ldp d14, d15, [sp, 144]
	ldp x29, x30, [sp], 160
	ret
	.size ringpool__context_switch, . - ringpool__context_switch

	.globl ringpool__context_first_frame
	.hidden ringpool__context_first_frame
	.type ringpool__context_first_frame, %function
ringpool__context_first_frame:
	adr x3, entry
	stp xzr, x3, [x0, -160]!
	stp x1, x2, [x0, 16]
	ret
	.size ringpool__context_first_frame, . - ringpool__context_first_frame

entry:
	.cfi_startproc
	.cfi_undefined x30
	mov x0, x20
	blr x19
	brk 0
	.cfi_endproc
#endif
	.section .note.GNU-stack, "", %progbits
