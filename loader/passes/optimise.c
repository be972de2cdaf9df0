/* The order of the passes. */
#include "loader/passes/fuse/weight_uses.h"
#include "loader/passes/recording.h"
#include "vm/base/portable.h"

/* Each round leaves a correct program, so stopping early only costs speed. */
enum { MOST_ROUNDS = 8 };

typedef tsvm_status *pass_fn(tsvm_optimiser *opt);

/* No other pass touches a function that records. A fused operator has no derivative, and most
 * rewrites assume that only values matter, and not where or how they were made. */
static bool keeps_gradients(pass_fn *pass) {
    return pass == tsvm_simplify || pass == tsvm_eliminate_common_subexpressions ||
           pass == tsvm_remove_dead_code || pass == tsvm_find_refusals ||
           pass == tsvm_pack_both_ways;
}

static tsvm_status *run_passes(tsvm_optimiser *opt, size_t unit_count, pass_fn *const *passes) {
    for (size_t i = 0; i < unit_count; i++) {
        opt->unit = opt->units.items[i];
        TSVM_TRY(tsvm_exec_poll(opt->exec));
        for (pass_fn *const *pass = passes; *pass; pass++)
            if (!opt->unit->function->records || keeps_gradients(*pass))
                TSVM_TRY((*pass)(opt));
    }
    return NULL;
}

static tsvm_status *analyse(tsvm_optimiser *opt) {
    TSVM_TRY(tsvm_find_reachable_code(opt));
    TSVM_TRY(tsvm_find_recording_code(opt->program));
    return tsvm_analyse_aliases(opt);
}

static tsvm_status *simplify_program(tsvm_optimiser *opt) {
    static pass_fn *const first[] = {tsvm_simplify, tsvm_remove_dead_code, NULL};
    static pass_fn *const later[] = {tsvm_simplify, tsvm_eliminate_common_subexpressions,
                                     tsvm_remove_dead_code, tsvm_canonicalise, NULL};
    /* The methods come first among the units, and most of the others vanish into them. */
    TSVM_TRY(tsvm_find_reachable_code(opt));
    TSVM_TRY(run_passes(opt, tsvm_min(opt->program->methods.count, opt->units.count), first));
    opt->changed = true;
    for (int round = 0; opt->changed && round < MOST_ROUNDS; round++) {
        opt->changed = false;
        TSVM_TRY(analyse(opt));
        TSVM_TRY(run_passes(opt, opt->units.count, later));
    }
    return opt->changed ? analyse(opt) : NULL;
}

static tsvm_status *list_shared_state(tsvm_optimiser *opt) {
    for (size_t i = 0; i < opt->state_tensors.count; i++) {
        tsvm_state_tensor state = opt->state_tensors.items[i];
        if (!(tsvm_effects_on_cell(opt, state.cell) & (TSVM_WRITTEN | TSVM_RESHAPED)))
            TSVM_TRY(TSVM_PUSH(&opt->program->shared, tsvm_retain(tsvm_of_tensor(state.tensor))));
    }
    return NULL;
}

/* Each round reaches one view further into the state. It comes after fusion, which a write between
 * two steps would stop. */
static tsvm_status *update_in_place(tsvm_optimiser *opt) {
    opt->changed = true;
    for (int round = 0; opt->changed && round < MOST_ROUNDS; round++) {
        TSVM_TRY(analyse(opt));
        opt->changed = false;
        TSVM_TRY(run_passes(opt, opt->units.count, (pass_fn *const[]){tsvm_update_in_place, NULL}));
    }
    return opt->changed ? analyse(opt) : NULL;
}

/* Fusion removes most in-place operators, so the analysis after it finds more that is never
 * written. */
static tsvm_status *fuse_program(tsvm_optimiser *opt) {
    static pass_fn *const fusions[] = {
        tsvm_fuse_quantised, tsvm_fold_dequantised,       tsvm_pool_first,
        tsvm_activate_first, tsvm_fuse_products,          tsvm_prepare_marked_weights,
        tsvm_pack_both_ways, tsvm_fuse_attention,         tsvm_share_heads,
        tsvm_fuse_rms_norms, tsvm_fuse_rotary_embeddings, tsvm_remove_dead_code,
        tsvm_fuse_chains,    tsvm_remove_dead_code,       NULL};
    static pass_fn *const shuffles[] = {tsvm_fuse_shuffles, NULL};
    static pass_fn *const layouts[] = {tsvm_choose_layouts,     tsvm_extend_cats,
                                       tsvm_convolve_into_cats, tsvm_pair_convolutions,
                                       tsvm_remove_dead_code,   NULL};
    TSVM_TRY(tsvm_count_weight_uses(opt));
    TSVM_TRY(run_passes(opt, opt->units.count, fusions));
    tsvm_keep_weights_narrow(opt);
    TSVM_TRY(update_in_place(opt));
    TSVM_TRY(run_passes(opt, opt->units.count, shuffles));
    TSVM_TRY(analyse(opt));
    return run_passes(opt, opt->units.count, layouts);
}

static tsvm_status *optimise(tsvm_optimiser *opt) {
    TSVM_TRY(tsvm_find_reachable_state(opt));
    TSVM_TRY(simplify_program(opt));
    TSVM_TRY(run_passes(opt, opt->units.count, (pass_fn *const[]){tsvm_find_refusals, NULL}));
    TSVM_TRY(list_shared_state(opt));
    TSVM_TRY(tsvm_list_changing_state(opt));
    return fuse_program(opt);
}

tsvm_status *tsvm_optimise(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec) {
    tsvm_optimiser opt = {program, registry, exec};
    tsvm_status *status = optimise(&opt);
    tsvm_optimiser_finish(&opt);
    return status;
}

tsvm_status *tsvm_find_weights(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec,
                               tsvm_weight_list *out) {
    tsvm_optimiser opt = {program, registry, exec};
    tsvm_status *status = tsvm_find_reachable_state(&opt);
    if (!status)
        status = simplify_program(&opt);
    if (!status)
        status = tsvm_list_weights(&opt, out);
    tsvm_optimiser_finish(&opt);
    return status;
}
