/* What a context takes from the process around it: floating-point modes, forks and time. */
#include <fenv.h>
#include <float.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/script.h"
#include "vm/device/exec.h"

enum { THREADS = 3 };

typedef struct {
    atomic_int arrived;
    float third[THREADS], tiny[THREADS], from_tiny[THREADS];
} meeting;

/* Each piece waits for the others, so each thread must do one. */
static void compute_together(const void *job, int64_t begin, int64_t end, int worker) {
    (void)begin, (void)end;
    meeting *m = *(meeting *const *)job;
    for (m->arrived++; m->arrived < THREADS;)
        sched_yield();
    volatile float one = 1, least_normal = FLT_MIN, denormal = FLT_TRUE_MIN;
    m->third[worker] = one / 3;
    m->tiny[worker] = least_normal / 4;
    m->from_tiny[worker] = denormal * 0x1p100F;
}

static void meet(tsvm_exec *exec, meeting *m) {
    *m = (meeting){0};
    tsvm_parallel_for(exec, THREADS, 1, compute_together, &m);
}

static void expect_all(const float *results, float wanted) {
    for (int worker = 0; worker < THREADS; worker++)
        cr_assert_eq(results[worker], wanted, "thread %d gave %a", worker, results[worker]);
}

Test(process, workers_take_the_callers_floating_point_modes) {
    tsvm_exec exec;
    meeting m;
    OK(tsvm_exec_init(&exec, &(tsvm_settings){0}, THREADS));
    fesetround(FE_DOWNWARD);
    meet(&exec, &m);
    fesetround(FE_TONEAREST);
    expect_all(m.third, 0x1.555554p-2F);
#ifdef __x86_64__
    enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
    unsigned before = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(before | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
    meet(&exec, &m);
    __builtin_ia32_ldmxcsr(before);
    expect_all(m.tiny, 0);
    expect_all(m.from_tiny, 0);
#endif
    meet(&exec, &m);
    expect_all(m.third, 0x1.555556p-2F);
    expect_all(m.tiny, 0x1p-128F);
    expect_all(m.from_tiny, 0x1p-49F);
    tsvm_exec_finish(&exec);
}

/* Gives what `work` gave in a child, which must not hang. */
static int64_t in_child(int64_t (*work)(void *), void *argument) {
    int ends[2], status;
    int64_t result = 0;
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        result = work(argument);
        _exit(write(ends[1], &result, sizeof result) != sizeof result);
    }
    cr_assert(waitpid(child, &status, 0) == child && status == 0, "the child ended with %d",
              status);
    cr_assert_eq(read(ends[0], &result, sizeof result), sizeof result);
    close(ends[0]);
    close(ends[1]);
    return result;
}

static int64_t finish(void *exec) {
    tsvm_exec_finish(exec);
    return 1;
}

static int64_t meet_and_finish(void *exec) {
    meeting m;
    meet(exec, &m);
    tsvm_exec_finish(exec);
    return m.arrived;
}

Test(fork, a_child_can_free_or_use_its_parents_workers) {
    tsvm_exec exec;
    OK(tsvm_exec_init(&exec, &(tsvm_settings){0}, THREADS));
    for (int asleep = 0; asleep < 2; asleep++) {
        usleep(asleep ? 50000 : 0);
        cr_assert_eq(in_child(finish, &exec), 1);
        cr_assert_eq(in_child(meet_and_finish, &exec), THREADS);
    }
    cr_assert_eq(meet_and_finish(&exec), THREADS);
}

typedef struct {
    tsvm_context *context;
    const tsvm_method *method;
} caller;

static int64_t call_for_int(void *argument) {
    const caller *c = argument;
    tsvm_value *result;
    int64_t number = -1;
    if (!tsvm_call(c->context, NULL, c->method, NULL, 0, &result))
        tsvm_status_free(tsvm_value_get_int(result, &number));
    tsvm_value_free(result);
    return number;
}

Test(fork, children_draw_their_own_numbers_unless_given_a_seed) {
    tsvm_module *module =
        script_open((script_model){.forward = "return int(torch.randint(1099511627776, [1]))"});
    for (int seeded = 0; seeded < 2; seeded++) {
        caller c;
        OK(tsvm_module_method(module, NULL, &c.method));
        OK(tsvm_context_new(module, (const char *[]){seeded ? "seed=7" : NULL, NULL}, &c.context));
        int64_t first = in_child(call_for_int, &c), second = in_child(call_for_int, &c);
        int64_t own = call_for_int(&c);
        cr_assert(first >= 0 && second >= 0);
        cr_assert(seeded ? first == second && first == own : first != second && first != own);
        tsvm_context_free(c.context);
    }
    tsvm_module_free(module);
}

static void dawdle(void *user, const char *name, const char *file, int64_t line, int64_t start_ns,
                   int64_t duration_ns, int64_t flops) {
    (void)user, (void)name, (void)file, (void)line, (void)start_ns, (void)duration_ns, (void)flops;
    usleep(30000);
}

Test(process, a_call_whose_last_operator_overruns_has_failed) {
    tsvm_module *module = script_open((script_model){.forward = "return torch.rand([1])"});
    tsvm_context *context;
    OK(tsvm_context_new(module, (const char *[]){"timeout=0.02", NULL}, &context));
    OK(tsvm_context_set_trace(context, dawdle, NULL));
    cr_assert(strstr(script_call(module, context, NULL, NULL, 0), "time limit"));
    tsvm_context_free(context);
    tsvm_module_free(module);
}

Test(process, grad_mode_lasts_for_one_call) {
    tsvm_module *module = script_open((script_model){.forward = "was = torch.is_grad_enabled()\n"
                                                                "torch.set_grad_enabled(True)\n"
                                                                "return was"});
    tsvm_context *context;
    OK(tsvm_context_new(module, NULL, &context));
    for (int call = 0; call < 2; call++)
        cr_assert_str_eq(script_call(module, context, NULL, NULL, 0), "False");
    tsvm_context_free(context);
    tsvm_module_free(module);
}
