/* Generates docs/operators.md from the rows, and checks that the committed page is current. */
#include <stdlib.h>

#include "ops/registry.h"
#include "tests/support/scratch.h"

#define PAGE TSVM_SOURCE_DIR "/docs/operators.md"

enum { WIDTH = 100 };

#define OP_TABLE(name) extern const tsvm_op_def tsvm_##name##_ops[];
#include "ops/tables.def"

/* A family's heading, or one of its tables. */
typedef struct {
    const char *title;
    const tsvm_op_def *rows;
} entry;

#define GROUP(title, name)                                                                         \
    { title, tsvm_##name##_ops }

static const entry entries[] = {
    {"Elementwise"},
    GROUP("Arithmetic and rounding", tensor_arithmetic),
    GROUP("Comparisons, logic and bits", compare),
    GROUP("Elementary and special functions", function),
    GROUP("Activations", activation),
    GROUP("Copies, casts and fills", convert),
    {"Reductions"},
    GROUP("Sums and tests", sum),
    GROUP("Extremes", extreme),
    GROUP("Statistics", statistics),
    GROUP("Scans and differences", running),
    {"Creation"},
    GROUP("Filled", filled),
    GROUP("From numbers and lists", literal),
    GROUP("Ranges and windows", range),
    GROUP("Random numbers", random),
    GROUP("Sampling and dropout", sampling),
    GROUP("Gamma, Poisson and their kin", rejection),
    GROUP("Seeds and generators", generator),
    {"Views"},
    GROUP("Metadata", metadata),
    GROUP("Reshaping", reshape),
    GROUP("Broadcasting", broadcast),
    GROUP("Permuting", permute),
    GROUP("Slicing", slice),
    GROUP("Splitting", split),
    GROUP("As another dtype", retype),
    GROUP("Resizing", resize),
    {"Data movement"},
    GROUP("Joining", join),
    GROUP("Padding", pad),
    GROUP("Rearranging", rearrange),
    GROUP("Repeating", repeat),
    GROUP("Diagonals and triangles", diagonal),
    GROUP("Sliding patches", patch),
    {"Indexing and sorting"},
    GROUP("Gathering", gather),
    GROUP("Scattering", scatter),
    GROUP("Advanced indexing", advanced_index),
    GROUP("Masks", mask),
    GROUP("Embeddings", embedding),
    GROUP("Sorting", sort),
    GROUP("Quantiles", quantile),
    GROUP("Searching", search),
    GROUP("Unique elements", unique),
    GROUP("Histograms", histogram),
    {"Products"},
    GROUP("Matrix products", product),
    GROUP("Weight-only products", weight_only),
    GROUP("Convolutions", convolution),
    GROUP("Contractions", einsum),
    {"Neural networks"},
    GROUP("Pooling", pool),
    GROUP("Normalisation", norm),
    GROUP("Softmax", softmax),
    GROUP("Packed sequences", sequence),
    GROUP("Recurrent layers", recurrent),
    GROUP("Attention", attention),
    GROUP("Transformer layers", transformer),
    GROUP("Resizing images", upsample),
    GROUP("Grid sampling", grid),
    GROUP("Detection", detection),
    GROUP("Rotated boxes", rotated_box),
    GROUP("Deformable convolution", deformable),
    GROUP("Distances", distance),
    GROUP("Losses against a target", loss),
    GROUP("Losses over classes", class_loss),
    GROUP("Losses against lists of labels", label_loss),
    {"Quantisation, besides [the operators of packed layers](quantised.md#operators)"},
    GROUP("Quantised tensors", quantised_tensor),
    GROUP("PT2E graphs", quantised_level),
    {"Fourier transforms"},
    GROUP("FFT", fft),
    GROUP("Short-time", stft),
    {"Linear algebra"},
    GROUP("Solving", solve),
    GROUP("LU and LDL", pivoted),
    GROUP("QR", qr),
    GROUP("Singular values and symmetric eigenvalues", decomposition),
    GROUP("Any eigenvalues", eigen),
    GROUP("Sparse tensors", sparse),
    GROUP("Sparse products", sparse_product),
    GROUP("Norms", vector_norm),
    GROUP("Other", algebra),
    {"Gradients"},
    GROUP("Asking for them", gradient),
    {"Numbers, strings and containers"},
    GROUP("Conversions", conversion),
    GROUP("Lists", list),
    GROUP("Dicts", dict),
    GROUP("Strings", string),
    GROUP("Searching strings", string_search),
    GROUP("Comparisons", comparison),
    GROUP("Arithmetic", arithmetic),
    GROUP("math and cmath", math),
    GROUP("Errors, logging and devices", runtime),
    GROUP("Assertions on sizes and metadata", assertion),
};

static tsvm_program program;
static tsvm_registry *registry;

static bool is_public(const tsvm_op_def *row) {
    return strncmp(row->schema, "tsvm::", 6) != 0;
}

static const char *shown_name(const tsvm_operator *op) {
    return op->schema.name + (strncmp(op->schema.name, "aten::", 6) == 0 ? 6 : 0);
}

static int by_name(const void *a, const void *b) {
    return strcmp(shown_name(*(const tsvm_operator *const *)a),
                  shown_name(*(const tsvm_operator *const *)b));
}

static void add_group(tsvm_text *page, entry group) {
    TSVM_ARRAY(const tsvm_operator *) ops = {0};
    for (const tsvm_op_def *row = group.rows; row->schema; row++) {
        char *name = strndup(row->schema, strcspn(row->schema, "("));
        const tsvm_operator *op;
        OK(tsvm_registry_find_for_pass(registry, name, &op));
        if (is_public(row))
            OK(TSVM_PUSH(&ops, op));
        free(name);
    }
    qsort(ops.items, ops.count, sizeof *ops.items, by_name);
    size_t line = page->length;
    tsvm_text_printf(page, "- **%s:**", group.title);
    for (size_t i = 0, end = 0; i < ops.count; i = end) {
        bool on_host = false, is_real = false;
        for (; end < ops.count && by_name(&ops.items[i], &ops.items[end]) == 0; end++) {
            on_host |= ops.items[end]->flags & TSVM_OP_HOST_ONLY;
            is_real |= !(ops.items[end]->dtypes & TSVM_COMPLEX_DTYPES);
        }
        const char *name = shown_name(ops.items[i]);
        if (page->length - line + strlen(name) + strlen(" ``†‡") > WIDTH) {
            line = page->length + 1;
            tsvm_text_printf(page, "\n ");
        }
        tsvm_text_printf(page, " `%s`%s%s", name, on_host ? "†" : "", is_real ? "‡" : "");
    }
    tsvm_text_printf(page, "\n");
    tsvm_free(ops.items);
}

Test(operators_page, has_every_table) {
    for (size_t i = 0; tsvm_op_table(i); i++) {
        bool listed = false;
        for (size_t k = 0; k < TSVM_COUNT_OF(entries); k++)
            listed |= entries[k].rows == tsvm_op_table(i);
        for (const tsvm_op_def *row = tsvm_op_table(i); !listed && row->schema; row++)
            cr_assert(!is_public(row), "the table of %s needs a GROUP in this file", row->schema);
    }
}

Test(operators_page, is_current) {
    OK(tsvm_registry_new(&program, NULL, 0, &registry));
    tsvm_text page = {0};
    tsvm_text_printf(
        &page, "%s",
        "# Operators\n\n"
        "Names with no namespace are `aten::`. In-place and `out=` forms are not listed apart: each\n"
        "follows from its functional form. `runmodel check` lists what a given model lacks.\n\n"
        "| Mark | In at least one overload |\n|---|---|\n"
        "| † | a GPU hands the operator to the CPU |\n"
        "| ‡ | complex tensors are refused as unsupported |\n\n"
        "`TSVM_UPDATE_DOCS=1 build/tests/test_ops --filter 'operators_page/*'` generates this page.\n");
    for (size_t i = 0; i < TSVM_COUNT_OF(entries); i++) {
        if (entries[i].rows)
            add_group(&page, entries[i]);
        else
            tsvm_text_printf(&page, "\n## %s\n\n", entries[i].title);
    }
    if (getenv("TSVM_UPDATE_DOCS"))
        put_file(PAGE, page.bytes, page.length);
    tsvm_text committed = file_bytes(PAGE);
    cr_expect(strcmp(tsvm_text_string(&committed), page.bytes) == 0,
              "docs/operators.md is out of date; it says how to generate it");
    tsvm_text_free(&committed);
    tsvm_text_free(&page);
    tsvm_registry_free(registry);
    tsvm_program_finish(&program);
}
