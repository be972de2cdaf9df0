/* Finds how much stack is left, and switches to another. Stacks grow downwards. */
#include "vm/base/stack.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    GUARD_BYTES = 64 << 10, /* the largest page, and what AArch64's stack probes assume */
    /* Unused pages cost nothing, and vendors' libraries don't say what they need. */
    SPARE_MULTIPLE = 4,
};

/* Calls function(argument, the stack pointer as it was) with the stack pointer at `top`. The frame
 * pointer leads unwinders back, and the mark of a signal frame tells them to expect a jump. */
typedef tsvm_status *switched_fn(void *argument, char *previous_top);
__attribute__((visibility("hidden"))) tsvm_status *
tsvm_switch_stack(void *argument, switched_fn *function, char *top);

#define DEFINE_SWITCH(body)                                                                        \
    __asm__(".pushsection .text\n.p2align 4\n"                                                     \
            ".globl tsvm_switch_stack\n.hidden tsvm_switch_stack\n"                                \
            ".type tsvm_switch_stack, %function\n"                                                 \
            "tsvm_switch_stack:\n.cfi_startproc\n.cfi_signal_frame\n" body                         \
            ".cfi_endproc\n.size tsvm_switch_stack, . - tsvm_switch_stack\n.popsection")

#if defined(__x86_64__)
DEFINE_SWITCH("push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"
              "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
              "mov %rsi, %rax\n"
              "mov %rsp, %rsi\n"
              "mov %rdx, %rsp\n"
              "call *%rax\n"
              "leave\n.cfi_def_cfa %rsp, 8\n"
              "ret\n");
#elif defined(__aarch64__)
DEFINE_SWITCH("stp x29, x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n"
              ".cfi_offset x29, -16\n.cfi_offset x30, -8\n"
              "mov x29, sp\n.cfi_def_cfa_register x29\n"
              "mov x3, x1\n"
              "mov x1, sp\n"
              "mov sp, x2\n"
              "blr x3\n"
              "mov sp, x29\n"
              "ldp x29, x30, [sp], 16\n.cfi_def_cfa sp, 0\n.cfi_restore x29\n.cfi_restore x30\n"
              "ret\n");
#else
#include <ucontext.h>

typedef struct {
    void *argument;
    switched_fn *function;
    char *previous_top;
    tsvm_status *status;
} switched_call;

static _Thread_local switched_call *starting;

static void start_call(void) {
    switched_call *call = starting;
    call->status = call->function(call->argument, call->previous_top);
}

tsvm_status *tsvm_switch_stack(void *argument, switched_fn *function, char *top) {
    enum { MARGIN = 4096 }; /* below this frame, for swapcontext's own */
    ucontext_t contexts[2], *here = &contexts[0], *there = &contexts[1];
    switched_call call = {argument, function, (char *)contexts - MARGIN};
    getcontext(there);
    there->uc_stack = (stack_t){.ss_sp = top - MARGIN, .ss_size = MARGIN}; /* only its top counts */
    there->uc_link = here;
    makecontext(there, start_call, 0);
    starting = &call;
    swapcontext(here, there);
    return call.status;
}
#endif

typedef struct {
    uintptr_t low, high; /* of the stack in use; `high` is 0 until the system has been asked */
    char *host_top;      /* where the host's stack was left, or NULL while it is in use */
} stack_state;

static _Thread_local stack_state current;

/* The C library would read /proc for this, which is a twentieth of a small model's start-up. The
 * program's name lies at the top of the stack, and is at most a page long. */
static bool find_main_stack(stack_state *out) {
    struct rlimit limit;
    uintptr_t name = getauxval(AT_EXECFN);
    if (syscall(SYS_gettid) != getpid() || getrlimit(RLIMIT_STACK, &limit) != 0 ||
        limit.rlim_cur >= name)
        return false;
    *out = (stack_state){name - limit.rlim_cur + GUARD_BYTES, name};
    return true;
}

/* Where the system doesn't say, every address lies outside. */
static stack_state ask_system(void) {
    stack_state state = {UINTPTR_MAX, UINTPTR_MAX};
    if (find_main_stack(&state))
        return state;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return state;
    void *low;
    size_t size;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0)
        state = (stack_state){(uintptr_t)low, (uintptr_t)low + size};
    pthread_attr_destroy(&attributes);
    return state;
}

/* 0 on a stack whose extent is unknown, such as a coroutine's. */
static size_t bytes_left(void) {
    if (!current.high)
        current = ask_system();
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here > current.low && here < current.high ? here - current.low : 0;
}

static tsvm_status *map_spare(size_t bytes, tsvm_spare_stack *spare) {
    char *guard = mmap(NULL, GUARD_BYTES + bytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED)
        return tsvm_out_of_memory();
    *spare = (tsvm_spare_stack){guard + GUARD_BYTES, guard + GUARD_BYTES + bytes};
    if (mprotect(spare->low, bytes, PROT_READ | PROT_WRITE) == 0)
        return NULL;
    tsvm_spare_stack_free(spare);
    return tsvm_out_of_memory();
}

void tsvm_spare_stack_free(tsvm_spare_stack *spare) {
    if (spare->low)
        munmap(spare->low - GUARD_BYTES, GUARD_BYTES + (size_t)(spare->high - spare->low));
    *spare = (tsvm_spare_stack){0};
}

typedef struct {
    tsvm_stack_fn *work;
    void *argument;
} closure;

static tsvm_status *run_on_spare(void *argument, char *previous_top) {
    const closure *job = argument;
    if (!current.host_top)
        current.host_top = previous_top;
    return job->work(job->argument);
}

tsvm_status *tsvm_with_stack(tsvm_stack_need need, tsvm_spare_stack *spare, tsvm_stack_fn *work,
                             void *argument) {
    if (bytes_left() >= need)
        return work(argument);
    tsvm_spare_stack for_once = {0};
    if (!spare)
        spare = &for_once;
    if (!spare->low)
        TSVM_TRY(map_spare((size_t)need * SPARE_MULTIPLE, spare));
    stack_state before = current;
    current.low = (uintptr_t)spare->low;
    current.high = (uintptr_t)spare->high;
    tsvm_status *status = tsvm_switch_stack(&(closure){work, argument}, run_on_spare, spare->high);
    current = before;
    tsvm_spare_stack_free(&for_once);
    return status;
}

static tsvm_status *run_on_host(void *argument, char *previous_top) {
    (void)previous_top;
    const closure *job = argument;
    return job->work(job->argument);
}

tsvm_status *tsvm_with_host_stack(tsvm_stack_fn *work, void *argument) {
    stack_state before = current;
    if (!before.host_top)
        return work(argument);
    /* If the host calls back in, the spare's bounds make its stack one of unknown extent. */
    current.host_top = NULL;
    tsvm_status *status =
        tsvm_switch_stack(&(closure){work, argument}, run_on_host, before.host_top);
    current = before;
    return status;
}
