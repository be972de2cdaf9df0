/* A greedy search: each step multiplies the two terms that cost least. */
#include "ops/library/dense/contraction_path.h"

/* Writing an element and reading it back takes as long as this many multiplications. */
enum { ELEMENT_COST = 16 };

/* A set of labels has a bit for each of those in use. */
typedef struct {
    int count, label_count;
    uint64_t terms[TSVM_MOST_ORDERED_TERMS], result;
    const double *sizes;
} search;

static double elements_of(const search *s, uint64_t labels) {
    double product = 1;
    for (; labels; labels &= labels - 1)
        product *= s->sizes[__builtin_ctzll(labels)];
    return product;
}

static uint64_t product_of(const search *s, int a, int b) {
    uint64_t needed = s->result;
    for (int i = 0; i < s->count; i++)
        needed |= i == a || i == b ? 0 : s->terms[i];
    return (s->terms[a] | s->terms[b]) & needed;
}

static double cost_of(const search *s, int a, int b) {
    uint64_t product = product_of(s, a, b);
    if (__builtin_popcountll(product) > TSVM_MAX_RANK - 2)
        return INFINITY;
    /* A label that only one of them has, and nothing needs, is summed first. */
    return elements_of(s, product | (s->terms[a] & s->terms[b])) +
           ELEMENT_COST * elements_of(s, product);
}

/* The two leave the list, and their product joins its end. Gives the cost. */
static double multiply(search *s, int a, int b) {
    double cost = cost_of(s, a, b);
    uint64_t product = product_of(s, a, b);
    int kept = 0;
    for (int i = 0; i < s->count; i++)
        if (i != a && i != b)
            s->terms[kept++] = s->terms[i];
    s->terms[kept] = product;
    s->count--;
    return cost;
}

static double cost_from_the_left(search s) {
    double cost = multiply(&s, 0, 1);
    while (s.count > 1)
        cost += multiply(&s, 0, s.count - 1);
    return cost;
}

static double cost_greedily(search s, tsvm_value *path) {
    double total = 0;
    for (; s.count > 1; path += 2) {
        int first = 0, second = 1;
        double least = INFINITY;
        for (int a = 0; a < s.count; a++) {
            for (int b = a + 1; b < s.count; b++) {
                double cost = cost_of(&s, a, b);
                if (cost < least)
                    least = cost, first = a, second = b;
            }
        }
        path[0] = tsvm_of_int(first);
        path[1] = tsvm_of_int(second);
        total += multiply(&s, first, second);
    }
    return total;
}

bool tsvm_find_cheaper_path(const tsvm_term *terms, size_t count, const tsvm_labels *result,
                            const int64_t *sizes, tsvm_value *path) {
    if (count < 3 || count > TSVM_MOST_ORDERED_TERMS)
        return false;
    double size_of_bit[64];
    uint64_t bit_of[TSVM_LABEL_LIMIT] = {0};
    search s = {(int)count, .sizes = size_of_bit};
    for (size_t i = 0; i < count; i++) {
        for (int d = 0; d < terms[i].labels.count; d++) {
            uint8_t label = terms[i].labels.at[d];
            if (!bit_of[label] && s.label_count == 64)
                return false;
            if (!bit_of[label]) {
                size_of_bit[s.label_count] = (double)sizes[label];
                bit_of[label] = (uint64_t)1 << s.label_count++;
            }
            s.terms[i] |= bit_of[label];
        }
    }
    for (int d = 0; d < result->count; d++)
        s.result |= bit_of[result->at[d]];
    /* The result may need a copy as well, for its strides. */
    return cost_greedily(s, path) + ELEMENT_COST * elements_of(&s, s.result) <
           cost_from_the_left(s) * 0.75;
}
