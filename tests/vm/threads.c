/* Many threads on one module. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/support/check.h"
#include "tests/support/script.h"
#include "vm/device/exec.h"

static void mark_items(const void *job, int64_t begin, int64_t end, int worker) {
    for (int64_t i = begin; i < end; i++)
        (*(int *const *)job)[i] += worker >= 0 && worker < 4 ? 1 : 100;
}

Test(workers, do_each_item_once) {
    enum { MOST = 500 };
    tsvm_exec exec;
    const tsvm_settings settings = {0};
    OK(tsvm_exec_init(&exec, &settings, 4));
    int marks[MOST] = {0}, *job = marks;
    for (int count = 0; count < MOST; count++)
        tsvm_parallel_for(&exec, count, 1 + count % 7, mark_items, &job);
    for (int i = 0; i < MOST; i++)
        cr_assert_eq(marks[i], MOST - 1 - i);
    tsvm_exec_finish(&exec);
}

/* forward(0) counts the call, forward(1) raises, and forward(2) spins until it is interrupted. */
static const script_model counter = {
    .attributes = "total : Tensor\nweight : Tensor",
    .setup = "self.total = torch.zeros([4], dtype=7)\nself.weight = torch.ones([4], dtype=7)",
    .methods = "def forward(self, mode: int) -> Tensor:\n"
               "  total = torch.add(self.total, self.weight)\n"
               "  if torch.eq(mode, 1):\n"
               "    ops.prim.RaiseException(\"asked to\")\n"
               "  else:\n"
               "    pass\n"
               "  spin = torch.eq(mode, 2)\n"
               "  while spin:\n"
               "    total = torch.mul(total, 1)\n"
               "  self.total = total\n"
               "  return torch.sum(total)",
};

typedef struct {
    tsvm_module *module;
    tsvm_context *context;
    tsvm_instance *instance;
    tsvm_value *modes[3];
    atomic_int spins_begun, spins_ended;
    atomic_bool finished;
    int wrong;
    int64_t bytes_early, bytes_late;
} stream;

static void open_stream(stream *s, tsvm_module *module) {
    *s = (stream){.module = module};
    OK(tsvm_context_new(module, NULL, &s->context));
    OK(tsvm_instance_new(module, &s->instance));
    for (int mode = 0; mode < 3; mode++)
        OK(tsvm_value_new_int(mode, &s->modes[mode]));
}

static void close_stream(stream *s) {
    for (int mode = 0; mode < 3; mode++)
        tsvm_value_free(s->modes[mode]);
    tsvm_instance_free(s->instance);
    tsvm_context_free(s->context);
}

static tsvm_code step(stream *s, int mode, double *sum) {
    tsvm_value *result;
    tsvm_status *status = tsvm_call(s->context, s->instance, tsvm_module_method_at(s->module, 0),
                                    &s->modes[mode], 1, &result);
    tsvm_code code = tsvm_status_code(status);
    *sum = status ? 0 : *(double *)tsvm_value_data(result);
    tsvm_status_free(status);
    tsvm_value_free(result);
    return code;
}

static int64_t bytes_held(const stream *s) {
    int64_t in_use = 0, pooled = 0;
    tsvm_status_free(tsvm_context_statistic(s->context, "bytes_in_use", &in_use));
    tsvm_status_free(tsvm_context_statistic(s->context, "bytes_pooled", &pooled));
    return in_use + pooled;
}

enum { STREAMS = 8, CALLS_EACH = 125000, FIRST_SETTLED_CALL = 20000 };

static void *make_calls(void *argument) {
    stream *s = argument;
    int counted = 0;
    for (int i = 1; i <= CALLS_EACH; i++) {
        int mode = i % 10000 == 0 ? 2 : i % 50 == 0;
        double sum;
        s->spins_begun += mode == 2;
        tsvm_code code = step(s, mode, &sum);
        s->spins_ended += mode == 2;
        /* An interrupt that was meant for a spin may arrive a little late. */
        if (mode == 2 || code != TSVM_ERR_INTERRUPTED)
            s->wrong += code != (tsvm_code[]){TSVM_OK, TSVM_ERR_RAISED, TSVM_ERR_INTERRUPTED}[mode];
        if (code == TSVM_OK)
            s->wrong += sum != 4.0 * ++counted;
        /* One that arrives after the assignment leaves the call counted. */
        tsvm_value *total;
        if (code == TSVM_ERR_INTERRUPTED && !tsvm_instance_get(s->instance, "total", &total)) {
            counted += *(double *)tsvm_value_data(total) == counted + 1;
            tsvm_value_free(total);
        }
        if (i == FIRST_SETTLED_CALL)
            s->bytes_early = bytes_held(s);
    }
    s->bytes_late = bytes_held(s);
    s->wrong += counted < CALLS_EACH * 9 / 10;
    s->finished = true;
    return NULL;
}

Test(threads, a_million_calls_with_errors_and_interrupts_stay_right_and_flat) {
    tsvm_module *module = script_open(counter);
    stream streams[STREAMS];
    pthread_t threads[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        open_stream(&streams[i], module);
        cr_assert_eq(pthread_create(&threads[i], NULL, make_calls, &streams[i]), 0);
    }
    for (int running = STREAMS; running > 0; sched_yield()) {
        running = 0;
        for (int i = 0; i < STREAMS; i++) {
            running += !streams[i].finished;
            if (streams[i].spins_begun > streams[i].spins_ended)
                tsvm_context_interrupt(streams[i].context);
        }
    }
    for (int i = 0; i < STREAMS; i++) {
        pthread_join(threads[i], NULL);
        cr_assert_eq(streams[i].wrong, 0);
        cr_assert_leq(streams[i].bytes_late, streams[i].bytes_early + 4096);
        close_stream(&streams[i]);
    }
    tsvm_module_free(module);
}

static void try_while_busy(void *argument, const char *name, const char *file, int64_t line,
                           int64_t start_ns, int64_t duration_ns, int64_t flops) {
    (void)name, (void)file, (void)line, (void)start_ns, (void)duration_ns, (void)flops;
    stream *streams = argument,
           intruder = {.module = streams[0].module, .modes = {streams[0].modes[0]}};
    double sum;
    intruder.context = streams[1].context;
    intruder.instance = streams[0].instance;
    cr_expect_eq(step(&intruder, 0, &sum), TSVM_ERR_BUSY);
    intruder.context = streams[0].context;
    intruder.instance = streams[1].instance;
    cr_expect_eq(step(&intruder, 0, &sum), TSVM_ERR_BUSY);
    FAILS(tsvm_instance_reset(streams[0].instance), TSVM_ERR_BUSY, "instance is serving");
    streams[1].wrong++;
}

Test(threads, a_second_call_on_a_busy_instance_or_context_is_refused) {
    tsvm_module *module = script_open(counter);
    stream streams[2];
    open_stream(&streams[0], module);
    open_stream(&streams[1], module);
    OK(tsvm_context_set_trace(streams[0].context, try_while_busy, streams));
    double sum;
    cr_assert(step(&streams[0], 0, &sum) == TSVM_OK && sum == 4);
    cr_assert_gt(streams[1].wrong, 0, "the trace never ran");
    cr_assert(step(&streams[1], 0, &sum) == TSVM_OK && sum == 4);
    close_stream(&streams[0]);
    close_stream(&streams[1]);
    tsvm_module_free(module);
}

static const script_model rememberer = {
    .attributes = "last : Tensor",
    .setup = "self.last = torch.zeros([1])",
    .definitions = "class Node:\n  t : Tensor\n  link : Any",
    .methods = "def forward(self, x: Tensor, node: __torch__.Node) -> float:\n"
               "  self.last = torch.slice(x, 0, 1)\n"
               "  return float(torch.sum(torch.add(self.last, node.t)))\n"
               "def ring(self) -> __torch__.Node:\n"
               "  node = __torch__.Node.__new__(__torch__.Node)\n"
               "  node.t = torch.ones([10000])\n"
               "  node.link = node\n"
               "  return node",
};

typedef struct {
    tsvm_module *module;
    tsvm_value *arguments; /* its own tuple, of values that all the threads share */
    int wrong;
} sharer;

static void *call_and_let_go(void *argument) {
    sharer *s = argument;
    tsvm_context *context;
    OK(tsvm_context_new(s->module, NULL, &context));
    tsvm_value *args[] = {(tsvm_value *)tsvm_value_item(s->arguments, 0),
                          (tsvm_value *)tsvm_value_item(s->arguments, 1)};
    for (int i = 0; i < 100; i++)
        s->wrong += strcmp(script_call(s->module, context, "forward", args, 2), "30000.") != 0;
    tsvm_context_free(context);
    tsvm_value_free(s->arguments);
    return NULL;
}

Test(threads, may_share_a_tensor_that_state_keeps_and_an_object_in_a_cycle) {
    tsvm_module *module = script_open(rememberer);
    tsvm_context *maker;
    const tsvm_method *ring;
    tsvm_value *shared[2];
    OK(tsvm_context_new(module, NULL, &maker));
    OK(tsvm_module_method(module, "ring", &ring));
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, &(int64_t){2}, 1, (float[]){1, 2}, &shared[0]));
    OK(tsvm_call(maker, NULL, ring, NULL, 0, &shared[1]));
    sharer sharers[STREAMS];
    pthread_t threads[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        sharers[i] = (sharer){module};
        OK(tsvm_value_new_tuple(shared, 2, &sharers[i].arguments));
    }
    tsvm_value_free(shared[0]);
    tsvm_value_free(shared[1]);
    for (int i = 0; i < STREAMS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, call_and_let_go, &sharers[i]), 0);
    for (int i = 0; i < STREAMS; i++) {
        pthread_join(threads[i], NULL);
        cr_expect_eq(sharers[i].wrong, 0);
    }
    int64_t in_use;
    OK(tsvm_context_statistic(maker, "bytes_in_use", &in_use));
    cr_expect_lt(in_use, 40000);
    tsvm_context_free(maker);
    tsvm_module_free(module);
}
