#include "test/cudasim/fiber.h"

namespace cudasim
{

#ifdef __x86_64__

/* swapcontext makes a system call each time, which would make the kernels twenty times slower. */
extern "C" void cudasim_switch_stack(void **left, void *entered);
asm(R"(
    .pushsection .text
    .globl cudasim_switch_stack
cudasim_switch_stack:
    .irp saved, rbp, rbx, r12, r13, r14, r15
    push %\saved
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp saved, r15, r14, r13, r12, rbx, rbp
    pop %\saved
    .endr
    ret
    .popsection
)");

void Fiber::prepare(void *stack, size_t bytes, void (*entry)())
{
    /* Six registers, the address that `ret` takes, and a null return address for `entry`. */
    void **frame = reinterpret_cast<void **>(static_cast<char *>(stack) + bytes) - 8;
    for (int i = 0; i < 8; i++)
        frame[i] = i == 6 ? reinterpret_cast<void *>(entry) : nullptr;
    top = frame;
}

void Fiber::switch_to(Fiber &next)
{
    cudasim_switch_stack(&top, next.top);
}

#else

void Fiber::prepare(void *stack, size_t bytes, void (*entry)())
{
    getcontext(&context);
    context.uc_stack = {stack, 0, bytes};
    makecontext(&context, entry, 0);
}

void Fiber::switch_to(Fiber &next)
{
    swapcontext(&context, &next.context);
}

#endif

} // namespace cudasim
