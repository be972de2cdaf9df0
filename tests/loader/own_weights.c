/* A module owns its weights, and holds those that are packed only once. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/scratch.h"
#include "tests/support/script.h"
#include "vm/runtime/module.h"
#include "vm/value/tensor.h"

TestSuite(own_weights, .init = scratch_enter, .fini = scratch_leave);

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NOISE(count) "torch.sin(torch.mul(torch.arange(" #count ", dtype=6), 12.9898))"
#define WEIGHT(count, sizes) "self.w = torch.view(" NOISE(count) ", " sizes ")\n"
/* Scales of every size, with one of 0 and one whose products underflow. */
#define SCALES(count)                                                                              \
    "s = torch.exp(torch.mul(" NOISE(                                                              \
        count) ", 9.))\n"                                                                          \
               "s0 = torch.mul(s, torch.sign(" NOISE(                                              \
                   count) "))\n"                                                                   \
                          "_0 = torch.fill_(torch.select(s0, 0, 3), 1e-37)\nself.s = s0\n"
#define NORM(x)                                                                                    \
    "torch.batch_norm(" x ", self.s, None, torch.mul(self.s, 0), " ONES ", False, 0., 0., False)"
/* Ones, which the optimiser takes for unknown. */
#define INPUT(sizes) "torch.randint(1, 2, " sizes ", dtype=6)"
#define ONES "torch.ones_like(self.s)"

typedef struct {
    const char *setup, *forward;
} layer;

static const layer packed_layers[] = {
    /* Whole panels, which take the weight's place. */
    {WEIGHT(17280, "[64, 30, 3, 3]") SCALES(64),
     "return " NORM("torch.conv2d(" INPUT("[1, 30, 12, 12]") ", self.w)")},
    {WEIGHT(16470, "[61, 30, 3, 3]") SCALES(61),
     "return " NORM("torch.conv2d(" INPUT("[1, 30, 4, 4]") ", self.w)")},
    {WEIGHT(18000, "[60, 2, 3, 50]") "self.w = torch.permute(self.w, [0, 3, 1, 2])\n" SCALES(60),
     "return " NORM(
         "torch.conv2d(" INPUT("[1, 150, 4, 4]") ", self.w, None, [1, 1], [0, 0], [1, 1], 3)")},
    {WEIGHT(18000, "[40, 50, 3, 3]") SCALES(50),
     "return " NORM("torch.conv_transpose2d(" INPUT("[1, 40, 2, 2]") ", self.w)")},
    {WEIGHT(18000, "[40, 150, 3]") SCALES(4),
     "return torch.conv_transpose1d(" INPUT("[1, 40, 2]") ", self.w, None, [1], [0], [0], 2)"},
    {WEIGHT(17017, "[119, 143]") SCALES(143),
     "return " NORM("torch.mm(" INPUT("[2, 119]") ", self.w)")},
    {WEIGHT(17017, "[119, 143]") "self.w = torch.to(self.w, 7)\n" SCALES(4),
     "return torch.linear(torch.to(" INPUT("[2, 143]") ", 7), self.w)"},
    {WEIGHT(17017, "[119, 143]")
         SCALES(119) "_1 = torch.copy_(torch.narrow(torch.select(self.w, 1, 9), 0, 5, 5), "
                     "torch.tensor([float(\"nan\"), float(\"inf\"), -0., 1e-42, 3e38]))",
     "return " NORM("torch.linear(" INPUT("[2, 143]") ", self.w)")},
    {WEIGHT(16384, "[256, 64]") SCALES(4),
     "x = " INPUT("[1, 64]") "\nh, c = torch.lstm_cell(x, [x, x], self.w, self.w)\nreturn h"},
};

/* Those that read the weight itself as well, or only now and then. */
static const layer shared_layers[] = {
    {WEIGHT(17017, "[119, 143]") SCALES(4),
     "x = torch.embedding(self.w, torch.randint(60, 61, [2]))\nreturn torch.linear(x, self.w)"},
    {WEIGHT(17017, "[119, 143]") SCALES(4),
     "x = torch.mul(torch.select(self.w, 0, 60), torch.randint(1, 2, [1]))\n"
     "return torch.linear(x, self.w)"},
    {WEIGHT(16470, "[61, 30, 3, 3]") SCALES(4),
     "return torch.conv2d(" INPUT("[30, 4, 4]") ", self.w)"},
    {WEIGHT(12288, "[192, 64]") SCALES(192),
     "x = " INPUT(
         "[1, 2, 64]") "\ny = torch.mul(x, 2)\n"
                       "out, _2 = torch._native_multi_head_attention(x, y, y, 64, 2, self.w, torch.zeros([192]), torch.eye(64), torch.zeros([64]))\n"
                       "return out"},
};

static void write_model(layer model, const char *path, const char *const *options) {
    tsvm_module *module = script_open((script_model){
        .attributes = "w : Tensor\ns : Tensor", .setup = model.setup, .forward = model.forward});
    OK(tsvm_module_save(module, path, options));
    tsvm_module_free(module);
}

static tsvm_module *open_model(const char *path, const char *const *options) {
    tsvm_module *module;
    OK(tsvm_module_open(path, options, &module));
    return module;
}

static tsvm_value *answer_of(tsvm_module *module) {
    tsvm_context *context;
    const tsvm_method *method;
    tsvm_value *result;
    OK(tsvm_module_method(module, NULL, &method));
    OK(tsvm_context_new(module, NULL, &context));
    OK(tsvm_call(context, NULL, method, NULL, 0, &result));
    tsvm_context_free(context);
    return result;
}

/* Frees both. */
static void expect_same_bits(tsvm_value *got, tsvm_value *wanted) {
    cr_assert_eq(tsvm_value_count(got), tsvm_value_count(wanted));
    cr_assert_arr_eq(tsvm_value_data(got), tsvm_value_data(wanted),
                     tsvm_value_count(got) * tsvm_dtype_size(tsvm_value_dtype(got)));
    tsvm_value_free(got);
    tsvm_value_free(wanted);
}

static tsvm_value *weight_of(const tsvm_module *module) {
    tsvm_value *weight;
    OK(tsvm_module_attribute(module, "w", &weight));
    return weight;
}

static bool is_resident(const tsvm_module *module) {
    const tsvm_storage *storage = module->program.root.object->attributes[0].tensor->storage;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    unsigned char state;
    void *middle = (void *)(((uintptr_t)storage->data + storage->bytes / 2) / page * page);
    cr_assert_eq(mincore(middle, page, &state), 0);
    return state & 1;
}

Test(own_weights, threads_that_share_a_load_change_no_bit) {
    write_model((layer){WEIGHT(1228800, "[1200, 1024]") SCALES(1200),
                        "return " NORM("torch.linear(" INPUT("[9, 1024]") ", self.w)")},
                "m.tsvm", NULL);
    tsvm_module *alone = open_model("m.tsvm", OPTIONS("threads=1"));
    tsvm_module *shared = open_model("m.tsvm", OPTIONS("threads=3")), *refused;
    expect_same_bits(answer_of(shared), answer_of(alone));
    expect_same_bits(weight_of(shared), weight_of(alone));
    tsvm_module_free(alone);
    tsvm_module_free(shared);
    FAILS(tsvm_module_open("m.tsvm", OPTIONS("threads=100000"), &refused), TSVM_ERR_ARGUMENT,
          "the option threads takes 0 to");
}

Test(own_weights, a_packed_weight_is_let_go_and_comes_back_bit_for_bit) {
    for (size_t i = 0; i < 2 * TSVM_COUNT_OF(packed_layers); i++) {
        const char *const *saving = i % 2 ? OPTIONS("compress=true") : NULL;
        write_model(packed_layers[i / 2], "m.tsvm", saving);
        tsvm_module *plain = open_model("m.tsvm", OPTIONS("optimise=false"));
        tsvm_module *packed = open_model("m.tsvm", i % 2 ? OPTIONS("isa=portable") : NULL);
        tsvm_value_free(answer_of(packed));
        expect_same_bits(weight_of(packed), weight_of(plain));
        OK(tsvm_module_save(packed, "again.tsvm", saving));
        cr_assert(same_files("m.tsvm", "again.tsvm"), "layer %zu", i / 2);
        cr_assert(is_resident(plain));
        cr_assert(!is_resident(packed) || sysconf(_SC_PAGESIZE) > 16384, "layer %zu", i / 2);
        tsvm_module_free(plain);
        tsvm_module_free(packed);
    }
}

#ifdef __SSE__
Test(own_weights, the_hosts_floating_point_modes_lose_no_bit) {
    enum { FLUSHES = 0x8040, ROUNDS_UP = 0x4000 };
    const layer layers[] = {
        packed_layers[0],
        {WEIGHT(17017, "[119, 143]") "self.w = torch.mul(self.w, 1e-38)\n" SCALES(4),
         "return torch.linear(" INPUT("[2, 143]") ", self.w)"},
    };
    for (size_t i = 0; i < 2 * TSVM_COUNT_OF(layers); i++) {
        write_model(layers[i / 2], "m.tsvm", NULL);
        tsvm_module *plain = open_model("m.tsvm", OPTIONS("optimise=false"));
        tsvm_module *before = open_model("m.tsvm", NULL);
        unsigned modes = __builtin_ia32_stmxcsr();
        __builtin_ia32_ldmxcsr(modes | (i % 2 ? FLUSHES : ROUNDS_UP));
        tsvm_module *after = open_model("m.tsvm", NULL);
        expect_same_bits(weight_of(before), weight_of(plain));
        __builtin_ia32_ldmxcsr(modes);
        expect_same_bits(weight_of(after), weight_of(plain));
        tsvm_module_free(plain);
        tsvm_module_free(before);
        tsvm_module_free(after);
    }
}
#endif

Test(own_weights, other_readers_of_a_packed_weight_find_it) {
    for (size_t i = 0; i < TSVM_COUNT_OF(shared_layers); i++) {
        write_model(shared_layers[i], "m.tsvm", NULL);
        tsvm_module *mapped = open_model("m.tsvm", OPTIONS("mmap=true"));
        tsvm_module *owned = open_model("m.tsvm", NULL);
        expect_same_bits(answer_of(owned), answer_of(mapped));
        tsvm_module_free(mapped);
        tsvm_module_free(owned);
    }
}

static void *read_weight_often(void *modules) {
    for (int i = 0; i < 20; i++)
        expect_same_bits(weight_of(((tsvm_module **)modules)[0]),
                         weight_of(((tsvm_module **)modules)[1]));
    return NULL;
}

Test(own_weights, threads_may_read_a_packed_weight_at_once) {
    write_model(packed_layers[0], "m.tsvm", NULL);
    tsvm_module *modules[] = {open_model("m.tsvm", NULL),
                              open_model("m.tsvm", OPTIONS("optimise=false"))};
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, read_weight_often, modules), 0);
    read_weight_often(modules);
    pthread_join(other, NULL);
    tsvm_module_free(modules[0]);
    tsvm_module_free(modules[1]);
}

Test(own_weights, the_file_may_be_written_over_or_cut_short) {
    static const char zeros[1 << 17];
    for (size_t size = 0; size <= sizeof zeros; size += sizeof zeros) {
        write_model(shared_layers[0], "m.tsvm", NULL);
        write_model(shared_layers[0], "kept.tsvm", NULL);
        tsvm_module *module = open_model("m.tsvm", NULL), *kept = open_model("kept.tsvm", NULL);
        put_file("m.tsvm", zeros, size);
        expect_same_bits(answer_of(module), answer_of(kept));
        OK(tsvm_module_save(module, "m.tsvm", NULL));
        cr_assert(same_files("m.tsvm", "kept.tsvm"));
        tsvm_module_free(module);
        tsvm_module_free(kept);
    }
}

static atomic_bool is_done;

static void *rewrite_file(void *bytes) {
    while (!is_done)
        put_file("m.tsvm", ((tsvm_text *)bytes)->bytes, ((tsvm_text *)bytes)->length);
    return NULL;
}

Test(own_weights, a_file_that_changes_while_it_is_opened_gives_a_status_or_the_model) {
    write_model(shared_layers[0], "m.tsvm", NULL);
    tsvm_text bytes = file_bytes("m.tsvm");
    tsvm_module *kept = open_model("m.tsvm", NULL), *module;
    pthread_t writer;
    cr_assert_eq(pthread_create(&writer, NULL, rewrite_file, &bytes), 0);
    for (int i = 0; i < 100; i++) {
        tsvm_status *status = tsvm_module_open("m.tsvm", NULL, &module);
        tsvm_code code = tsvm_status_code(status);
        cr_assert(code == TSVM_OK || code == TSVM_ERR_IO || code == TSVM_ERR_FORMAT);
        if (!status)
            expect_same_bits(answer_of(module), answer_of(kept));
        tsvm_status_free(status);
        tsvm_module_free(module);
    }
    is_done = true;
    pthread_join(writer, NULL);
    tsvm_module_free(kept);
    tsvm_text_free(&bytes);
}

Test(own_weights, the_memory_limit_bounds_the_file_unless_it_is_mapped) {
    write_model((layer){"self.w = torch.zeros([1000000])\nself.s = self.w", "return 1"}, "m.tsvm",
                NULL);
    tsvm_module *module;
    FAILS(tsvm_module_open("m.tsvm", OPTIONS("max_memory=3M"), &module), TSVM_ERR_MEMORY,
          "the file alone");
    tsvm_module_free(open_model("m.tsvm", OPTIONS("max_memory=3M", "mmap=true")));
}
