/* A stack that can be left and returned to. A CUDA thread is one of these. */
#pragma once

#include <cstddef>

#ifndef __x86_64__
#include <ucontext.h>
#endif

namespace cudasim
{

class Fiber
{
  public:
    /* `entry` must never return. A fiber that is only left from needs no preparing. */
    void prepare(void *stack, size_t bytes, void (*entry)());
    void switch_to(Fiber &next);

  private:
#ifdef __x86_64__
    void *top = nullptr;
#else
    ucontext_t context;
#endif
};

} // namespace cudasim
