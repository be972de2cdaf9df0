/* Gradients as a host sees them. */
#include <pthread.h>
#include <stdio.h>

#include "tests/support/check.h"
#include "tests/support/script.h"

static tsvm_module *module;
static tsvm_context *context;
static const tsvm_method *forward;
static tsvm_value *args[2];

static void open_with(const char *option) {
    module = script_open((script_model){
        .methods = "def forward(self, x: Tensor, y: Tensor) -> Dict[str, Tensor]:\n"
                   "  return {\"square\": torch.mul(x, x), \"odd\": torch.nextafter(x, y)}",
        .options = (const char *[]){option, NULL}});
    OK(tsvm_module_method(module, NULL, &forward));
    OK(tsvm_context_new(module, NULL, &context));
    for (int i = 0; i < 2; i++) {
        OK(tsvm_value_new_tensor(TSVM_FLOAT64, (int64_t[]){2}, 1, (double[]){1, 3}, &args[i]));
        OK(tsvm_value_set_requires_grad(args[i], true));
    }
}

static void finish(void) {
    tsvm_value_free(args[0]);
    tsvm_value_free(args[1]);
    tsvm_context_free(context);
    tsvm_module_free(module);
}

TestSuite(gradients, .fini = finish);

static tsvm_status *expect_gradients(const char *of, const tsvm_value *weights, const char *shown) {
    tsvm_value *result, *gradients;
    tsvm_status *status =
        tsvm_call_with_gradients(context, NULL, forward, args, 2, of, weights, &result, &gradients);
    if (!status)
        cr_expect_str_eq(script_show(gradients), shown);
    tsvm_value_free(result);
    tsvm_value_free(gradients);
    return status;
}

Test(gradients, of_a_result_for_marked_arguments) {
    open_with("gradients=true");
    OK(expect_gradients("square", NULL, "{x: float64[2]{2., 6.}, y: None}"));
    OK(tsvm_value_set_requires_grad(args[1], false));
    OK(expect_gradients("square", args[1], "{x: float64[2]{2., 18.}}"));
    FAILS(expect_gradients(NULL, NULL, ""), TSVM_ERR_ARGUMENT, "'square', 'odd'");
    FAILS(expect_gradients("odd", NULL, ""), TSVM_ERR_UNSUPPORTED, "aten::nextafter");
}

Test(gradients, need_the_option) {
    open_with(NULL);
    FAILS(expect_gradients("square", NULL, ""), TSVM_ERR_ARGUMENT, "gradients=true");
}

Test(gradients, that_are_missing_are_listed) {
    tsvm_value *rows;
    open_with("gradients=true");
    OK(tsvm_module_inspect(module, "derivatives", &rows));
    cr_expect_eq(tsvm_value_count(rows), 1);
    cr_expect(strstr(script_show(rows), "aten::nextafter"));
    tsvm_value_free(rows);
}

enum { ATOMS = 40, THREADS = 3 };

static void open_force_field(void) {
    double positions[3 * ATOMS];
    for (int i = 0; i < 3 * ATOMS; i++)
        positions[i] = i * i % 31 + 0.01 * i;
    OK(tsvm_module_open(TSVM_SOURCE_DIR "/models/force_field.pt", NULL, &module));
    OK(tsvm_module_method(module, NULL, &forward));
    OK(tsvm_context_new(module, NULL, &context));
    OK(tsvm_value_new_tensor(TSVM_FLOAT64, (int64_t[]){ATOMS, 3}, 2, positions, &args[0]));
}

static void find_forces(tsvm_context *in, double *forces) {
    tsvm_value *result;
    OK(tsvm_call(in, NULL, forward, args, 1, &result));
    OK(tsvm_value_read(tsvm_value_item(result, 1), TSVM_FLOAT64, forces, 3 * (size_t)ATOMS));
    tsvm_value_free(result);
}

static int64_t statistic(const char *name) {
    int64_t number;
    OK(tsvm_context_statistic(context, name, &number));
    return number;
}

Test(gradients, warm_calls_allocate_and_keep_nothing) {
    double forces[3 * ATOMS];
    open_force_field();
    find_forces(context, forces);
    find_forces(context, forces);
    int64_t allocations = statistic("system_allocations"), held = statistic("bytes_in_use");
    for (int call = 0; call < 5; call++)
        find_forces(context, forces);
    cr_expect_eq(statistic("system_allocations"), allocations);
    cr_expect_eq(statistic("bytes_in_use"), held);
}

static void *find_forces_often(void *forces) {
    tsvm_context *own;
    OK(tsvm_context_new(module, NULL, &own));
    for (int call = 0; call < 20; call++)
        find_forces(own, forces);
    tsvm_context_free(own);
    return NULL;
}

Test(gradients, threads_may_share_an_argument) {
    double expected[3 * ATOMS], found[THREADS][3 * ATOMS];
    pthread_t threads[THREADS];
    open_force_field();
    find_forces(context, expected);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, find_forces_often, found[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        cr_expect_arr_eq(found[i], expected, sizeof expected);
    }
}

Test(gradients, running_out_of_memory_leaves_nothing_behind) {
    open_force_field();
    for (int bytes = 4000, succeeded = 0; !succeeded; bytes += 1500) {
        char limit[40];
        tsvm_context *limited;
        tsvm_value *result;
        int64_t before, after;
        snprintf(limit, sizeof limit, "max_memory=%d", bytes);
        OK(tsvm_context_new(module, (const char *[]){limit, NULL}, &limited));
        for (int call = 0; call < 2; call++) {
            OK(tsvm_context_statistic(limited, "bytes_in_use", &before));
            tsvm_status *status = tsvm_call(limited, NULL, forward, args, 1, &result);
            succeeded = !status;
            FAILS(status, status ? TSVM_ERR_MEMORY : TSVM_OK, "");
            tsvm_value_free(result);
        }
        OK(tsvm_context_statistic(limited, "bytes_in_use", &after));
        cr_assert_eq(after, before, "with %s", limit);
        tsvm_context_free(limited);
    }
}
